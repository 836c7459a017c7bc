"""What a release's optimizers could make, read from their sources, for when its package cannot be asked."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from opreduce.core.closure import closure
from opreduce.core.files import read_source
from opreduce.core.needs import ONNX_DOMAIN, Need, Origin
from opreduce.cpp.tokens import Source, blank
from opreduce.ort import upstream
from opreduce.ort.data import data_file, read_rows
from opreduce.ort.models.optimizer_patterns import Guards, Pattern
from opreduce.ort.models.other_targets import CONTRIB, NCHWC, NHWC
from opreduce.ort.onnx_types import QUANTIZERS, is_quantized

DATA = data_file("optimizers.tsv")

Op = tuple[str, str]
Domains = dict[str, set[str]]  # of each op name

_NAME = re.compile(r'"(?:com\.microsoft\.)?([A-Z]\w*)"')
_REPLAYED, _AT_ONCE = "replayed", "full"


class Optimizer(NamedTuple):
    """One pattern of a source file, with what it may be turned into."""

    name: str
    pattern: Pattern
    makes: frozenset[Op]
    is_replayed: bool  # an .ort model can save it, for an extended build to apply at load


def optimizers_of(ort_root: str | None, known: Iterable[Op]) -> list[Optimizer]:
    """The checkout's optimizers, or the shipped ones where it has none to read."""
    return (scan_optimizers(ort_root, known) if ort_root else []) or shipped_optimizers()


def scan_optimizers(ort_root: str, known: Iterable[Op]) -> list[Optimizer]:
    """`known` holds the ops whose names count wherever they stand. NCHWc is left to `other_targets`."""
    domains: Domains = {}
    for domain, op in known:
        domains.setdefault(op, set()).add(domain)
    found: list[Optimizer] = []
    for unit in _units_in_use(ort_root):
        optimizers = list(_optimizers_in(unit, domains))
        if not any(domain == NCHWC for one in optimizers for domain, _ in one.makes):
            found += optimizers
    return found


def _units_in_use(ort_root: str) -> list[str]:
    """The optimizers' files, without their suffix, that a session's code includes. Others are for training."""
    top = os.path.join(ort_root, *upstream.OPTIMIZERS.split("/"))
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    units = sorted({os.path.splitext(path)[0] for path in paths if path.endswith((".cc", ".h"))})
    users = [os.path.join(ort_root, *unit.split("/")) for unit in upstream.OPTIMIZER_USERS]

    def included(unit: str) -> list[str]:
        names = set(re.findall(r'#include "(?:[^"]*/)?(\w+)\.h"', _text_of(unit)))
        return [other for other in units if os.path.basename(other) in names]

    used = closure(users, included) if all(map(_text_of, users)) else units
    return [unit for unit in units if unit in used and os.path.isfile(unit + ".cc")]


def _text_of(unit: str) -> str:
    return "\n".join(read_source(path) for path in (unit + ".h", unit + ".cc") if os.path.isfile(path))


def _optimizers_in(unit: str, domains: Domains) -> Iterator[Optimizer]:
    name, code = os.path.basename(unit), Source(unit, _text_of(unit)).code
    made = [(op, offset) for op, offset in _made_in(code, domains) if op[0] in domains.get(op[1], {op[0]})]
    if not made:
        return
    mentions = frozenset(op for op in _NAME.findall(code) if op in domains)
    if os.sep + upstream.QDQ_OPTIMIZERS + os.sep in unit:
        mentions = QUANTIZERS
    common = _named_in_title(name, code, mentions) | {mentions}
    # Only in a transformer's own file are all the ways to a function in sight.
    guards = Guards(code if upstream.TRANSFORMER_ENTRY in code else "")
    by_pattern: dict[Pattern, set[Op]] = {}
    for op, offset in made:
        adapted = frozenset() if name.endswith(upstream.FUSION_SUFFIX) else _adapted_from(op, domains)
        for pattern in guards.patterns_at(offset):
            by_pattern.setdefault(_simplified(common | adapted | pattern), set()).add(op)
    for pattern, makes in by_pattern.items():
        yield Optimizer(name, pattern, frozenset(makes), bool(upstream.REPLAYABLE.search(code)))


