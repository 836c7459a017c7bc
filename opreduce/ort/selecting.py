"""From the inputs and flags of a reduction to the kernels that it keeps."""

from collections.abc import Iterable

from opreduce.core.files import StrPath
from opreduce.core.needs import Needs
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.provenance import MadeFrom
from opreduce.ort.models.function_ops import with_function_bodies
from opreduce.ort.models.inputs import Progress, read_each
from opreduce.ort.options import DEFAULTS, BuildKind, Options
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.names import Names
from opreduce.ort.tables.registry import Registry


def select(
    inputs: Iterable[StrPath],
    checkout: Checkout,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    build_kind: BuildKind | None = None,
) -> Selection:
    """Judge the checkout's kernels by what the configs and models need.

    `build_kind` is what CMake knows, and overrides the flag. Without it, the largest that the flag allows counts.
    """
    if build_kind is None:
        build_kind = BuildKind.FULL if options.is_extended_minimal_build_or_higher else BuildKind.BASIC
    registry = Registry(checkout, checkout.select_providers(options.providers))
    read = read_each(inputs, options, checkout.root, progress).values()
    needs = Names(registry, allow_unknown=options.allow_unknown_ops).resolve(Needs.union(one.needs for one in read))
    return Selection(
        registry,
        with_function_bodies(needs, registry.has_kernel),
        extended=build_kind is not BuildKind.BASIC,
        exact_types=options.exact_types,
        knows_every_graph_op=all(made.made_from is MadeFrom.ONNX for one in read for made in one.provenances),
    )
