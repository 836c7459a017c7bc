"""What a config's build would lack for a model, and what it keeps for none."""

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from opreduce.core.needs import EVERY_OP, Arg, Need, Needs, Origin
from opreduce.ort import upstream
from opreduce.ort.checkout import CPU
from opreduce.ort.models.facts import Container, Value
from opreduce.ort.schemas import known_ops, schema_at
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.documented_types import documented_types
from opreduce.ort.tables.kernel_definitions import Constraints
from opreduce.ort.tables.possible_types import ALWAYS_POSSIBLE, containers_of_kernels, types_of_models
from opreduce.ort.tables.registry import RegisteredKernel
from opreduce.ort.tables.type_control import Override, overrides
from opreduce.ort.tables.type_filter import fit, required_types, token_types


class LackKind(Enum):
    OP = "op"
    OPSET = "opset"
    TYPE = "type"
    KERNEL = "kernel"  # no config can help


class Lack(NamedTuple):
    need: Need  # narrowed to the types that are lacking, if it is types that are
    kind: LackKind

    def __str__(self) -> str:
        need = self.need
        name = f"{need.domain} {need.op} at opset {need.opset}"
        if self.kind is LackKind.KERNEL:
            return f"this checkout has no kernel for {name}" + (f" with {summed_up_types(need)}" if need.types else "")
        return f"the build would lack {name}" + (f" with {summed_up_types(need)}" if self.kind is LackKind.TYPE else "")


class ConfigJudge:
    """Compares needs with a config's text alone."""

    def __init__(self, config: Needs, *, exact_types: bool = False) -> None:
        self._config = config
        self._exact_types = exact_types
        self._by_op: dict[tuple[str, str], list[Need]] = {}
        for need in config:
            self._by_op.setdefault(_name(need), []).append(need)

    def lacks(self, need: Need) -> Iterator[Lack]:
        named = self._by_op.get(_name(need), []) + self._by_op.get((EVERY_OP, EVERY_OP), [])
        listed = [
            one
            for one in named
            if one.opset is None or since_version(need, one.opset) == since_version(need, need.opset)
        ]
        if not listed:
            yield Lack(need, LackKind.OPSET if named else LackKind.OP)
            return
        required = frozenset() if self._exact_types else required_types(need.domain, need.op)
        for single in singles_of(need):
            if not any(_allows(one, single, required) for one in listed):
                yield Lack(single, LackKind.TYPE)

    def dropped_types(self, values: Iterable[Value], needs: Needs) -> Iterator[tuple[Origin, str]]:
        """What --exact_types may take from a model's values, beyond the types that its ops tell."""
        if self._exact_types and any(need.limits_types for need in self._config):
            types = ALWAYS_POSSIBLE.union(*(need.listed_types for need in self._config))
            yield from _dropped(values, needs, types, frozenset(Container))


