"""Takes out of the lists of graph optimizers those that no graph of the needed ops can set off."""

import re
from collections.abc import Callable, Iterable

from opreduce.core.needs import EVERY_OP
from opreduce.cpp.outline import Item, Kind, closing
from opreduce.cpp.reach import Part, Reach
from opreduce.cpp.rewrite import Rewrites
from opreduce.cpp.tokens import words_in
from opreduce.ort.onnx_types import is_quantized

_ADDED = re.compile(r"\b(?:transformers|rules)\.(?:emplace|push)_back(?=\(\s*std::make_unique<(\w+)>)")
_QUERY = re.compile(r"(?<=&& )Mlas\w+\(\)")
_TARGETS = re.compile(r'TargetOpTypes\(\)[^{;]*\{\s*return \{((?:\s*"\w+",?)+)\s*\};')
_TRIGGER = "the optimizer "  # no code mentions this, so the part is never reached


def idle_optimizers(items: Iterable[Item], needed: set[str], ops_in_graphs: Callable[[], set[str]]) -> set[str]:
    """Those for quantized graphs, if no op is quantized, and the rewrite rules for ops that no graph can hold."""
    idle, quantized = set(), any(map(is_quantized, needed))
    for item in items if EVERY_OP not in needed else ():
        if item.kind is Kind.CLASS and item.names and "optimizer" in item.file.path:
            targets = _TARGETS.search(item.code)
            is_idle_rule = targets and ops_in_graphs().isdisjoint(words_in(targets[1]))
            if is_idle_rule or (is_quantized(item.names[0]) and not quantized):
                idle.add(item.names[0])
    return idle


def additions(item: Item, idle: set[str]) -> list[Part]:
    if item.body is None or "make_unique" not in item.bare or "optimizer" not in item.file.path:
        return []
    found = [match for match in _ADDED.finditer(item.bare) if match[1] in idle] if item.is_balanced else []
    parts = [Part(item.piece(one.start(), closing(item.bare, one.end())), (_TRIGGER + one[1],), item) for one in found]
    if any(is_quantized(match[1]) for match in found):
        # Asking how the processor multiplies quantized numbers would keep MLAS's kernels for them.
        queries = (match for match in _QUERY.finditer(item.bare) if is_quantized(match[0]))
        parts += (Part(item.piece(*match.span()), (_TRIGGER,), item) for match in queries)
    return parts


def drop_additions(reach: Reach, rewrites: Rewrites) -> set[str]:
    """Returns the names of the optimizers. A graph that had their ops would only be optimized less."""
    dropped = [part for part in reach.parts if part.triggers[0].startswith(_TRIGGER)]
    for addition, _, _ in dropped:
        rewrites.replace(addition.file, addition.start, addition.end, "false")
    return {part.triggers[0].removeprefix(_TRIGGER) for part in dropped} - {""}
