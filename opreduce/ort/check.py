"""What a config's build would lack for a model, and what it keeps for none."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from opreduce.core.needs import EVERY_OP, Arg, Need, Needs
from opreduce.ort.checkout import CPU
from opreduce.ort.schemas import known_ops, schema_at
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.registry import RegisteredKernel
from opreduce.ort.tables.type_control import Override, overrides
from opreduce.ort.tables.type_filter import required_types

_REQUIRED_AT_SITE = re.compile(
    r"ORT_SPECIFY_OP_KERNEL_ARG_REQUIRED_TYPES\w*\(\s*\w+,\s*\w+,\s*(\w+),(?:\s*\d+,)?\s*(Input|Output),\s*(\d+),([^)]*)\)"
)


class Lack(NamedTuple):
    need: Need  # narrowed to the types that are lacking, if it is types that are
    kind: str  # "op", "opset", "type", or "kernel" where no config can help

    def __str__(self) -> str:
        need = self.need
        name = f"{need.domain} {need.op} at opset {need.opset}"
        if self.kind == "kernel":
            return f"this checkout has no kernel for {name}" + (f" with {_types(need)}" if need.types else "")
        return f"the build would lack {name}" + (f" with {_types(need)}" if self.kind == "type" else "")


class ConfigJudge:
    """Compares needs with a config's text alone."""

    def __init__(self, config: Needs) -> None:
        self._by_op: dict[tuple[str, str], list[Need]] = {}
        for need in config:
            self._by_op.setdefault(_name(need), []).append(need)

    def lacks(self, need: Need) -> Iterator[Lack]:
        named = self._by_op.get(_name(need), []) + self._by_op.get((EVERY_OP, EVERY_OP), [])
        listed = [one for one in named if one.opset is None or _since(need, one.opset) == _since(need, need.opset)]
        if not listed:
            yield Lack(need, "opset" if named else "op")
            return
        for single in _singles(need):
            if not any(_allows(one, single) for one in listed):
                yield Lack(single, "type")


class BuildJudge:
    """Compares needs with the kernels and types that the reduction really keeps."""

    def __init__(self, selection: Selection, wanted: Selection) -> None:
        """`wanted` is the selection that the models' own needs would make."""
        self._selection = selection
        self._wanted = wanted
        self._kept = {
            (file.source.path, entry.start)
            for file in selection.registry.files
            for entry, verdict in selection.verdicts(file)
            if verdict.kept
        }

    def lacks(self, need: Need) -> Iterator[Lack]:
        registry = self._selection.registry
        at_opset = registry.at(need.domain, need.op, need.opset)
        if not at_opset:
            yield Lack(need._replace(types=()), "kernel")
        elif not any(map(self._is_kept, at_opset)):
            yield Lack(need, "opset" if any(map(self._is_kept, registry.by_op[need.domain, need.op])) else "op")
        else:
            for single in _singles(need):
                serving = self._wanted.serving(single)
                if not serving:
                    yield Lack(single, "kernel")
                elif not self._serves(single, serving) or self._is_overridden(single):
                    yield Lack(single, "type")

    def _is_kept(self, registration: RegisteredKernel) -> bool:
        return (registration.source.path, registration.entry.start) in self._kept

    def _serves(self, need: Need, serving: list[RegisteredKernel]) -> bool:
        """Each provider that could run it still can. Without types, any of its entries may be the one."""
        enough = any if need.types else all
        providers = {one.provider for one in serving}
        return all(enough(self._is_kept(one) for one in serving if one.provider == name) for name in providers)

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
        return {name for site, names in self._required_at_sites if site == (op, *arg) for name in names}

    @cached_property
    def _required_at_sites(self) -> list[tuple[tuple[str, str, int], list[str]]]:
        checkout = self._selection.registry.checkout
        paths = (path for path in checkout.provider_files(CPU) if "_ARG_REQUIRED_TYPES" in checkout.text(path))
        found = (site for path in paths for site in _REQUIRED_AT_SITE.findall(checkout.source(path).code))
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
        elif not any(_since(need, listed.opset) == _since(need, need.opset) for need in named):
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


def _since(need: Need, opset: int | None) -> int | None:
    schema = None if opset is None else schema_at(need.domain, need.op, opset)
    return schema.since if schema else opset


def _singles(need: Need) -> list[Need]:
    """The need with one type for each argument. Arguments that list the same types move together."""
    singles = [need]
    for choice in {types for _, types in need.types if len(types) > 1}:
        singles = [
            one._replace(types=tuple((arg, frozenset({name}) if got == choice else got) for arg, got in one.types))
            for one in singles
            for name in sorted(choice)
        ]
    return singles


def _allows(listed: Need, need: Need) -> bool:
    if not need.types:
        return not listed.limits_types
    # A test's bool result is in no user's list of global types.
    free = required_types(need.domain, need.op) | ({"bool"} if listed.allowed else set())
    return all((allowed := listed.types_of(arg)) is None or types <= allowed | free for arg, types in need.types)


def _types(need: Need) -> str:
    by_type: dict[str, list[Arg]] = {}
    for arg, types in need.types:
        by_type.setdefault(" or ".join(sorted(types)), []).append(arg)
    if len(by_type) == 1:
        return next(iter(by_type))
    return ", ".join(f"{name} ({args[0]})" for name, args in by_type.items()) or "types that the model does not tell"