class BuildJudge:
    """Compares needs with the kernels and types that the reduction really keeps."""

    def __init__(self, selection: Selection, wanted: Selection, *, tables_only: bool) -> None:
        """`wanted` is the selection that the models' own needs would make."""
        self._selection = selection if tables_only else selection.narrowed
        self._wanted = wanted
        self._is_rewritten = not tables_only
        self._kept = {
            (file.source.path, entry.start)
            for file in selection.registry.files
            for entry, verdict in self._selection.verdicts(file)
            if verdict.kept
        }

    def lacks(self, need: Need, *, is_saved: bool = False) -> Iterator[Lack]:
        """`is_saved` is for a node of an .ort model, which no package has tried."""
        registry = self._selection.registry
        at_opset = registry.at(need.domain, need.op, need.opset)
        if is_saved:
            at_opset = [one for one in at_opset if _matches_since_version(one, need)]
        if not at_opset:
            yield Lack(need._replace(types=()), LackKind.KERNEL)
            return
        is_kept = any(map(self._is_kept, at_opset))
        for single in singles_of(need):
            serving = [one for one in self._wanted.serving(single) if not is_saved or self._really_fits(one, single)]
            if not serving:
                yield Lack(single, LackKind.KERNEL)
            elif not is_kept:
                has_other_opset = any(map(self._is_kept, registry.by_op[need.domain, need.op]))
                yield Lack(single, LackKind.OPSET if has_other_opset else LackKind.OP)
            elif not self._serves(single, serving) or self._is_overridden(single) or self._is_cut(single, serving):
                yield Lack(single, LackKind.TYPE)

    def dropped_types(self, values: Iterable[Value], needs: Needs) -> Iterator[tuple[Origin, str]]:
        """What --exact_types takes from a model's values, beyond the types that its ops tell."""
        if self._exact_types is not None:
            yield from _dropped(values, needs, self._exact_types, self._containers)

    @cached_property
    def _containers(self) -> frozenset[Container]:
        return containers_of_kernels(self._selection)

    @cached_property
    def _exact_types(self) -> frozenset[str] | None:
        """The only types that the whole build knows; None if it knows all."""
        types = types_of_models(self._selection) if self._selection.exact_types and self._is_rewritten else None
        return None if isinstance(types, Need) else types

    def _is_kept(self, registration: RegisteredKernel) -> bool:
        return (registration.source.path, registration.entry.start) in self._kept

    def _really_fits(self, registration: RegisteredKernel, need: Need) -> bool:
        """Where a definition does not spell out its types, the checkout's table of kernels decides."""
        kernel = registration.kernel
        constraints = self._wanted.definitions.constraints(kernel)
        if not need.types or not need.origin.is_certain or not fit(kernel, constraints, need).unsure:
            return True
        spelt_out = constraints or {}
        documented = self._documented.get((need.domain, need.op, kernel.first_opset))
        if documented is None or registration.provider != CPU:
            return True
        return fit(kernel, {name: types for name, types in documented.items() if not spelt_out.get(name)}, need).serves

    @cached_property
    def _documented(self) -> dict[tuple[str, str, int], Constraints]:
        return documented_types(self._selection.registry.checkout)

    def _serves(self, need: Need, serving: list[RegisteredKernel]) -> bool:
        """Each provider that could run it still can. Without types, any of its entries may be the one."""
        enough = any if need.types else all
        providers = {one.provider for one in serving}
        return all(enough(self._is_kept(one) for one in serving if one.provider == name) for name in providers)

    def _is_cut(self, need: Need, serving: list[RegisteredKernel]) -> bool:
        """Whether a rewrite takes one of the need's types out of the build, or may out of a switch in its kernel."""
        if self._exact_types is not None and not need.listed_types <= self._exact_types:
            return True
        listed = [dict(one.types) for one in self._selection.every_need if one[:2] == need[:2]]
        for arg, types in need.types if self._is_rewritten and listed else ():
            if arg.direction == "Input" and all(arg in one for one in listed):
                stated = frozenset().union(*(one[arg] for one in listed))
                # A kernel that is compiled for this argument's type has no switch on it.
                may_switch = not any(stated & token_types(one.kernel.tokens) for one in serving)
                required = frozenset() if self._selection.exact_types else required_types(need.domain, need.op)
                if may_switch and not types <= stated | ALWAYS_POSSIBLE | required:
                    return True
        return False

    def _is_overridden(self, need: Need) -> bool:
        """Whether an untyped kernel is compiled without one of the need's types."""
        domains = self._selection.registry.checkout.domains
        for site, allowed in self._limits:
            if site is None:
                if not need.types:
                    return True
            elif (domains.get(site.domain), site.op) == (need.domain, need.op):
                types = need.types_of(site.arg)
                if (types.isdisjoint(allowed | self._required(site.op, site.arg))) if types else not need.types:
                    return True
        return False

    @cached_property
    def _limits(self) -> list[Override]:
        """The overrides, with a global one spelt out at each site that the models use."""
        found = overrides(self._selection)
        everywhere = [override.types for override in found if override.site is None]
        return found + [Override(used.site, types) for types in everywhere for used in overrides(self._wanted)]

    def _required(self, op: str, arg: Arg) -> set[str]:
        if self._exact_types is not None:
            return set()
        return {name for site, names in self._required_at_sites if site == (op, *arg) for name in names}

    @cached_property
    def _required_at_sites(self) -> list[tuple[tuple[str, str, int], list[str]]]:
        checkout = self._selection.registry.checkout
        paths = (path for path in checkout.provider_files(CPU) if "_ARG_REQUIRED_TYPES" in checkout.text(path))
        found = (site for path in paths for site in upstream.REQUIRED_AT_SITE.findall(checkout.source(path).code))
        return [((op, direction, int(at)), names.replace(",", " ").split()) for op, direction, at, names in found]


