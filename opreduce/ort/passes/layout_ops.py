"""An extended build has the ops that a change of layout may add. Some can only stand in for an op that is there."""

from collections.abc import Iterator

from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime
from opreduce.ort.tables.rules import layout_needs


def run(runtime: Runtime) -> Iterator[Rewrite]:
    kept = {need.op for need in runtime.selection.layout_needs}
    listed = {need.op for need in layout_needs(runtime.selection.registry)} if kept else set()
    return (Rewrite(op, "no needed op gives rise to it") for op in sorted(listed - kept))


PASS = Pass(
    "layout_ops",
    run,
    gives_up="the quantized and NHWC ops that a change of layout could add to other models",
    narrow=lambda selection: selection.narrowed,
)
