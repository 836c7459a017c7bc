"""Copies of an .onnx model for the package to load: small whatever the weights, and free of ops that it lacks."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.core.needs import ONNX_DOMAIN
from opreduce.formats.protobuf import Message, field, repeated
from opreduce.ort.models.onnx_format import (
    Attribute,
    Function,
    Graph,
    Model,
    Node,
    Tensor,
    Type,
    ValueInfo,
    is_long_list,
)

STAND_IN = "opreduce stand-in"  # starts the name of each node and value that is not the user's

_WEIGHT_BYTES = 4096  # below this a tensor may be a shape, which inference reads from the model itself
_EXTERNAL = 1


class Copy(NamedTuple):
    encoded: bytes
    folder: str  # what the locations of its tensors are relative to


def light_copy(
    model: Message, path: str, root: str, foreign: frozenset[tuple[str, str]], output_type: Callable[[str], int]
) -> Copy:
    """The model with its weights left where they are, on disk, and the foreign ops cut out.

    A foreign node's outputs become inputs of the model, with the declared type or else `output_type(name)`.
    """
    copier = _Copier(path, root, foreign, output_type)
    functions = [
        function.without(Function.NODE) + repeated(Function.NODE, map(copier.node, function.messages(Function.NODE)))
        for function in model.messages(Model.FUNCTION)
    ]
    graph = b"".join(copier.graph(graph, is_main=True) for graph in model.messages(Model.GRAPH)) + repeated(
        Graph.INPUT, copier.new_inputs
    )
    rest = model.without(Model.GRAPH, Model.FUNCTION, Model.METADATA)  # metadata can hold session options
    return Copy(rest + field(Model.GRAPH, graph) + repeated(Model.FUNCTION, functions), root)


def data_files(model: Message, path: str) -> list[str]:
    """The files that hold the model's external weights, as it names them."""
    root = os.path.splitdrive(os.path.realpath(path))[0] + os.sep
    copier = _Copier(path, root, frozenset(), lambda name: 0)
    for graph in model.messages(Model.GRAPH):
        copier.graph(graph, is_main=True)
    for node in (node for function in model.messages(Model.FUNCTION) for node in function.messages(Function.NODE)):
        copier.node(node)
    return sorted(copier.locations)


def with_outputs(model: Copy, names: Iterable[str]) -> Copy:
    """The model with these values as further outputs. Protobuf merges a second graph field into the first."""
    outputs = repeated(Graph.OUTPUT, (field(ValueInfo.NAME, name) for name in names))
    return model._replace(encoded=model.encoded + field(Model.GRAPH, outputs))


def without_weights(model: Message) -> bytes:
    """The model with each weight turned into an input of the same type and shape."""
    graphs = []
    for graph in model.messages(Model.GRAPH):
        inputs = {value.string(ValueInfo.NAME) for value in graph.messages(Graph.INPUT)}
        parts = [graph.without(Graph.INITIALIZER)]
        for tensor in graph.messages(Graph.INITIALIZER):
            name = tensor.string(Tensor.NAME)
            if len(tensor) < _WEIGHT_BYTES and not _is_external_weight(tensor):
                parts.append(field(Graph.INITIALIZER, tensor.encoded()))
            elif name not in inputs:
                described = _tensor_type(tensor.integer(Tensor.DATA_TYPE), tensor.integers(Tensor.DIMS))
                parts.append(field(Graph.INPUT, _value(name, described)))
        graphs.append(b"".join(parts))
    return model.without(Model.GRAPH) + repeated(Model.GRAPH, graphs)


