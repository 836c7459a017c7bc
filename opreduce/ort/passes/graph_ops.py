"""The ops that may stand in a graph at some time, even if no kernel ever runs them."""

from functools import lru_cache

from opreduce.core.closure import closure
from opreduce.core.needs import EVERY_OP
from opreduce.ort.models.function_ops import function_ops, ops_in_body
from opreduce.ort.models.optimizer_sources import could_make, scan_optimizers
from opreduce.ort.schemas import known_ops
from opreduce.ort.tables.decide import Selection

UNPROVEN = "only .onnx models, or a config that opreduce made from them, say what a graph holds before it is optimized"


def are_known(selection: Selection) -> bool:
    return selection.knows_every_graph_op and all(need.op != EVERY_OP for need in selection.needs)


@lru_cache(maxsize=1)
def ops_in_graphs(selection: Selection) -> set[str]:
    optimizers = scan_optimizers(selection.registry.checkout.root, known_ops())
    needed = set(closure({need.op for need in selection.every_need}, ops_in_body))  # shape inference reads bodies
    made = {need.op for need in could_make(needed, optimizers, "", 1)}
    # A config lists the body of a function op that the runtime expands, and may not list the op.
    expanded = {op for op in function_ops() if not needed.isdisjoint(closure([op], ops_in_body))}
    return {"Constant", *needed, *made, *expanded}
