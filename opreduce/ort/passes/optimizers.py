"""Takes out of the lists of graph optimizers those that no graph of the needed ops can set off.

The needs cover the unoptimized graph too, so after a wrong guess a graph is only optimized less.
"""

from collections.abc import Iterator
from functools import lru_cache

from opreduce.cpp.item import Item, Kind
from opreduce.cpp.outline import closing
from opreduce.cpp.reach import Part
from opreduce.cpp.rewrite import replace
from opreduce.cpp.tokens import words_in
from opreduce.ort.onnx_types import is_quantized
from opreduce.ort.passes import graph_ops, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError


def additions(runtime: Runtime, item: Item) -> list[Part]:
    """No mention brings these parts back."""
    if item.body is None or upstream.OPTIMIZER_FOLDER not in item.file.path or "make_unique" not in item.bare:
        return []
    if not graph_ops.are_known(runtime.selection) or not item.is_balanced:
        return []
    found = [match for match in upstream.ADDED_OPTIMIZER.finditer(item.bare) if match[1] in _idle(runtime)]
    spans = [(match.start(), closing(item.bare, match.end())) for match in found]
    if any(is_quantized(match[1]) for match in found):
        # Asking how the processor multiplies quantized numbers would keep MLAS's kernels for them.
        spans += (match.span() for match in upstream.OPTIMIZER_QUERY.finditer(item.bare) if is_quantized(match[0]))
    return [Part(item.piece(*span), (), item) for span in spans]


@lru_cache(maxsize=1)
def _idle(runtime: Runtime) -> set[str]:
    """Those for quantized graphs, if no op is quantized, and the rewrite rules for ops that no graph can hold."""
    selection, idle = runtime.selection, set()
    has_quantized = any(is_quantized(need.op) for need in selection.listed)
    for file, items in runtime.items.items():
        for item in items if upstream.OPTIMIZER_FOLDER in file.path else ():
            if item.kind is Kind.CLASS and item.names:
                targets = upstream.RULE_TARGETS.search(item.code)
                is_idle_rule = targets and graph_ops.ops_in_graphs(selection).isdisjoint(words_in(targets[1]))
                if is_idle_rule or (is_quantized(item.names[0]) and not has_quantized):
                    idle.add(item.names[0])
    return idle - {symbol.name for symbol in runtime.kept.symbols}


def run(runtime: Runtime) -> Iterator[Rewrite]:
    if not graph_ops.are_known(runtime.selection):
        raise SkippedError(graph_ops.UNPROVEN)
    for part in runtime.unreached_parts(PASS.name):
        added = upstream.ADDED_OPTIMIZER.search(part.item.bare)
        change = replace(part.item, "(void)0" if added else "false")
        yield Rewrite(added[1] if added else part.item.bare, "no needed op can set it off", (change,))


PASS = Pass("optimizers", run, parts=additions)
