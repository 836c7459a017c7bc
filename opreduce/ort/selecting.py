"""From the inputs and flags of a reduction to the kernels that it keeps."""

from collections.abc import Iterable

from opreduce.core.files import StrPath
from opreduce.ort.checkout import Checkout
from opreduce.ort.models.function_ops import with_function_bodies
from opreduce.ort.models.inputs import Progress, read_needs
from opreduce.ort.options import DEFAULTS, Options
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.names import Names
from opreduce.ort.tables.registry import Registry


def select(
    inputs: Iterable[StrPath], checkout: Checkout, options: Options = DEFAULTS, progress: Progress | None = None
) -> Selection:
    """Judge the checkout's kernels by what the configs and models need."""
    with_types, level = options.enable_type_reduction, options.optimization_level
    registry = Registry(checkout, checkout.select_providers(options.providers))
    needs = read_needs(
        inputs, with_types=with_types, optimization_level=level, ort_root=checkout.root, progress=progress
    )
    needs = Names(registry, allow_unknown=options.allow_unknown_ops).resolve(needs)
    needs = with_function_bodies(needs, registry.has_kernel)
    extended = options.is_extended_minimal_build_or_higher
    return Selection(registry, needs, extended=extended, exact_types=options.exact_types)