def _made_in(code: str, domains: Domains) -> Iterator[tuple[Op, int]]:
    """Each op that the code may make, with the place."""
    added = {op for op, _ in upstream.NEW_NODE.findall(code)}
    for match in _NAME.finditer(upstream.OP_TEST.sub(lambda test: blank(test[0]), code)):
        if match[1] not in added:
            yield from ((op, match.start()) for op in _meant_by(match[1], domains))
    for match in upstream.LAYOUT_CHANGE.finditer(code):
        yield (ONNX_DOMAIN, "Transpose"), match.start()
    for match in upstream.CHOSEN_OP.finditer(code):
        if match[1] in domains:
            yield (ONNX_DOMAIN, match[1]), match.start()
    for match in upstream.NEW_NODE.finditer(code):
        op, rest = match.groups()
        if op in domains or "Domain" in rest:
            yield from (((domain, op), match.start()) for domain in _domains_in(rest, domains.get(op, set())))


def _domains_in(arguments: str, known: set[str]) -> set[str]:
    """Of a new node. A variable may hold either of the usual two."""
    if "kMSNchwcDomain" in arguments:
        return {NCHWC}
    if "kMSDomain" in arguments:
        return {CONTRIB}
    return {ONNX_DOMAIN} | (known & {CONTRIB} if "domain" in arguments else set())


def _meant_by(name: str, domains: Domains) -> list[Op]:
    """The ops that count as made when their name stands outside a test. Most of ONNX's are in too many tables."""
    if name == "QLinear":  # the name is pasted together
        return [(domain, op) for op in domains if op.startswith(name) for domain in domains[op] - {NHWC}]
    return [(domain, name) for domain in domains.get(name, ()) if domain == CONTRIB or name in QUANTIZERS]


def _named_in_title(name: str, code: str, mentions: frozenset[str]) -> Pattern:
    """`conv_activation_fusion` needs some form of Conv. But `gelu_fusion` is named after the node that it adds."""
    if code.count(upstream.TRANSFORMER_ENTRY) > 1:
        return frozenset()  # the title may not fit each of the file's transformers
    added = {op for op, _ in upstream.NEW_NODE.findall(code)} if name.endswith(upstream.FUSION_SUFFIX) else set()
    named = (op for op in mentions - added if op.lower() in name.split("_"))
    return frozenset(frozenset(form for form in mentions if op in form) for op in named)


def _adapted_from(made: Op, domains: Domains) -> Pattern:
    """Outside fusions, an op such as QLinearAdd or NhwcMaxPool replaces the op that its name ends in."""
    domain, name = made
    sources = frozenset(op for op in domains if name.endswith(op))
    has_source = len(sources) > 1 or (domain != ONNX_DOMAIN and ONNX_DOMAIN in domains.get(name, ()))
    return frozenset({sources}) if has_source else frozenset()


def _simplified(pattern: Pattern) -> Pattern:
    return frozenset(ops for ops in pattern if not any(other < ops for other in pattern))


def as_table(optimizers: Iterable[Optimizer]) -> list[str]:
    rows = []
    for name, pattern, makes, is_replayed in optimizers:
        needed = " ".join(sorted("|".join(sorted(ops)) for ops in pattern))
        made = " ".join(sorted(map(":".join, makes)))
        rows.append("\t".join((name, _REPLAYED if is_replayed else _AT_ONCE, needed, made)))
    return sorted(rows)


@cache
def shipped_optimizers() -> list[Optimizer]:
    return [
        Optimizer(
            name,
            frozenset(frozenset(ops.split("|")) for ops in pattern.split()),
            frozenset(op.partition(":")[::2] for op in makes.split()),
            when == _REPLAYED,
        )
        for name, when, pattern, makes in read_rows(DATA)
    ]


def made_at_level(
    ops: set[str], optimizers: list[Optimizer], level: str, where: str, onnx_opset: int | None
) -> list[Need]:
    """The basic level makes only ONNX's own ops."""
    made = could_make(ops, optimizers, where, onnx_opset) if level != "disable" else ()
    return [need for need in made if level != "basic" or need.domain == ONNX_DOMAIN]


def could_make(ops: set[str], optimizers: list[Optimizer], where: str, onnx_opset: int | None) -> Iterator[Need]:
    """What each optimizer makes whose whole pattern is among the ops, or among those made so, with any types."""
    present, maker = set(ops), dict[Op, str]()
    quantized = any(map(is_quantized, ops))
    waiting = list(optimizers)
    while ready := [one for one in waiting if not any(map(present.isdisjoint, one.pattern))]:
        for optimizer in ready:
            waiting.remove(optimizer)
            for made in sorted(optimizer.makes):
                if quantized or not is_quantized(made[1]):
                    maker.setdefault(made, optimizer.name)
                    present.add(made[1])
    for (domain, op), name in maker.items():
        origin = Origin(where).possibly(f"the optimizer {name} may make it")
        yield Need(domain, op, onnx_opset if domain == ONNX_DOMAIN else 1, origin)
