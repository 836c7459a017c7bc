"""From a model as .onnx and .ort files hold it, with values joined by name, to the shared Graph and its needs."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.core.graph import Graph, Node, Operand, Output
from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Arg, ArgTypes, Need, Origin
from opreduce.ort.models.facts import Value, ValueType
from opreduce.ort.onnx_types import ALL_TYPES, BY_NUMBER

NESTING_LIMIT = 32  # about where protobuf, and so the runtime, gives up

INPUT, CONSTANT = "input", "constant"  # the kinds of node that are no op
OTHER_TYPE = "other"  # starts the name of a sequence, a map, or an element type that no kernel is chosen by

_POSITIONS = 32  # more than any schema has; later arguments repeat a variadic one


class OpId(NamedTuple):
    domain: str
    op: str
    opset: int

    @property
    def kind(self) -> str:
        return f"{self.domain};{self.op};{self.opset}"


class NamedNode(NamedTuple):
    id: OpId
    name: str
    inputs: list[str]  # "": an optional one that is left out
    outputs: list[str]
    subgraphs: list["NamedGraph"]
    attributes: tuple[tuple[str, str], ...] = ()


class NamedGraph(NamedTuple):
    inputs: list[str]
    constants: list[str]
    nodes: list[NamedNode]
    outputs: list[str]
    types: dict[str, str]
    containers: dict[str, ValueType]  # what each value holds that is no plain tensor

    def walk(self) -> Iterator["NamedGraph"]:
        yield self
        for node in self.nodes:
            for subgraph in node.subgraphs:
                yield from subgraph.walk()

    def all_nodes(self) -> Iterator[NamedNode]:
        return (node for graph in self.walk() for node in graph.nodes)


class Linked(NamedTuple):
    graph: Graph
    values: list[list[str]]  # for each node, the names of its outputs


@cache
def op_id(domain: str, op: str, opset: int, where: str) -> OpId:
    domain = domain or ONNX_DOMAIN
    for name in (domain, op):
        if name in ("", EVERY_OP) or ";" in name or not name.isprintable():
            raise InputError(where, f"is damaged ({excerpt(name)} is no name of an op or domain). Export it again.")
    return OpId(domain, op, checked_opset(opset, op, where))


def checked_opset(opset: int, owner: str, where: str) -> int:
    if not 0 <= opset < 10**9:
        raise InputError(where, f"is damaged ({owner} has opset {opset}). Export it again.")
    return opset


@cache
def op_of(kind: str) -> OpId | None:
    if kind in (INPUT, CONSTANT):
        return None
    domain, op, opset = kind.split(";")
    return OpId(domain, op, int(opset))


def element_type(number: int) -> str:
    return BY_NUMBER.get(number) or f"{OTHER_TYPE} {number}"


def check_nesting(depth: int, where: str) -> None:
    if depth > NESTING_LIMIT:
        raise InputError(where, f"nests subgraphs deeper than the limit of {NESTING_LIMIT}. Flatten the model.")


def link(named: NamedGraph, where: str) -> Linked:
    """One Graph for a model and its subgraphs. A subgraph's outputs are further operands of its owner."""
    nodes: list[Node] = []
    values: list[list[str]] = []

    def add_graph(
        graph: NamedGraph, outer: ChainMap[str, Operand], owner: Node | None, scope: str
    ) -> list[Operand | None]:
        known = outer.new_child()
        local = known.maps[0]

        def add(node: Node, names: list[str]) -> None:
            local.update((name, Operand(len(nodes), at)) for at, name in enumerate(names) if name)
            nodes.append(node._replace(outputs=tuple(Output(graph.types.get(name)) for name in names), scope=scope))
            values.append(names)

        def operand(name: str) -> Operand | None:
            if name and name not in local and name not in known:
                add(Node(INPUT, attributes=(("name", name),), name=name), [name])
            return (local.get(name) or known[name]) if name else None

        for at, name in enumerate(graph.inputs):
            # A subgraph's input has its type from the owner's operands.
            place = (("of", owner.kind), ("at", str(at)), *owner.attributes) if owner else ()
            add(Node(INPUT, owner.operands if owner else (), attributes=place, name=name), [name])
        for name in graph.constants:
            add(Node(CONSTANT, name=name), [name])
        for one in _in_order(graph.nodes, where):
            label = one.name or next(filter(None, one.outputs), "")
            node = Node(one.id.kind, tuple(map(operand, one.inputs)), attributes=one.attributes, name=label)
            inner = f"{scope}/{label}" if scope else label
            results = [result for subgraph in one.subgraphs for result in add_graph(subgraph, known, node, inner)]
            if one.subgraphs:
                marked = (("inputs", str(len(one.inputs))), *one.attributes)
                node = node._replace(operands=(*node.operands, *results), attributes=marked)
            add(node, one.outputs)
        return [operand(name) for name in graph.outputs]

    add_graph(named, ChainMap(), None, "")
    return Linked(Graph(tuple(nodes)), values)


