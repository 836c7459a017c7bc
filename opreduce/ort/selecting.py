"""From the inputs and flags of a reduction to the kernels that it keeps."""

from collections.abc import Iterable, Mapping

from opreduce.core.files import StrPath
from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Need, Needs
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.provenance import UNKNOWN, MadeFrom
from opreduce.ort.models.facts import Input
from opreduce.ort.models.function_ops import function_bodies
from opreduce.ort.models.inputs import Progress, read_each
from opreduce.ort.models.optimizer_sources import optimizers_of, shipped_optimizers
from opreduce.ort.options import DEFAULTS, OPTIMIZATION_LEVELS, BuildKind, Options
from opreduce.ort.release import release_of
from opreduce.ort.schemas import known_ops
from opreduce.ort.tables.decide import Inputs, Selection
from opreduce.ort.tables.names import Names
from opreduce.ort.tables.registry import Registry
from opreduce.ort.tables.rules import layout_needs
from opreduce.ort.widening import Widener, mismatch

_OPS_SHOWN = 4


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
    return selection_for(read_each(inputs, options, checkout.root, progress), registry, options, build_kind)


def selection_for(read: Mapping[str, Input], registry: Registry, options: Options, build_kind: BuildKind) -> Selection:
    """`read` holds each input by its path."""
    names = Names(registry, allow_unknown=options.allow_unknown_ops)
    read = {path: one._replace(needs=_own_needs(one, registry, names)) for path, one in read.items()}
    for_other_builds, notes = _beyond_mismatched_configs(read, registry, options)
    foreign = Needs.union(one.needs for one in read.values() if UNKNOWN in one.provenances)
    parts = [*(one.needs for one in read.values()), for_other_builds, _beyond(foreign, registry, options, build_kind)]
    inputs = Inputs(
        knows_every_graph_op=all(map(_is_from_onnx, read.values())),
        values=tuple(value for one in read.values() if one.model for value in one.model.values),
        notes=tuple(notes),
    )
    extended = build_kind is not BuildKind.BASIC
    return Selection(registry, Needs.union(parts), extended=extended, exact_types=options.exact_types, inputs=inputs)


def _is_from_onnx(one: Input) -> bool:
    return all(made.made_from is MadeFrom.ONNX for made in one.provenances)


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


def _beyond_mismatched_configs(
    read: Mapping[str, Input], registry: Registry, options: Options
) -> tuple[Needs, list[str]]:
    """For configs that were made for another release or target, in any kind of build. Also gives a note on each."""
    root, added, notes = registry.checkout.root, [], []
    release = release_of(root)
    for path, one in read.items():
        reasons = {made: why for made in one.provenances if (why := mismatch(made, release, options.target))}
        if reasons:
            level = max((made.level for made in reasons), key=OPTIMIZATION_LEVELS.index)
            optimizers, is_from_onnx = optimizers_of(root, known_ops()), _is_from_onnx(one)
            widener = Widener(options._replace(optimization_level=level), optimizers, registry, is_from_onnx)
            added += widener.beyond(one.needs, BuildKind.FULL)
            notes.append(f"all that optimizers could make is kept, because {path} {min(reasons.values())}")
    return Needs(added), notes


def _beyond(foreign: Needs, registry: Registry, options: Options, build_kind: BuildKind) -> Needs:
    """For configs that opreduce did not write. With --tables_only, which keeps what upstream does, only a warning."""
    if not foreign or build_kind is BuildKind.BASIC:
        return Needs()
    if not options.tables_only:
        optimizers = optimizers_of(registry.checkout.root, known_ops())
        return Needs(Widener(options, optimizers, registry).beyond(foreign, build_kind))
    if build_kind is not BuildKind.FULL:
        return Needs()
    made = Widener(options, shipped_optimizers()).beyond(foreign, build_kind)
    kept = foreign | Needs(layout_needs(registry))
    made = [need for need in made if need.op != "Cast"]  # only a float16 model needs it
    ops = [f"{need.domain} {need.op}" for need in made if need[:2] in registry.by_op and not kept.of(*need[:2])]
    return Needs(warnings=_tables_only_warning(next(iter(foreign)).origin.source, list(dict.fromkeys(ops))))


def _tables_only_warning(config: str, ops: list[str]) -> list[str]:
    if not ops:
        return []
    return [
        f"{config}: in a full build, optimizers may make ops that it does not list, such as "
        f"{', '.join(ops[:_OPS_SHOWN])}, and an .onnx model then fails to load. "
        "Leave out --tables_only to keep them, or write the config with opreduce config."
    ]
