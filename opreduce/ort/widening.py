"""What a build runs beyond a config that cannot know: one made by hand, by another tool, or for another build."""

from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.needs import EVERY_OP, Need, Needs
from opreduce.ort.config.provenance import MadeFrom
from opreduce.ort.models.facts import Input
from opreduce.ort.models.function_ops import function_bodies, is_function_op
from opreduce.ort.models.optimizer_sources import Optimizer, made_at_level, optimizers_of, shipped_optimizers
from opreduce.ort.models.other_targets import HALF, can_arise_on, in_nhwc_layout, with_other_processors
from opreduce.ort.options import OPTIMIZATION_LEVELS, BuildKind, Options
from opreduce.ort.schemas import known_ops
from opreduce.ort.tables.kernel_definitions import KernelDefinitions
from opreduce.ort.tables.possible_types import ALWAYS_POSSIBLE
from opreduce.ort.tables.registry import Registry
from opreduce.ort.tables.rules import layout_needs, runs_on_every_cpu
from opreduce.ort.targets import target_named

_OPS_SHOWN = 4


class Widener(NamedTuple):
    options: Options
    optimizers: list[Optimizer]
    registry: Registry | None = None  # without it, no function's body is added
    is_from_onnx: bool = False  # opreduce wrote the config: it lists every argument's types, and Cast for float16

    def beyond(self, needs: Needs, build_kind: BuildKind) -> list[Need]:
        """What such a build may run for graphs of these ops, that they do not list."""
        listed = list(needs)
        if not listed or build_kind is BuildKind.BASIC or any(need.op == EVERY_OP for need in listed):
            return []
        added = self._in_full(listed) if build_kind is BuildKind.FULL else self._replayed(listed)
        target, known = target_named(self.options.target), set(listed)
        return self._typed_like([need for need in added if need not in known and can_arise_on(target, need)], listed)

    def _in_full(self, listed: list[Need]) -> list[Need]:
        is_untyped = not any(need.limits_types for need in listed)
        may_hide_half = not self.is_from_onnx or any(need.op == "Cast" for need in listed)
        has_half = may_hide_half if is_untyped else any(HALF in need.listed_types for need in listed)
        needs = [*listed, *self._bodies(listed, every_body=is_untyped and has_half)]
        needs += self._made(needs, self.optimizers)
        return with_other_processors(needs, self.options.optimization_level, None, has_half)

    def _replayed(self, listed: list[Need]) -> list[Need]:
        made = self._made(listed, [one for one in self.optimizers if one.is_replayed])
        return [*made, *in_nhwc_layout([*listed, *made], None, None)]

    def _made(self, needs: list[Need], optimizers: list[Optimizer]) -> list[Need]:
        ops, level, first = {need.op for need in needs}, self.options.optimization_level, needs[0].origin
        return [
            need._replace(origin=need.origin._replace(kind=first.kind))
            for need in made_at_level(ops, optimizers, level, first.source, None)
        ]

    def _bodies(self, listed: list[Need], *, every_body: bool) -> Iterator[Need]:
        """A function op runs as its body where no kernel fits its type."""
        if self.registry is None:
            return
        definitions = KernelDefinitions(self.registry.checkout)
        for need in (need for need in listed if is_function_op(need.domain, need.op)):
            singles = [*need.each_type(), *(need._replace(allowed=frozenset({one})) for one in need.allowed or ())]
            if every_body or not all(runs_on_every_cpu(self.registry, definitions, one) for one in singles):
                yield from function_bodies([need], self.registry.has_kernel, despite_kernels=True)

    def _typed_like(self, added: list[Need], listed: list[Need]) -> list[Need]:
        """What is added has no types but those of the graphs, as far as the config tells them all."""
        if all(need.allowed for need in listed):
            allowed = frozenset().union(*(need.allowed or () for need in listed))
            return [need._replace(types=(), allowed=allowed) for need in added]
        if not self.options.enable_type_reduction:
            return [need._replace(types=()) for need in added]
        if self.is_from_onnx and all(need.types for need in listed if need.origin.is_certain):
            known = ALWAYS_POSSIBLE.union(*(need.listed_types for need in listed))
            known |= {"uint8_t"} if "int8_t" in known else set()  # x86 turns int8 into uint8
            return [need if need.types else need._replace(allowed=known) for need in added]
        return added


def for_other_build(one: Input, registry: Registry, options: Options) -> Needs:
    """What a config that was made for another release or target may lack, in any kind of build."""
    levels = (made.level for made in one.provenances if made.made_from is MadeFrom.ONNX)
    options = options._replace(optimization_level=max(levels, key=OPTIMIZATION_LEVELS.index))
    optimizers = optimizers_of(registry.checkout.root, known_ops())
    return Needs(Widener(options, optimizers, registry, one.is_from_onnx).beyond(one.needs, BuildKind.FULL))


def for_handwritten(needs: Needs, registry: Registry, options: Options, build_kind: BuildKind) -> Needs:
    """What configs that opreduce did not write may lack. --tables_only keeps what upstream does, and warns."""
    if options.tables_only:
        return Needs(warnings=_warnings(needs, registry, options) if build_kind is BuildKind.FULL else ())
    optimizers = optimizers_of(registry.checkout.root, known_ops())
    return Needs(Widener(options, optimizers, registry).beyond(needs, build_kind))


def _warnings(needs: Needs, registry: Registry, options: Options) -> Iterator[str]:
    made = Widener(options, shipped_optimizers()).beyond(needs, BuildKind.FULL)
    kept = needs | Needs(layout_needs(registry))
    lacking = (need for need in made if need[:2] in registry.by_op and not kept.of(need.domain, need.op))
    # Cast alone is no cause: only a float16 model needs it.
    if ops := list(dict.fromkeys(f"{need.domain} {need.op}" for need in lacking if need.op != "Cast")):
        yield (
            f"{next(iter(needs)).origin.source}: in a full build, optimizers may make ops that it does not list, such "
            f"as {', '.join(ops[:_OPS_SHOWN])}, and an .onnx model then fails to load. "
            "Leave out --tables_only to keep them, or write the config with opreduce config."
        )
