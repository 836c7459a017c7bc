"""Text dumps of lazy-tensor IR, from the TorchScript backend and from torch_xla.

IR {
  %1 = [Float[3,2], Long[3,2]] aten::topk(%0), num_outputs=2, k=2, NodeType=N5torch4lazy4TopkE
  %2 = f32[3,2]{1,0} aten::relu(%1.0), scope=head.1, ROOT=0
}
"""

import io
import re
from functools import lru_cache

from opreduce.core.errors import InputError, excerpt
from opreduce.core.graph import Graph, Node, Operand, Output
from opreduce.core.needs import Need, Needs, Origin
from opreduce.pytorch.ops import EVERY_OVERLOAD, Selection, op_need

# A node's class name has its overload without case or underscores. These are the backend's classes that have one.
_OVERLOADED = """add.Tensor arange.start_out bernoulli.p bitwise_and.Tensor bitwise_or.Tensor div.Tensor
div.Tensor_mode eq.Scalar eq.Tensor ge.Scalar ge.Tensor gt.Scalar gt.Tensor le.Scalar le.Tensor lt.Scalar lt.Tensor
masked_fill.Scalar masked_fill.Tensor max.dim mean.dim mul.Tensor ne.Scalar ne.Tensor norm.ScalarOpt_dim
pow.Tensor_Scalar pow.Tensor_Tensor random.from random.to remainder.Tensor select_copy.int slice_copy.Tensor
squeeze_copy.dim squeeze_copy.dims std.correction std.dim sub.Tensor sum.dim_IntList transpose_copy.int
view_copy.dtype"""
_XLA_DTYPES = {
    "pred": "Bool",
    "s8": "Char",
    "s16": "Short",
    "s32": "Int",
    "s64": "Long",
    "u8": "Byte",
    "u16": "UInt16",
    "u32": "UInt32",
    "u64": "UInt64",
    "f16": "Half",
    "bf16": "BFloat16",
    "f32": "Float",
    "f64": "Double",
    "c64": "ComplexFloat",
    "c128": "ComplexDouble",
}
_BACKEND_NAMESPACES = ("lazy_tensors::", "xla::", "prim::")  # data, constants and casts: no kernel
_NOT_COMPUTED = ("scope", "location", "ROOT", "num_outputs", "xla_shape")

_OPERAND = re.compile(r"%([0-9]{1,9})(?:\.([0-9]{1,9}))?")
_SHAPE = re.compile(r"\b(\w+)\[([^\[\]]*)\]")
_TAG = re.compile(r", (\w+)=")
_CLASS = re.compile(r"(?:N5torch4lazy[0-9]+(\w+)E|(?:class )?torch::lazy::(\w+))")


def parse_dump(text: str, where: str) -> list[Graph]:
    """One graph for each `IR { ... }`. Whatever a log has between them is passed over."""
    graphs: list[Graph] = []
    nodes: list[Node] | None = None
    positions: dict[str, int] = {}
    for number, raw in enumerate(io.StringIO(text, newline=None), start=1):
        line = raw.strip()
        if nodes is None:
            if line.endswith("IR {"):
                nodes, positions = [], {}
        elif line == "}":
            graphs.append(Graph(tuple(nodes)))
            nodes = None
        elif line:
            label, node = _node(line, nodes, positions, f"{where}:{number}")
            positions[label] = len(nodes)
            nodes.append(node)
    if nodes is not None or not graphs:
        raise InputError(where, "has no complete 'IR { ... }'. Save the whole dump.")
    return graphs


def dump_selection(graphs: list[Graph], where: str) -> Selection:
    needs: dict[tuple[str, frozenset[str | None]], Need] = {}
    for graph in graphs:
        for node in graph.nodes:
            if not node.kind.startswith(_BACKEND_NAMESPACES):
                name = _exact_name(node.kind, dict(node.attributes).get("NodeType", ""))
                outputs = node.outputs if node.outputs[0].dtype else node.outputs[:1]  # unknown ones are all alike
                dtypes = frozenset([*graph.operand_types(node), *(output.dtype for output in outputs)])
                if (name, dtypes) not in needs:
                    detail = f"{node.name} in {node.scope}" if node.scope else node.name
                    needs[name, dtypes] = op_need(name, Origin(where, detail=detail), dtypes)
    return Selection(Needs(needs.values()), frozenset(["lazy"]))


def _node(line: str, nodes: list[Node], positions: dict[str, int], where: str) -> tuple[str, Node]:
    label, _, rest = line.partition(" = ")
    head, _, tail = rest.partition("::")
    shapes, _, namespace = head.rpartition(" ")
    call = re.match(r"(\w+)\(([^()]*)\)", tail, re.ASCII)
    if not call or not _OPERAND.fullmatch(label) or not namespace.isidentifier():
        raise InputError(where, f"{excerpt(line)} is not '%n = shape ns::op(operands)'. Save the dump unchanged.")
    operands = []
    for word in call[2].replace(",", " ").split():
        match = _OPERAND.fullmatch(word)
        position = positions.get(f"%{match[1]}") if match else None
        if not match or position is None or int(match[2] or 0) >= len(nodes[position].outputs):
            raise InputError(where, f"the operand {excerpt(word)} is no output of a node above. Save the whole dump.")
        operands.append(Operand(position, int(match[2] or 0)))
    parts = _TAG.split(tail[call.end() :])
    tags = dict(zip(parts[1::2], parts[2::2], strict=True))
    outputs = _outputs(shapes)
    if not outputs:  # shape inference gave up
        count = tags.get("num_outputs", "")
        outputs = _unknown_outputs(int(count) if re.fullmatch(r"[1-9][0-9]{0,3}", count) else 1)
    attributes = tuple(tag for tag in tags.items() if tag[0] not in _NOT_COMPUTED)
    return label, Node(f"{namespace}::{call[1]}", tuple(operands), outputs, attributes, label, tags.get("scope", ""))


@lru_cache(maxsize=4096)
def _outputs(shapes: str) -> tuple[Output, ...]:
    def sizes(text: str) -> tuple[int | None, ...]:
        words = text.replace(",", " ").split()
        return tuple(int(word) if re.fullmatch(r"[0-9]{1,18}", word) else None for word in words)

    return tuple(Output(_XLA_DTYPES.get(dtype, dtype), sizes(text)) for dtype, text in _SHAPE.findall(shapes))


@lru_cache(maxsize=4096)
def _unknown_outputs(count: int) -> tuple[Output, ...]:
    return (Output(),) * count


@lru_cache(maxsize=4096)
def _exact_name(kind: str, node_type: str) -> str:
    """The op with its overload, or with every overload if the node's class does not settle it."""
    namespace, _, op = kind.partition("::")
    match = _CLASS.fullmatch(node_type)
    if match:
        for candidate in (op, *(name for name in _OVERLOADED.split() if name.startswith(op + "."))):
            if re.sub(r"[._]", "", candidate).lower() == (match[1] or match[2]).lower():
                return f"{namespace}::{candidate}"
    return kind + EVERY_OVERLOAD