def surplus(config: Needs, needs: Iterable[Need]) -> list[str]:
    """The ops, opsets and types that the config lists and no need asks for."""
    by_op: dict[tuple[str, str], list[Need]] = {}
    for need in needs:
        by_op.setdefault(_name(need), []).append(need)
    found: dict[str, set[str]] = {}
    for listed in config:
        named = by_op.get(_name(listed), [])
        name = "every other op" if listed.op == EVERY_OP else f"{listed.domain} {listed.op}"
        if not named:
            if listed.op != "Constant":
                found[name] = set()
        elif not any(since_version(need, listed.opset) == since_version(need, need.opset) for need in named):
            found[f"{name} at opset {listed.opset}"] = set()
        elif all(need.types for need in named):
            for arg, types in listed.types:
                used = [need.types_of(arg) for need in named]
                if any(used) and (unused := types.difference(*filter(None, used))):
                    found.setdefault(name, set()).update(unused)
    return sorted(name + (f" with {' or '.join(sorted(types))}" if types else "") for name, types in found.items())


def is_custom(need: Need) -> bool:
    return (need.domain, need.op) not in known_ops()


def _name(need: Need) -> tuple[str, str]:
    return need.domain.lower(), need.op.lower()


def since_version(need: Need, opset: int | None) -> int | None:
    schema = None if opset is None else schema_at(need.domain, need.op, opset)
    return schema.since if schema else opset


def singles_of(need: Need) -> list[Need]:
    """The need with one type for each argument. Arguments that list the same types move together."""
    singles = [need]
    for choice in {types for _, types in need.types if len(types) > 1}:
        singles = [
            one._replace(types=tuple((arg, frozenset({name}) if got == choice else got) for arg, got in one.types))
            for one in singles
            for name in sorted(choice)
        ]
    return singles


def _matches_since_version(registration: RegisteredKernel, need: Need) -> bool:
    """The runtime takes an open-ended kernel only for the version of the op that it starts at."""
    kernel = registration.kernel
    return (
        kernel.last_opset is not None
        or kernel.first_opset == since_version(need, need.opset)
        or not need.origin.is_certain
    )


def _dropped(
    values: Iterable[Value], needs: Needs, types: frozenset[str], containers: frozenset[Container]
) -> Iterator[tuple[Origin, str]]:
    known = types.union(*(need.listed_types for need in needs))
    for origin, (elements, held_in) in values:
        yield from ((origin, f"the type {name}") for name in sorted(elements - known))
        yield from ((origin, f"every {one.value.lower()} type") for one in Container if one in held_in - containers)


def _allows(listed: Need, need: Need, required: frozenset[str]) -> bool:
    if not need.types:
        return not listed.limits_types
    # A test's bool result is in no user's list of global types.
    free = required | ({"bool"} if listed.allowed else set())
    return all((allowed := listed.types_of(arg)) is None or types <= allowed | free for arg, types in need.types)


def summed_up_types(need: Need) -> str:
    by_type: dict[str, list[Arg]] = {}
    for arg, types in need.types:
        by_type.setdefault(" or ".join(sorted(types)), []).append(arg)
    if len(by_type) == 1:
        return next(iter(by_type))
    return ", ".join(f"{name} ({args[0]})" for name, args in by_type.items()) or "types that the model does not tell"
