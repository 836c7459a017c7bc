"""What a session runs for a graph: its ops, and those that lowering and Grappler make of them."""

from collections.abc import Iterator

from opreduce.core.files import StrPath
from opreduce.core.needs import Need, Needs, Origin
from opreduce.tensorflow.grappler import made_by_grappler, remade_ops
from opreduce.tensorflow.ops import DOMAIN
from opreduce.tensorflow.readers.installed import installed_kernel_classes

_ALWAYS = ("NoOp", "_Recv", "_Send")
_CALL = ("Identity", "IdentityN")
_LOWERED_TO = {
    "PartitionedCall": _CALL,
    "If": ("Switch", "Merge", *_CALL),
    "Case": ("_SwitchN", "Merge", *_CALL),
    "While": ("Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch", *_CALL),
}
_INDEX_TYPES = {"DT_INT32", "DT_INT64", "DT_BOOL"}  # of the shapes and conditions that a session adds
_ONEDNN_PREFIXES = ("_Mkl", "_MklNative")


def session_needs(graphs: Needs, lowering: bool, grappler: bool) -> Needs:
    needs = graphs | Needs(Need(DOMAIN, op, None, Origin("every build")) for op in _ALWAYS)
    if lowering:
        needs |= Needs(_lowered(graphs))
    if lowering and grappler:
        needs |= Needs(made_by_grappler(need.op for need in needs))
    return needs


def runtime_classes(graphs: Needs, lowering: bool) -> dict[str, set[str]]:
    """The kernels of the ops that lowering adds. Each has one class, named for its op."""
    ops = [*_ALWAYS, *(need.op for need in _lowered(graphs) if lowering)]
    return {op: {op.lstrip("_").removesuffix("Op") + "Op"} for op in ops}


def asked_classes(python: StrPath, graphs: Needs, needs: Needs) -> dict[str, set[str]]:
    """The kernels of each op, from that Python's TensorFlow. An op that oneDNN can stand in for has its kernels too."""
    graph_types = _INDEX_TYPES.union(*(need.allowed for need in graphs if need.allowed))
    # A rewrite can give an op a type that only other nodes have.
    remade = remade_ops()
    dtypes: dict[str, set[str]] = {}
    for need in needs:
        own_types = None if need.op in remade else need.allowed
        dtypes.setdefault(need.op, set()).update(own_types or graph_types)
    for op in {need.op for need in graphs if need.allowed is None}:
        dtypes[op] = set()  # named with --keep, or with its types left to a default
    twins = {prefix + op.lstrip("_"): op for op in dtypes for prefix in _ONEDNN_PREFIXES}
    found = installed_kernel_classes(python, {twin: dtypes[op] for twin, op in twins.items()} | dtypes)
    # What this TensorFlow does not know, it does not make either.
    classes = {op: found.get(op, set()) for op in dtypes if op in found or not graphs.of(DOMAIN, op)}
    for twin, op in twins.items():
        if op in classes:
            classes[op] |= found.get(twin, set())
    return classes


def _lowered(graphs: Needs) -> Iterator[Need]:
    for need in graphs:
        origin = need.origin._replace(detail=f"the lowering of {need.origin.detail or need.op}")
        for op in _LOWERED_TO.get(need.op.removeprefix("Stateless").removeprefix("Stateful"), ()):
            yield Need(DOMAIN, op, None, origin)
