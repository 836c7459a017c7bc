"""Faults in a checkout's kernel registrations: gaps, overlaps, and ranges that should have been closed or continued."""

import os
from collections.abc import Iterator
from itertools import groupby, pairwise

from opreduce.core.files import read_text
from opreduce.core.plan import Finding
from opreduce.ort.checkout import CPU
from opreduce.ort.data import data_file
from opreduce.ort.schemas import versions_of
from opreduce.ort.tables.registry import RegisteredKernel, Registry

DEPRECATED = data_file("deprecated.tsv")

_OPEN = 10**9


def lint(registry: Registry) -> tuple[list[Finding], list[Finding]]:
    """The faults, and the oddities that may be meant."""
    rows = (line.split("\t") for line in read_text(DEPRECATED).splitlines() if not line.startswith("#"))
    deprecated = {(domain, op, int(since)) for domain, op, since in rows}
    faults: list[Finding] = []
    oddities: list[Finding] = []
    for (domain, op), registrations in sorted(registry.by_op.items()):
        ordered = sorted(registrations, key=lambda one: (one.provider, *_range(one)))
        for provider, group in groupby(ordered, key=lambda one: one.provider):
            own = list(group)
            ranges = [list(same) for _, same in groupby(own, key=_range)]
            faults += _duplicates(own, domain)
            for kind, message, one, sure in _range_faults(ranges, domain):
                (faults if sure else oddities).append(_finding(kind, message, one, domain))
            last = max(own, key=lambda one: _range(one)[1])
            end = last.kernel.last_opset
            if end is not None and (domain, op, end + 1) not in deprecated:
                # Every other provider falls back on the CPU's kernel.
                message = f"is the last range, and nothing serves opset {end + 1} on. Open it, or add its successor"
                (faults if provider == CPU else oddities).append(_finding("closed", message, last, domain))
    return sorted(faults, key=_place), sorted(oddities, key=_place)


def _range(one: RegisteredKernel) -> tuple[int, int]:
    return one.kernel.first_opset, _OPEN if one.kernel.last_opset is None else one.kernel.last_opset


def _together(first: RegisteredKernel, second: RegisteredKernel) -> bool:
    """Whether every build that has the inner of two entries has the other."""
    if first.source is not second.source:
        return not first.entry.branches or not second.entry.branches
    return all(a == b for a, b in zip(first.entry.branches, second.entry.branches, strict=False))


def _duplicates(own: list[RegisteredKernel], domain: str) -> Iterator[Finding]:
    seen: dict[object, RegisteredKernel] = {}
    for one in own:
        earlier = seen.setdefault(one.kernel, one)
        if earlier is not one and _together(earlier, one):
            yield _finding("duplicate", f"is also registered at {_where(earlier)}. Remove one", one, domain)


def _range_faults(
    ranges: list[list[RegisteredKernel]], domain: str
) -> Iterator[tuple[str, str, RegisteredKernel, bool]]:
    """Each with its kind, its entry, and whether it is sure to be a fault."""
    for same in ranges:
        first, last = _range(same[0])
        if first > last:
            yield "reversed", "ends before it starts. Swap or correct the opsets", same[0], True
    ranges = [same for same in ranges if _range(same[0])[0] <= _range(same[0])[1]]
    for at, same in enumerate(ranges):
        one, (first, last) = same[0], _range(same[0])
        later = next((other[0] for other in ranges[at + 1 :] if other[0].kernel.first_opset > first), None)
        if last == _OPEN and later:
            fix = f"End it at {later.kernel.first_opset - 1}"
            yield "superseded", f"has no end, but {later.kernel.opsets} supersedes it. {fix}", one, True
    by_tokens: dict[tuple[str, ...], list[RegisteredKernel]] = {}
    for one in (one for same in ranges for one in same):
        by_tokens.setdefault(one.kernel.tokens, []).append(one)
    for typed in by_tokens.values():
        for one, other in pairwise(typed):
            superseded = _range(one)[1] == _OPEN and other.kernel.first_opset > one.kernel.first_opset
            if _range(one) != _range(other) and other.kernel.first_opset <= _range(one)[1] and not superseded:
                yield "overlap", f"overlaps {other.kernel.opsets} at {_where(other)}", one, _together(one, other)
    reach = None
    for same in ranges:
        if reach and (start := _range(reach)[1] + 1) < (stop := same[0].kernel.first_opset):
            # The runtime picks a kernel by the op's since-version, so a gap without one harms no model.
            versions = [schema.since for schema in versions_of(domain, reach.kernel.op)]
            harmful = not versions or any(start <= since < stop for since in versions)
            opsets = f"opset {start}" if stop == start + 1 else f"opsets {start}-{stop - 1}"
            message = f"is followed by {same[0].kernel.opsets}, so nothing serves {opsets}"
            yield "gap", message, reach, harmful
        if not reach or _range(same[0])[1] > _range(reach)[1]:
            reach = same[0]


def _where(one: RegisteredKernel) -> str:
    return f"{os.path.basename(one.source.path)}:{one.source.line_of(one.entry.start)}"


def _place(finding: Finding) -> tuple[str, int]:
    return finding.file, finding.line


def _finding(kind: str, message: str, one: RegisteredKernel, domain: str) -> Finding:
    kernel = one.kernel
    facts = {"kind": kind, "provider": one.provider, "domain": domain, "op": kernel.op}
    text = f"{one.provider} {domain} {kernel.op} {kernel.opsets} {message}."
    return Finding(text, one.source.path, one.source.line_of(one.entry.start), facts)
