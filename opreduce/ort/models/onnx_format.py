"""The .onnx file format, read without the onnx package, which costs more to import than a model does to read."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from opreduce.core.closure import closure
from opreduce.core.needs import ONNX_DOMAIN
from opreduce.formats.protobuf import Message, Span, WireError
from opreduce.ort.models.facts import Container, ValueType
from opreduce.ort.models.model_graph import OTHER_TYPE, NamedGraph, NamedNode, check_nesting, element_type, op_id
from opreduce.ort.onnx_types import ALL_TYPES, BY_NUMBER


# The field numbers of onnx.proto.
class Model:
    IR_VERSION, GRAPH, OPSET_IMPORT, METADATA, FUNCTION = 1, 7, 8, 14, 25


class Opset:
    DOMAIN, VERSION = 1, 2


class Function:
    NAME, NODE, OPSET_IMPORT, DOMAIN = 1, 7, 9, 10


class Graph:
    NODE, INITIALIZER, INPUT, OUTPUT, VALUE_INFO, SPARSE_INITIALIZER = 1, 5, 11, 12, 13, 15


class Node:
    INPUT, OUTPUT, NAME, OP_TYPE, ATTRIBUTE, DOMAIN = 1, 2, 3, 4, 5, 7


class Attribute:
    NAME, INT, TENSOR, GRAPH, GRAPHS = 1, 3, 5, 6, 11


class Tensor:
    DIMS, DATA_TYPE, FLOAT_DATA, NAME, RAW_DATA, EXTERNAL_DATA, DATA_LOCATION = 1, 2, 4, 8, 9, 13, 14


class ValueInfo:
    NAME, TYPE = 1, 2


class Type:
    TENSOR, ELEM_TYPE, SHAPE = 1, 1, 2
    SEQUENCE, MAP, SPARSE, OPTIONAL = 4, 5, 8, 9
    MAP_VALUE = 2


_CONTAINERS: dict[int, frozenset[Container]] = {
    Type.TENSOR: frozenset(),
    Type.MAP: frozenset(),  # no reduction drops a map
    Type.SEQUENCE: frozenset({Container.SEQUENCE}),
    Type.OPTIONAL: frozenset({Container.OPTIONAL}),
    Type.SPARSE: frozenset({Container.SPARSE}),
}
_LONG_BYTES = 4096
_NAME_TAG, _LIST_TAGS = 0x0A, b"\x3d\x40\x4a"  # of an attribute's name, and of its floats, ints and strings
_LIST_TYPES = b"\xa0\x01\x06", b"\xa0\x01\x07", b"\xa0\x01\x08"  # its last field, which names one of those three

SinceVersion = Callable[[str, str, int | None], int]  # of a domain's op, at the opset imported if there is one


class OnnxModel(NamedTuple):
    ir_version: int
    opsets: dict[str, int]
    graph: NamedGraph
    functions: dict[tuple[str, str], NamedGraph]  # by domain and name, with the nodes of every overload

    def mentions(self, dtype: str) -> bool:
        """Whether the model declares a value of this type, or has a node that is told to make one."""
        return dtype in self.mentioned_types()

    def mentioned_types(self) -> frozenset[str]:
        graphs = [graph for top in (self.graph, *self.functions.values()) for graph in top.walk()]
        declared = (dtype for graph in graphs for dtype in graph.types.values())
        held = (one.elements for graph in graphs for one in graph.containers.values())
        return self.types_in_attributes().union(ALL_TYPES.intersection(declared), *held)

    def types_in_attributes(self) -> frozenset[str]:
        nodes = (node for top in (self.graph, *self.functions.values()) for node in top.all_nodes())
        return ALL_TYPES.intersection(value for node in nodes for _, value in node.attributes)

    def called_functions(self) -> list[NamedGraph]:
        def called_in(body: NamedGraph) -> list[tuple[str, str]]:
            return [node.id[:2] for node in body.all_nodes() if node.id[:2] in self.functions]

        names = closure(called_in(self.graph), lambda name: called_in(self.functions[name]))
        return [self.functions[name] for name in names]

    def reachable_nodes(self) -> list[NamedNode]:
        """The nodes of the graph, and of the local functions that it calls."""
        return [node for body in (self.graph, *self.called_functions()) for node in body.all_nodes()]


def parse_onnx(model: Message, where: str, since_version: SinceVersion) -> OnnxModel:
    """Raises WireError for what is no model."""
    graph, opsets = model.message(Model.GRAPH), _opsets(model, Model.OPSET_IMPORT)
    if graph is None or not opsets:
        raise WireError("it has no opset" if graph else "it has no graph")
    functions: dict[tuple[str, str], NamedGraph] = {}
    for function in model.messages(Model.FUNCTION):
        name = function.string(Function.DOMAIN) or ONNX_DOMAIN, function.string(Function.NAME)
        body = functions.setdefault(name, NamedGraph([], [], [], [], {}, {}))
        # The runtime resolves an inlined body at the model's opsets.
        parser = _Parser(where, _opsets(function, Function.OPSET_IMPORT) | opsets, since_version)
        body.nodes.extend(parser.node(node, 0) for node in function.messages(Function.NODE))
    named = _Parser(where, opsets, since_version).graph(graph, 0)
    return OnnxModel(model.integer(Model.IR_VERSION), opsets, named, functions)


def _opsets(message: Message, number: int) -> dict[str, int]:
    return {one.string(Opset.DOMAIN) or ONNX_DOMAIN: one.integer(Opset.VERSION) for one in message.messages(number)}


def declared_type(value: Message) -> str | None:
    described = value.message(ValueInfo.TYPE)
    if described is None or not len(described):
        return None
    tensor = described.message(Type.TENSOR)
    if tensor is None:
        # Inference is cached by operand types, so a sequence of floats must differ from one of doubles.
        return f"{OTHER_TYPE} {_hash(described.encoded())}"
    return element_type(number) if (number := tensor.integer(Type.ELEM_TYPE)) else None


def _held_by(described: Message | None, where: str, depth: int = 0) -> ValueType:
    """The element types and containers of a TypeProto."""
    check_nesting(depth, where)
    for number, containers in _CONTAINERS.items():
        inner = described.message(number) if described else None
        if inner is None:
            continue
        if number in (Type.SEQUENCE, Type.OPTIONAL):
            held = _held_by(inner.message(Type.ELEM_TYPE), where, depth + 1)
            return held._replace(containers=held.containers | containers)
        # A map's key type has the number of a tensor's element type.
        own = frozenset({element_type(inner.integer(Type.ELEM_TYPE))}) & ALL_TYPES
        held = _held_by(inner.message(Type.MAP_VALUE) if number == Type.MAP else None, where, depth + 1)
        return ValueType(own | held.elements, containers)
    return ValueType(frozenset())


def is_long_list(node: Message, attribute: Span) -> bool:
    """A forest's lists have a field for each of millions of items, and none is worth reading."""
    data, (start, end) = node.data, attribute
    if end - start < _LONG_BYTES or data[start] != _NAME_TAG or data[start + 1] > 127:
        return False
    return data[start + 2 + data[start + 1]] in _LIST_TAGS and data[end - 3 : end] in _LIST_TYPES


