"""The .ort file format. Its schema has only ever grown, so one set of slots reads every version."""

from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.formats.flatbuffer import Flatbuffer, Table
from opreduce.formats.mapped import Bytes
from opreduce.ort.models.facts import Container, ValueType
from opreduce.ort.models.model_graph import OTHER_TYPE, NamedGraph, NamedNode, OpId, check_nesting, element_type, op_id
from opreduce.ort.onnx_types import ALL_TYPES

SLOTS = {
    "InferenceSession": {"ort_version": 0, "model": 1},
    "Model": {"opset_import": 1, "graph": 7},
    "OperatorSetId": {"domain": 0, "version": 1},
    "Graph": {"node_args": 1, "nodes": 2, "inputs": 5, "outputs": 6, "initializers": 0, "runtime_optimizations": 8},
    "Tensor": {"name": 0, "raw_data": 4},
    "ValueInfo": {"name": 0, "type": 2},
    "TypeInfo": {"value_type": 1, "value": 2},
    "TensorTypeAndShape": {"elem_type": 0},
    "SequenceType": {"elem_type": 0},
    "MapType": {"key_type": 0, "value_type": 1},
    "Node": {
        "name": 0,
        "domain": 2,
        "since_version": 3,
        "index": 4,
        "op_type": 5,
        "inputs": 8,
        "outputs": 9,
        "attributes": 10,
    },
    "Attribute": {"g": 7, "graphs": 12},
    "RuntimeOptimizations": {"records": 0},
    "RuntimeOptimizationRecordContainerEntry": {"optimizer_name": 0, "runtime_optimization_records": 1},
    "RuntimeOptimizationRecord": {"nodes_to_optimize_indices": 1, "produced_nodes": 2, "produced_op_ids": 3},
    "NodesToOptimizeIndices": {"node_indices": 0},
}
NEWEST_VERSION = 6

_GRAPH, _NODE, _RECORD = SLOTS["Graph"], SLOTS["Node"], SLOTS["RuntimeOptimizationRecord"]
_TENSOR_TYPE, _SEQUENCE_TYPE = 1, 2  # tags in the union TypeInfoValue
_FIX = "Convert or download the model again."


class SavedOptimization(NamedTuple):
    """A rewrite that the runtime replays at load."""

    optimizer: str
    nodes: list[NamedNode]
    produced: list[OpId] | None  # None: before version 5, the file has only hashes of kernels
    types: dict[str, str]  # of the values of its graph


class OrtModel(NamedTuple):
    version: str
    opsets: dict[str, int]
    graph: NamedGraph
    saved: list[SavedOptimization]


def _open(data: Bytes, where: str) -> tuple[Table, Table, Table]:
    """The session, its model and the main graph."""
    buffer = Flatbuffer(data, where, _FIX)
    if buffer.identifier != b"ORTM":
        raise InputError(where, f"is not an .ort model (it lacks the ORTM mark). {_FIX}")
    session = buffer.root()
    model = session.table(SLOTS["InferenceSession"]["model"])
    graph = model and model.table(SLOTS["Model"]["graph"])
    if not model or not graph:
        raise buffer.damaged("it has no graph")
    return session, model, graph


def value_types(data: Bytes, where: str, nested: bool) -> list[dict[str, str]]:
    """The types in each scope. A model that is known to have no subgraphs spares the reading of its nodes."""
    if nested:
        return [graph.types for graph in parse_ort(data, where).graph.walk()]
    return [_types(_open(data, where)[2])]


def parse_ort(data: Bytes, where: str) -> OrtModel:
    session, model, graph = _open(data, where)
    opsets = {
        entry.string(SLOTS["OperatorSetId"]["domain"]): entry.scalar(SLOTS["OperatorSetId"]["version"], "q")
        for entry in model.tables(SLOTS["Model"]["opset_import"])
    }
    saved: list[SavedOptimization] = []
    version = session.string(SLOTS["InferenceSession"]["ort_version"])
    return OrtModel(version, opsets, _graph(graph, where, saved, 0), saved)


