"""The ops, opsets, types and kernels that came and went between two sets of inputs, or two reductions."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import cache
from typing import NamedTuple

from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Arg, Need, Needs, Origin, OriginKind
from opreduce.cpp.tokens import Source
from opreduce.ort import upstream
from opreduce.ort.library.manifest import Manifest, Narrowing
from opreduce.ort.schemas import known_ops, schema_at, versions_of
from opreduce.ort.tables.kernel import Kernel
from opreduce.ort.tables.scanner import scan
from opreduce.ort.tables.type_filter import token_types

EVERY_TYPE = "every type"

_SITE = re.compile(rf"\b{upstream.SITE_OVERRIDE}\(\s*(\w+),\s*(\w+),\s*(Input|Output),\s*(\d{{1,9}}),([^()]*)\)")
_GLOBAL = re.compile(rf"\b{upstream.GLOBAL_OVERRIDE}\(([^()]*)\)")

Op = tuple[str, str]


class Subject(Enum):
    OP = "op"
    OPSET = "opset"
    TYPE = "type"
    KERNEL = "kernel"


class Change(NamedTuple):
    subject: Subject
    domain: str
    op: str
    detail: str
    came: bool  # False: it went
    needed_by: tuple[str, ...]  # the inputs of the side that has it

    @property
    def name(self) -> str:
        if self.op == EVERY_OP:
            return "every op"
        return self.op if self.domain == ONNX_DOMAIN else f"{self.domain}:{self.op}"


class Tables(NamedTuple):
    """What reduced files keep."""

    kernels: dict[Op, set[Kernel]]
    overrides: Needs


class Side:
    """`needs` are those of each input in turn, so that all the inputs with one need can be named."""

    def __init__(self, needs: Iterable[Need], tables: Tables | None) -> None:
        self.tables = tables or Tables({}, Needs())
        self.needs: dict[Op, list[Need]] = {}
        for need in (need for need in needs if need.op != "Constant"):
            op = _spellings().get((need.domain.lower(), need.op.lower()), need[:2])
            schema = schema_at(*op, need.opset) if need.opset else None
            self.needs.setdefault(op, []).append(need._replace(opset=schema.since if schema else need.opset))

    def needing(self, op: Op, kernel: Kernel) -> list[Need]:
        """The needs that a kernel is for. If none fits, it serves the op in some other way."""
        needs, types = self.needs.get(op, []), token_types(kernel.tokens)
        at_opset = [need for need in needs if need.opset is None or kernel.covers(need.opset)]
        return [need for need in at_opset if not need.limits_types or types & need.listed_types] or at_opset or needs


def read_tables(texts: Mapping[str, str], domains: Mapping[str, str]) -> Tables:
    """`texts` are reduced files, by their path in the checkout."""
    kernels: dict[Op, set[Kernel]] = {}
    tables = (table for path, text in texts.items() if path != upstream.OVERRIDES for table in scan(Source(path, text)))
    for kernel in (entry.kernel for table in tables for entry in table.entries if entry.kernel):
        kernels.setdefault((domains.get(kernel.domain, kernel.domain), kernel.op), set()).add(kernel)
    code = Source(upstream.OVERRIDES, texts.get(upstream.OVERRIDES, "")).code
    overrides = [
        Narrowing(domains.get(domain, domain), op, Arg(direction, int(position)), _names(types))
        for domain, op, direction, position, types in _SITE.findall(code)
    ]
    return _tables(kernels, overrides, _names(",".join(_GLOBAL.findall(code))) or None)


def tables_of_library(manifest: Manifest) -> Tables:
    kernels: dict[Op, set[Kernel]] = {}
    for kernel in (one.kernel for one in manifest.kernels):
        kernels.setdefault((manifest.domains[kernel.domain], kernel.op), set()).add(kernel)
    return _tables(kernels, manifest.overrides, manifest.global_types)


def served_by(tables: Tables, source: str) -> Iterator[Need]:
    """Each version of an op that the kernels serve, without the copies that every build has."""
    for op, kernels in tables.kernels.items():
        for kernel in () if op[1].startswith("Memcpy") else kernels:
            later = (since for since in versions_of(*op) if kernel.last_opset and kernel.covers(since))
            yield from (Need(*op, since, Origin(source)) for since in (kernel.first_opset, *later))


def _tables(
    kernels: dict[Op, set[Kernel]], overrides: Iterable[Narrowing], everywhere: frozenset[str] | None
) -> Tables:
    origin = Origin(upstream.OVERRIDES, kind=OriginKind.CONFIG)
    limits: dict[Op, dict[Arg, frozenset[str]]] = {op: {} for op in kernels}
    for domain, op, arg, types in overrides:
        limits.setdefault((domain, op), {})[arg] = types
    return Tables(kernels, Needs(Need(*op, None, origin, tuple(limits[op].items()), everywhere) for op in limits))


def changes_of_needs(old: Side, new: Side) -> list[Change]:
    """Opsets and types are listed only for ops that both sides have."""
    found: list[Change] = []
    for side, other, came in ((new, old, True), (old, new, False)):
        for op, needs in side.needs.items():
            if op in other.needs:
                found += _opset_changes(op, needs, other.needs[op], came)
                found += _type_changes(op, needs, other.needs[op], came, needs)
            elif (EVERY_OP, EVERY_OP) not in other.needs:
                found.append(_change(Subject.OP, op, "", came, needs))
    return found


def changes_of_tables(old: Side, new: Side) -> list[Change]:
    """The same, as far as the kept kernels and the type overrides tell."""
    found: list[Change] = []
    for side, other, came in ((new, old, True), (old, new, False)):
        for op, kernels in side.tables.kernels.items():
            needs = side.needs.get(op, [])
            if op not in other.tables.kernels:
                found.append(_change(Subject.OP, op, "", came, needs))
                continue
            for subject, describe in ((Subject.OPSET, _opsets_of), (Subject.TYPE, _tokens_of)):
                for detail in set(map(describe, kernels)) - set(map(describe, other.tables.kernels[op])):
                    needing = [need for one in kernels if describe(one) == detail for need in side.needing(op, one)]
                    found.append(_change(subject, op, detail, came, needing))
            found += _type_changes(op, side.tables.overrides.of(*op), other.tables.overrides.of(*op), came, needs)
    return found


def changes_of_kernels(old: Side, new: Side) -> Iterator[Change]:
    for side, other, came in ((new, old, True), (old, new, False)):
        for op, kernels in side.tables.kernels.items():
            for kernel in kernels - other.tables.kernels.get(op, set()):
                detail = " ".join((provider_of(kernel), kernel.opsets, *kernel.tokens))
                yield _change(Subject.KERNEL, op, detail, came, side.needing(op, kernel))


def provider_of(kernel: Kernel) -> str:
    return kernel.provider.removeprefix("k").removesuffix("ExecutionProvider").lower()


def _opset_changes(op: Op, needs: list[Need], others: list[Need], came: bool) -> Iterator[Change]:
    known = {need.opset for need in others}
    for opset in set() if None in known else {need.opset for need in needs} - known:
        needing = [need for need in needs if need.opset == opset]
        yield _change(Subject.OPSET, op, str(opset or "every opset"), came, needing)


def _type_changes(op: Op, limits: list[Need], others: list[Need], came: bool, needs: list[Need]) -> Iterator[Change]:
    """The types that `limits` allow an argument, and `others` do not. `needs` say which inputs have them."""
    both = [*limits, *others]
    # A model lists each argument that its node has, and a config only those that it limits.
    unlisted_is_open = all(need.origin.kind is OriginKind.CONFIG for need in both)
    args_by_type: dict[str, list[Arg]] = {}
    for arg in sorted({arg for need in both for arg, _ in need.types} or {Arg("Input", 0)}):
        ours, theirs = (
            {name for need in some for name in _types_at(need, arg, unlisted_is_open)} for some in (limits, others)
        )
        if theirs and EVERY_TYPE not in theirs:
            for name in {EVERY_TYPE} if EVERY_TYPE in ours else ours - theirs:
                args_by_type.setdefault(name, []).append(arg)
    for name, args in args_by_type.items():
        needing = [need for need in needs if any(name in _types_at(need, arg, unlisted_is_open) for arg in args)]
        yield _change(Subject.TYPE, op, f"{name} ({', '.join(map(str, args))})", came, needing or needs)


def _types_at(need: Need, arg: Arg, unlisted_is_open: bool) -> frozenset[str]:
    types = need.types_of(arg)
    if types is not None:
        return types
    return frozenset({EVERY_TYPE} if unlisted_is_open or not need.types else ())


def _change(subject: Subject, op: Op, detail: str, came: bool, needs: Iterable[Need]) -> Change:
    return Change(subject, *op, detail, came, tuple(sorted({need.origin.source for need in needs})))


def _opsets_of(kernel: Kernel) -> str:
    return kernel.opsets


def _tokens_of(kernel: Kernel) -> str:
    return " ".join(kernel.tokens) or "an untyped kernel"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.replace(",", " ").split())


@cache
def _spellings() -> dict[Op, Op]:
    """A config may write an op in any letter case."""
    return {(domain.lower(), op.lower()): (domain, op) for domain, op in known_ops()}