class _Parser(NamedTuple):
    where: str
    opsets: dict[str, int]
    since_version: SinceVersion

    def graph(self, graph: Message, depth: int) -> NamedGraph:
        check_nesting(depth, self.where)
        inputs, outputs, inner = map(graph.messages, (Graph.INPUT, Graph.OUTPUT, Graph.VALUE_INFO))
        types = {one.string(ValueInfo.NAME): dtype for one in inputs + outputs + inner if (dtype := declared_type(one))}
        containers = {
            name: _held_by(one.message(ValueInfo.TYPE), self.where)
            for one in inputs + outputs + inner
            if (name := one.string(ValueInfo.NAME)) in types and types[name] not in ALL_TYPES
        }
        sparse = filter(None, (one.message(1) for one in graph.messages(Graph.SPARSE_INITIALIZER)))
        constants = {
            tensor.string(Tensor.NAME): element_type(tensor.integer(Tensor.DATA_TYPE))
            for tensor in (*graph.messages(Graph.INITIALIZER), *sparse)
        }
        return NamedGraph(
            [value.string(ValueInfo.NAME) for value in inputs],
            list(constants),
            [self.node(Message(graph.data, span), depth) for span in graph.spans(Graph.NODE)],
            [value.string(ValueInfo.NAME) for value in outputs],
            types | constants,
            containers,
        )

    def node(self, node: Message, depth: int) -> NamedNode:
        domain, op = node.string(Node.DOMAIN) or ONNX_DOMAIN, node.string(Node.OP_TYPE)
        subgraphs, attributes = [], []
        for span in node.spans(Node.ATTRIBUTE):
            if is_long_list(node, span):
                attributes.append(("list", _hash(node.data[slice(*span)])))
                continue
            attribute = Message(node.data, span)
            graphs = attribute.messages(Attribute.GRAPH) + attribute.messages(Attribute.GRAPHS)
            subgraphs += [self.graph(graph, depth + 1) for graph in graphs]
            attributes.append((f".{attribute.string(Attribute.NAME)}", "graph" if graphs else _digest(attribute)))
        return NamedNode(
            op_id(domain, op, self.since_version(domain, op, self.opsets.get(domain)), self.where),
            node.string(Node.NAME),
            node.strings(Node.INPUT),
            node.strings(Node.OUTPUT),
            subgraphs,
            tuple(sorted(attributes)),
        )


def _digest(attribute: Message) -> str:
    """What an attribute says about types. A tensor's values say nothing, and may be weights."""
    if tensor := attribute.message(Attribute.TENSOR):
        return element_type(tensor.integer(Tensor.DATA_TYPE))
    if Attribute.INT in attribute and attribute.string(Attribute.NAME).endswith(("to", "type")):
        return BY_NUMBER.get(attribute.integer(Attribute.INT)) or str(attribute.integer(Attribute.INT))
    return _hash(attribute.encoded())


def _hash(encoded: bytes) -> str:
    return hashlib.blake2b(encoded, digest_size=16).hexdigest()