def _graph(table: Table, where: str, saved: list[SavedOptimization], depth: int) -> NamedGraph:
    check_nesting(depth, where)
    constants = []
    for tensor in table.tables(_GRAPH["initializers"]):
        constants.append(tensor.string(SLOTS["Tensor"]["name"]))
        if len(constants) == 1:
            # Buffers are built from the end, so the first weights are the first to go when a file is cut off.
            tensor.span(SLOTS["Tensor"]["raw_data"])
    types = _types(table)
    nodes, by_index = [], {}
    for node in table.tables(_GRAPH["nodes"]):
        subgraphs = [
            _graph(subgraph, where, saved, depth + 1)
            for attribute in node.tables(_NODE["attributes"])
            for subgraph in (attribute.table(SLOTS["Attribute"]["g"]), *attribute.tables(SLOTS["Attribute"]["graphs"]))
            if subgraph
        ]
        since = node.scalar(_NODE["since_version"], "i")
        op = op_id(node.string(_NODE["domain"]), node.string(_NODE["op_type"]), since, where)
        inputs, outputs = node.strings(_NODE["inputs"]), node.strings(_NODE["outputs"])
        nodes.append(NamedNode(op, node.string(_NODE["name"]), inputs, outputs, subgraphs))
        by_index[node.scalar(_NODE["index"], "I")] = nodes[-1]
    if optimizations := table.table(_GRAPH["runtime_optimizations"]):
        saved += _saved_optimizations(optimizations, by_index, types, where)
    inputs, outputs = table.strings(_GRAPH["inputs"]), table.strings(_GRAPH["outputs"])
    containers = _containers(table, types, where) if OTHER_TYPE in types.values() else {}
    return NamedGraph(inputs, constants, nodes, outputs, types, containers)


def _types(graph: Table) -> dict[str, str]:
    return {
        value.string(SLOTS["ValueInfo"]["name"]): dtype
        for value in graph.tables(_GRAPH["node_args"])
        if (dtype := _type(value.table(SLOTS["ValueInfo"]["type"])))
    }


def _type(info: Table | None) -> str | None:
    value = info and info.table(SLOTS["TypeInfo"]["value"])
    if not info or not value:
        return None
    if info.scalar(SLOTS["TypeInfo"]["value_type"], "B") != _TENSOR_TYPE:
        return OTHER_TYPE
    number = value.scalar(SLOTS["TensorTypeAndShape"]["elem_type"], "i")
    return element_type(number) if number else None


def _containers(graph: Table, types: dict[str, str], where: str) -> dict[str, ValueType]:
    return {
        name: _held_by(value.table(SLOTS["ValueInfo"]["type"]), where, 0)
        for value in graph.tables(_GRAPH["node_args"])
        if types.get(name := value.string(SLOTS["ValueInfo"]["name"])) == OTHER_TYPE
    }


def _held_by(info: Table | None, where: str, depth: int) -> ValueType:
    check_nesting(depth, where)
    value = info and info.table(SLOTS["TypeInfo"]["value"])
    if not info or not value:
        return ValueType(frozenset())
    tag = info.scalar(SLOTS["TypeInfo"]["value_type"], "B")
    if tag == _TENSOR_TYPE:
        return ValueType(ALL_TYPES & {_type(info)})
    if tag == _SEQUENCE_TYPE:
        held = _held_by(value.table(SLOTS["SequenceType"]["elem_type"]), where, depth + 1)
        return held._replace(containers=frozenset({Container.SEQUENCE}))
    key = element_type(value.scalar(SLOTS["MapType"]["key_type"], "i"))
    held = _held_by(value.table(SLOTS["MapType"]["value_type"]), where, depth + 1)
    return held._replace(elements=held.elements | (ALL_TYPES & {key}))


def _saved_optimizations(
    table: Table, by_index: dict[int, NamedNode], types: dict[str, str], where: str
) -> Iterator[SavedOptimization]:
    slots = SLOTS["RuntimeOptimizationRecordContainerEntry"]
    for entry in table.tables(SLOTS["RuntimeOptimizations"]["records"]):
        for record in entry.tables(slots["runtime_optimization_records"]):
            chosen = record.table(_RECORD["nodes_to_optimize_indices"])
            indices = chosen.scalars(SLOTS["NodesToOptimizeIndices"]["node_indices"], "I") if chosen else ()
            produced = [_produced_op(text, where) for text in record.strings(_RECORD["produced_op_ids"])]
            yield SavedOptimization(
                entry.string(slots["optimizer_name"]),
                [by_index[index] for index in indices if index in by_index],
                None if record.tables(_RECORD["produced_nodes"]) else produced,
                types,
            )


def _produced_op(text: str, where: str) -> OpId:
    parts = text.split(":")
    if len(parts) != 3 or not (parts[2].isascii() and parts[2].isdigit() and len(parts[2]) < 10):
        raise InputError(where, f"is damaged ({excerpt(text)} is not 'domain:op:version'). {_FIX}")
    return op_id(parts[0], parts[1], int(parts[2]), where)