class _Copier:
    def __init__(
        self, path: str, root: str, foreign: frozenset[tuple[str, str]], output_type: Callable[[str], int]
    ) -> None:
        self._path = path
        self._root = root
        self._own_location = os.path.relpath(os.path.realpath(path), root)
        self._foreign = foreign
        self._output_type = output_type
        self._names = 0
        self.new_inputs: list[bytes] = []
        self.locations: set[str] = set()

    def graph(self, graph: Message, *, is_main: bool = False) -> bytes:
        values = graph.messages(Graph.OUTPUT) + graph.messages(Graph.VALUE_INFO) if self._foreign else []
        declared = {value.string(ValueInfo.NAME): value.message(ValueInfo.TYPE) for value in values}
        nodes = []
        for span in graph.spans(Graph.NODE):
            node = Message(graph.data, span)
            if self._foreign and (node.string(Node.DOMAIN) or ONNX_DOMAIN, node.string(Node.OP_TYPE)) in self._foreign:
                nodes += self._stand_ins(node, declared)
            else:
                nodes.append(self.node(node))
        copy_tensor = self._tensor if is_main else self._tensor_in_node
        tensors = repeated(Graph.INITIALIZER, map(copy_tensor, graph.messages(Graph.INITIALIZER)))
        return graph.without(Graph.NODE, Graph.INITIALIZER) + repeated(Graph.NODE, nodes) + tensors

    def node(self, node: Message) -> bytes:
        if Node.ATTRIBUTE not in node:
            return node.encoded()
        attributes = (
            node.data[slice(*span)] if is_long_list(node, span) else self._attribute(Message(node.data, span))
            for span in node.spans(Node.ATTRIBUTE)
        )
        return node.without(Node.ATTRIBUTE) + repeated(Node.ATTRIBUTE, attributes)

    def _attribute(self, attribute: Message) -> bytes:
        if Attribute.TENSOR not in attribute and Attribute.GRAPH not in attribute:
            return attribute.encoded()
        return (
            attribute.without(Attribute.TENSOR, Attribute.GRAPH)
            + repeated(Attribute.TENSOR, map(self._tensor_in_node, attribute.messages(Attribute.TENSOR)))
            + repeated(Attribute.GRAPH, map(self.graph, attribute.messages(Attribute.GRAPH)))
        )

    def _tensor_in_node(self, tensor: Message) -> bytes:
        """ONNX's checker sees these. It refuses data in a file that is hard-linked, or outside the copy's folder."""
        if tensor.integer(Tensor.DATA_LOCATION) != _EXTERNAL:
            return tensor.encoded()
        entries = _external_entries(tensor)
        location = self._data_file(entries)
        if location.split(os.sep)[0] != os.pardir:
            return self._tensor(tensor)
        start, length = _number(entries, "offset"), _number(entries, "length")
        with open(os.path.join(self._root, location), "rb") as file:
            file.seek(start)
            content = file.read(length or -1)
        return tensor.without(Tensor.EXTERNAL_DATA, Tensor.DATA_LOCATION) + field(Tensor.RAW_DATA, content)

    def _tensor(self, tensor: Message) -> bytes:
        if tensor.integer(Tensor.DATA_LOCATION) == _EXTERNAL:
            entries = _external_entries(tensor)
            entries["location"] = self._data_file(entries)
            return tensor.without(Tensor.EXTERNAL_DATA) + _encoded_entries(entries)
        # Packed floats are laid out like raw data.
        spans = tensor.spans(Tensor.RAW_DATA) or tensor.spans(Tensor.FLOAT_DATA)
        if len(spans) != 1 or spans[0][1] - spans[0][0] < _WEIGHT_BYTES:
            return tensor.encoded()
        start, end = spans[0]
        entries = {"location": self._own_location, "offset": str(start), "length": str(end - start)}
        rest = tensor.without(Tensor.RAW_DATA, Tensor.FLOAT_DATA, Tensor.EXTERNAL_DATA, Tensor.DATA_LOCATION)
        return rest + field(Tensor.DATA_LOCATION, _EXTERNAL) + _encoded_entries(entries)

    def _data_file(self, entries: dict[str, str]) -> str:
        location = entries.get("location", "")
        self.locations.add(location)
        about = f"keeps weights in {excerpt(location)}"
        if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == os.pardir or "\0" in location:
            raise InputError(self._path, f"{about}, outside its folder, which the runtime refuses. Save it again.")
        folders = os.path.dirname(self._path), os.path.dirname(os.path.realpath(self._path))
        file = next(filter(os.path.isfile, (os.path.join(folder, location) for folder in folders)), None)
        if file is None:
            raise InputError(self._path, f"{about}, which is missing. Put that file beside the model.")
        if os.path.getsize(file) < _number(entries, "offset") + _number(entries, "length"):
            raise InputError(self._path, f"{about}, which is cut off or a Git LFS pointer. Fetch that file again.")
        return os.path.relpath(os.path.realpath(file), self._root)

    def _stand_ins(self, node: Message, declared: dict[str, Message | None]) -> list[bytes]:
        """Nodes that read what the foreign node read, so that no fusion takes it away; then its outputs."""
        nodes = [self._stand_in("Size", name, self._new_name()) for name in filter(None, node.strings(Node.INPUT))]
        for name in filter(None, node.strings(Node.OUTPUT)):
            source, described = self._new_name(), declared.get(name)
            encoded = described.encoded() if described and len(described) else _tensor_type(self._output_type(name))
            self.new_inputs.append(_value(source, encoded))
            nodes.append(self._stand_in("Identity", source, name))
        return nodes

    def _stand_in(self, op: str, source: str, result: str) -> bytes:
        ends = field(Node.INPUT, source) + field(Node.OUTPUT, result)
        return ends + field(Node.NAME, self._new_name()) + field(Node.OP_TYPE, op)

    def _new_name(self) -> str:
        self._names += 1
        return f"{STAND_IN} {self._names}"


def _external_entries(tensor: Message) -> dict[str, str]:
    return {entry.string(1): entry.string(2) for entry in tensor.messages(Tensor.EXTERNAL_DATA)}


def _encoded_entries(entries: dict[str, str]) -> bytes:
    return repeated(Tensor.EXTERNAL_DATA, (field(1, key) + field(2, value) for key, value in entries.items()))


def _number(entries: dict[str, str], key: str) -> int:
    text = entries.get(key, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else 0


def _is_external_weight(tensor: Message) -> bool:
    if tensor.integer(Tensor.DATA_LOCATION) != _EXTERNAL:
        return False
    return not 0 < _number(_external_entries(tensor), "length") < _WEIGHT_BYTES


def _tensor_type(number: int, dims: Iterable[int] | None = None) -> bytes:
    shape = b"" if dims is None else field(Type.SHAPE, repeated(1, (field(1, dim) for dim in dims)))
    return field(Type.TENSOR, field(Type.ELEM_TYPE, number) + shape)


def _value(name: str, described: bytes) -> bytes:
    return field(ValueInfo.NAME, name) + field(ValueInfo.TYPE, described)
