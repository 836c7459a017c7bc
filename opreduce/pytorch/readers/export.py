"""The graph of a `torch.export` archive (.pt2), with the sub-graphs of its control flow."""

import json
import re
from collections.abc import Iterator
from typing import Any

from opreduce.core.errors import InputError, excerpt
from opreduce.core.needs import Need, Needs, Origin
from opreduce.pytorch.ops import DTYPES, Selection, op_need, with_overload

# The export schema numbers dtypes its own way.
_DTYPES = {number + 1: DTYPES[number] for number in range(12)} | {
    13: "BFloat16",
    28: "UInt16",
    29: "Float8_e4m3fn",
    30: "Float8_e5m2",
    31: "Float8_e4m3fnuz",
    32: "Float8_e5m2fnuz",
    34: "UInt32",
    35: "UInt64",
}
# ExecuTorch saves its lowered programs in the same form, with ops of its own dialects.
_OP = re.compile(r"(?:torch|executorch\.exir\.dialects\.\w+)\.ops\.(\w+)\.(\w+)(?:\.default|\.(.+))?")
# Control flow, arithmetic on sizes, and ExecuTorch's memory plan.
_NO_KERNEL = ("torch.ops.higher_order.", "_operator.", "math.", "torch.sym_", "torch._sym_", "memory.")


def read_exported_program(content: bytes, where: str) -> Selection:
    unknown: set[str] = set()
    try:
        needs = Needs(_graph_needs(json.loads(content)["graph_module"]["graph"], where, unknown))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(where, "has a damaged graph, or one in an unknown layout. Export it again.") from None
    warnings = [
        f"{where}: calls {excerpt(one)}, which is no op. Add a list of the ops it runs." for one in sorted(unknown)
    ]
    return Selection(Needs(needs, warnings), frozenset(["pt2"]))


def _graph_needs(graph: dict[str, Any], where: str, unknown: set[str]) -> Iterator[Need]:
    """Adds to `unknown` each target that is neither an op nor known to need none."""
    dtypes = {name: _DTYPES.get(tensor["dtype"]) for name, tensor in graph["tensor_values"].items()}
    for node in graph["nodes"]:
        origin = Origin(where, detail=f"node {node['name']}" if node.get("name") else "")
        used: set[str | None] = set()
        for kind, value in _arguments([node["inputs"], node["outputs"]]):
            if kind == "as_tensor":
                # Optional tensors had plain names in early archives.
                used.add(dtypes.get(value if isinstance(value, str) else value["name"]))
            elif kind == "as_scalar_type":
                used.add(_DTYPES.get(value))
            elif kind == "as_graph":
                yield from _graph_needs(value["graph"], where, unknown)
            elif kind == "as_operator" and (wrapped := _op_name(value, unknown)):
                yield op_need(wrapped, origin)
        if name := _op_name(node["target"], unknown):
            yield op_need(name, origin, used)


def _arguments(value: Any) -> Iterator[tuple[str, Any]]:
    """The tensors, dtypes, graphs and operators in arguments, however deep in lists."""
    if isinstance(value, list):
        for item in value:
            yield from _arguments(item)
    elif isinstance(value, dict):
        for kind, inner in value.items():
            if kind in ("as_tensor", "as_scalar_type", "as_graph", "as_operator"):
                yield kind, inner
            elif kind == "as_tensors":
                yield from (("as_tensor", tensor) for tensor in inner)
            elif kind == "as_nested_tensors":
                yield from (("as_tensor", tensor) for tensors in inner for tensor in tensors)
            elif kind != "name":
                yield from _arguments(inner)


def _op_name(target: str, unknown: set[str]) -> str | None:
    if target.startswith(_NO_KERNEL):
        return None
    if match := _OP.fullmatch(target):
        return with_overload(f"{match[1]}::{match[2]}", match[3] or "")
    unknown.add(target)
    return None
