"""Faults in a checkout's kernel registrations: gaps, overlaps, and ranges that should have been closed or continued."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

from opreduce.core.plan import Finding
from opreduce.ort.checkout import CPU
from opreduce.ort.data import data_file, read_rows
from opreduce.ort.schemas import versions_of
from opreduce.ort.tables.registry import RegisteredKernel, Registry

DEPRECATED = data_file("deprecated.tsv")

_OPEN = 10**9


class _Fault(NamedTuple):
    kind: str
    message: str
    at: RegisteredKernel
    is_sure: bool = True


def lint(registry: Registry) -> tuple[list[Finding], list[Finding]]:
    """The faults, and the oddities that may be meant."""
    faults: list[Finding] = []
    oddities: list[Finding] = []
    for (domain, _), registrations in sorted(registry.by_op.items()):
        ordered = sorted(registrations, key=lambda one: (one.provider, *_range(one)))
        for _, own in groupby(ordered, key=lambda one: one.provider):
            for fault in _faults(list(own), domain):
                (faults if fault.is_sure else oddities).append(_finding(fault, domain))
    return sorted(faults, key=_place), sorted(oddities, key=_place)


def _faults(own: list[RegisteredKernel], domain: str) -> Iterator[_Fault]:
    """`own` has one provider's entries of one op, in the order of their opsets."""
    forward = [one for one in own if not _is_reversed(one)]
    yield from _duplicates(own)
    yield from _reversed(own)
    yield from _superseded(_first_of_each_range(forward))
    yield from _overlaps(forward)
    yield from _gaps(_first_of_each_range(forward), domain)
    yield from _closed(own, domain)


def _first_of_each_range(own: list[RegisteredKernel]) -> list[RegisteredKernel]:
    return [next(same) for _, same in groupby(own, key=_range)]


def _is_reversed(one: RegisteredKernel) -> bool:
    return one.kernel.first_opset > _range(one)[1]


def _range(one: RegisteredKernel) -> tuple[int, int]:
    return one.kernel.first_opset, _OPEN if one.kernel.last_opset is None else one.kernel.last_opset


def _together(first: RegisteredKernel, second: RegisteredKernel) -> bool:
    """Whether every build that has the inner of two entries has the other."""
    if first.source is not second.source:
        return not first.entry.branches or not second.entry.branches
    return all(a == b for a, b in zip(first.entry.branches, second.entry.branches, strict=False))


def _duplicates(own: list[RegisteredKernel]) -> Iterator[_Fault]:
    seen: dict[object, RegisteredKernel] = {}
    for one in own:
        earlier = seen.setdefault(one.kernel, one)
        if earlier is not one and _together(earlier, one):
            yield _Fault("duplicate", f"is also registered at {_where(earlier)}. Remove one", one)


def _reversed(own: list[RegisteredKernel]) -> Iterator[_Fault]:
    for one in _first_of_each_range(own):
        if _is_reversed(one):
            yield _Fault("reversed", "ends before it starts. Swap or correct the opsets", one)


def _superseded(ranges: list[RegisteredKernel]) -> Iterator[_Fault]:
    for one in ranges:
        later = next((other for other in ranges if other.kernel.first_opset > one.kernel.first_opset), None)
        if one.kernel.last_opset is None and later:
            fix = f"End it at {later.kernel.first_opset - 1}"
            yield _Fault("superseded", f"has no end, but {later.kernel.opsets} supersedes it. {fix}", one)


def _overlaps(own: list[RegisteredKernel]) -> Iterator[_Fault]:
    by_tokens: dict[tuple[str, ...], list[RegisteredKernel]] = {}
    for one in own:
        by_tokens.setdefault(one.kernel.tokens, []).append(one)
    for one, other in (pair for typed in by_tokens.values() for pair in pairwise(typed)):
        superseded = one.kernel.last_opset is None and other.kernel.first_opset > one.kernel.first_opset
        if _range(one) != _range(other) and other.kernel.first_opset <= _range(one)[1] and not superseded:
            yield _Fault("overlap", f"overlaps {other.kernel.opsets} at {_where(other)}", one, _together(one, other))


def _gaps(ranges: list[RegisteredKernel], domain: str) -> Iterator[_Fault]:
    furthest = None
    for one in ranges:
        if furthest and (start := _range(furthest)[1] + 1) < (stop := one.kernel.first_opset):
            # The runtime picks a kernel by the op's since-version, so a gap without one harms no model.
            versions = versions_of(domain, one.kernel.op)
            is_harmful = not versions or any(start <= since < stop for since in versions)
            opsets = f"opset {start}" if stop == start + 1 else f"opsets {start}-{stop - 1}"
            yield _Fault("gap", f"is followed by {one.kernel.opsets}, so nothing serves {opsets}", furthest, is_harmful)
        if not furthest or _range(one)[1] > _range(furthest)[1]:
            furthest = one


def _closed(own: list[RegisteredKernel], domain: str) -> Iterator[_Fault]:
    last = max(own, key=lambda one: _range(one)[1])
    end = last.kernel.last_opset
    if end is not None and (domain, last.kernel.op, end + 1) not in _deprecated():
        message = f"is the last range, and nothing serves opset {end + 1} on. Open it, or add its successor"
        yield _Fault("closed", message, last, last.provider == CPU)  # every other provider falls back on the CPU


@cache
def _deprecated() -> set[tuple[str, str, int]]:
    return {(domain, op, int(since)) for domain, op, since in read_rows(DEPRECATED)}


def _where(one: RegisteredKernel) -> str:
    return f"{os.path.basename(one.source.path)}:{one.source.line_of(one.entry.start)}"


def _place(finding: Finding) -> tuple[str, int]:
    return finding.file, finding.line


def _finding(fault: _Fault, domain: str) -> Finding:
    kind, message, one, _ = fault
    kernel = one.kernel
    facts = {"kind": kind, "provider": one.provider, "domain": domain, "op": kernel.op}
    text = f"{one.provider} {domain} {kernel.op} {kernel.opsets} {message}."
    return Finding(text, one.source.path, one.source.line_of(one.entry.start), facts)