def _names_read(node: NamedNode) -> list[str]:
    return [*node.inputs, *(name for graph in node.subgraphs for name in _outer_names(graph))]


def _outer_names(graph: NamedGraph) -> list[str]:
    local = {*graph.inputs, *graph.constants, *(name for node in graph.nodes for name in node.outputs)}
    read = [*graph.outputs, *(name for node in graph.nodes for name in _names_read(node))]
    return [name for name in dict.fromkeys(read) if name not in local]


def _in_order(nodes: list[NamedNode], where: str) -> Iterator[NamedNode]:
    """Producers first, and otherwise in the file's order."""
    producer = {name: at for at, node in enumerate(nodes) for name in node.outputs if name}
    done: dict[int, bool] = {}
    stack = [(-1, iter(range(len(nodes))))]
    while stack:
        current, waiting = stack[-1]
        at = next(waiting, None)
        if at is None:
            stack.pop()
            done[current] = True
            if stack:
                yield nodes[current]
        elif at not in done:
            done[at] = False
            stack.append((at, iter([producer[name] for name in _names_read(nodes[at]) if name in producer])))
        elif not done[at]:
            raise InputError(where, f"is not a valid model ({nodes[at].id.op} depends on itself). Export it again.")


def needs_of(linked: Linked, where: str, only: Iterable[int] | None = None) -> list[Need]:
    """One need for each op with its types, named after the first node that has them."""
    graph = linked.graph
    found: dict[tuple[object, ...], Need] = {}
    for at in range(len(graph.nodes)) if only is None else only:
        node = graph.nodes[at]
        op = op_of(node.kind)
        if op is None:
            continue
        count = int(node.attributes[0][1]) if node.attributes and node.attributes[0][0] == "inputs" else _POSITIONS
        given = zip(node.operands[: min(count, _POSITIONS)], graph.operand_types(node), strict=False)
        inputs = tuple(dtype if operand else OTHER_TYPE for operand, dtype in given)
        made = zip(linked.values[at][:_POSITIONS], node.outputs, strict=False)
        outputs = tuple(output.dtype if name else OTHER_TYPE for name, output in made)
        if (op, inputs, outputs) not in found:
            place = f"node {excerpt(node.name)}" + (f" in {excerpt(node.scope)}" if node.scope else "")
            found[op, inputs, outputs] = Need(*op, Origin(where, 0, place), _arg_types(inputs, outputs))
    return list(found.values())


def values_of(model: NamedGraph, where: str, in_attributes: Iterable[str] = ()) -> tuple[Value, ...]:
    """The first value of each type. The runtime drops an initializer that nothing reads."""
    graphs, first = list(model.walk()), dict[ValueType, Origin]()
    used = {name for node in model.all_nodes() for name in (*node.inputs, *node.outputs)}
    used.update(name for graph in graphs for name in (*graph.inputs, *graph.outputs))
    for graph in graphs:
        for name, dtype in graph.types.items():
            value_type = graph.containers.get(name) or ValueType(frozenset({dtype}) & ALL_TYPES)
            if name in used and value_type not in first:
                first[value_type] = Origin(where, detail=f"value {excerpt(name)}")
    for dtype in sorted(in_attributes):
        first.setdefault(ValueType(frozenset({dtype})), Origin(where, detail="an attribute"))
    return tuple(Value(origin, value_type) for value_type, origin in first.items())


def _arg_types(inputs: tuple[str | None, ...], outputs: tuple[str | None, ...]) -> ArgTypes:
    """Every tensor argument, or none if one is unknown: a need with types is complete."""
    args = [(Arg("Input", at), dtype) for at, dtype in enumerate(inputs)]
    args += [(Arg("Output", at), dtype) for at, dtype in enumerate(outputs)]
    known = [(arg, frozenset({dtype})) for arg, dtype in args if dtype]
    return tuple(pair for pair in known if pair[1] <= ALL_TYPES) if len(known) == len(args) else ()
