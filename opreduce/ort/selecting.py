"""From the inputs and flags of a reduction to the kernels that it keeps."""

import os
from collections.abc import Iterable, Mapping

from opreduce.core.files import StrPath
from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Need, Needs
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.provenance import UNKNOWN, MadeFrom
from opreduce.ort.models.facts import Input
from opreduce.ort.models.function_ops import function_bodies
from opreduce.ort.models.inputs import Progress, read_each
from opreduce.ort.options import DEFAULTS, BuildKind, Options
from opreduce.ort.release import install_command, release_of
from opreduce.ort.schemas import known_ops
from opreduce.ort.tables.decide import Inputs, Selection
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
    build_kind = build_kind or largest_kind(options)
    registry = Registry(checkout, checkout.select_providers(options.providers))
    return selection_for(read_each(inputs, options, checkout.root, progress), registry, options, build_kind)


def largest_kind(options: Options) -> BuildKind:
    return BuildKind.FULL if options.is_extended_minimal_build_or_higher else BuildKind.BASIC


def selection_for(read: Mapping[str, Input], registry: Registry, options: Options, build_kind: BuildKind) -> Selection:
    """`read` holds each input by its path."""
    names = Names(registry, allow_unknown=options.allow_unknown_ops)
    read = {path: one._replace(needs=_own_needs(one, registry, names)) for path, one in read.items()}
    release = release_of(registry.checkout.root)
    mismatches = {path: why for path, one in read.items() if (why := _mismatch(one, release, options.target))}
    handwritten = Needs.union(one.needs for one in read.values() if UNKNOWN in one.provenances)
    parts = [one.needs for one in read.values()]
    extended = build_kind is not BuildKind.BASIC
    if mismatches or (handwritten and extended):
        from opreduce.ort import widening  # it would add a twentieth to the time of --tables_only

        parts += (widening.for_other_build(read[path], registry, options) for path in mismatches)
        if handwritten and extended:
            parts.append(widening.for_handwritten(handwritten, registry, options, build_kind))
    inputs = Inputs(
        knows_every_graph_op=all(one.is_from_onnx for one in read.values()),
        values=tuple(value for one in read.values() if one.model for value in one.model.values),
        notes=(
            *(f"all that optimizers could make is kept, because {path} {why}" for path, why in mismatches.items()),
            *only_ort_note(read, build_kind),
        ),
    )
    return Selection(registry, Needs.union(parts), extended=extended, exact_types=options.exact_types, inputs=inputs)


def only_ort_note(read: Mapping[str, Input], build_kind: BuildKind) -> list[str]:
    """For a minimal build that is given an .onnx model, with no .ort model of that name beside it."""
    models = (path for path, one in read.items() if one.model and one.model.trial)
    unconverted = [path for path in models if os.path.splitext(path)[0] + ".ort" not in read]
    if build_kind is BuildKind.FULL or not unconverted:
        return []
    more = f" or {len(unconverted) - 1:,} more" if len(unconverted) > 1 else ""
    fix = "Make those with 'opreduce convert', and build from them."
    return [f"a minimal build loads only .ort models, and not {unconverted[0]}{more}. {fix}"]


def _own_needs(one: Input, registry: Registry, names: Names) -> Needs:
    """An input's needs in the runtime's spelling, with the bodies of function ops."""
    needs = one.needs
    if one.model or UNKNOWN in one.provenances:
        needs = names.resolve(needs)
    else:  # opreduce wrote it, so it has no typos
        needs = Needs((need for need in needs if not _is_custom(need, registry)), needs.warnings)
    if all(made.made_from is MadeFrom.ORT for made in one.provenances):
        return needs  # an .ort model runs no function's body
    # Where a function op is only possible, its body is listed already.
    return needs | Needs(function_bodies((need for need in needs if need.origin.is_certain), registry.has_kernel))


def _is_custom(need: Need, registry: Registry) -> bool:
    """An unknown op in one of the runtime's other domains is from a later release."""
    if need.op == EVERY_OP or need[:2] in registry.by_op or need[:2] in known_ops():
        return False
    return need.domain == ONNX_DOMAIN or need.domain not in registry.checkout.domains.values()


def _mismatch(one: Input, release: str | None, target: str | None) -> str | None:
    """How a config's .onnx models were optimized for another build than this, and how to get an exact config."""
    optimized = [made for made in one.provenances if made.made_from is MadeFrom.ONNX]
    if release and (releases := {made.release for made in optimized} - {release}):
        fix = f"{install_command(release)}, and run opreduce config again"
        return f"was made for onnxruntime {min(releases)}, and the checkout is {release}. For an exact one: {fix}"
    if targets := {made.target for made in optimized if made.target and made.target != target}:
        fix = f"run opreduce config with --target {target}" if target else "give reduce the same --target"
        return f"was made for {min(targets)} only. For an exact build, {fix}"
    return None
