"""The inputs and outputs that a model declares. They come from its file, which spares the library a dozen API calls."""

from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.formats.flatbuffer import Flatbuffer, Table
from opreduce.formats.mapped import mapped_model
from opreduce.formats.protobuf import Message, WireError
from opreduce.ort.models import onnx_format as onnx
from opreduce.ort.models.inputs import kind_of
from opreduce.ort.models.ort_format import SLOTS
from opreduce.ort.verify.values import UNKNOWN_TYPE, Dimension, Kind, ValueType

_TYPE_DEPTH = 8  # the runtime's deepest type is an optional sequence of maps of tensors

# The field numbers of onnx.proto.
_HELD, _MAP_KEY = 1, 1
_DIM, _DIM_VALUE, _DIM_PARAM = 1, 1, 2
# The tags and slots of ort.fbs.
_ORT_KINDS = {1: Kind.TENSOR, 2: Kind.SEQUENCE, 3: Kind.MAP}
_ORT_ELEMENT, _ORT_SHAPE, _ORT_HELD, _ORT_MAP_VALUE = 0, 1, 0, 1
_ORT_DIMS, _ORT_DIM, _ORT_DIM_TAG, _ORT_DIM_VALUE, _ORT_DIM_PARAM = 0, 0, 0, 1, 2
_ORT_DIM_IS_VALUE = 1


class Signature(NamedTuple):
    inputs: dict[str, ValueType]  # without those that have a default in the model
    outputs: dict[str, ValueType]


def read_signature(path: str) -> Signature:
    kind = kind_of(path)
    if kind not in ("ort", "onnx"):
        raise InputError(path, "is no .onnx or .ort model. Name the library first, and then the models.")
    with mapped_model(path) as data:
        if kind == "ort":
            return _ort_signature(Flatbuffer(data, path, "Convert or download the model again."))
        try:
            return _onnx_signature(Message(data))
        except WireError as error:
            raise InputError(path, f"is not a valid .onnx model ({error}). Export or download it again.") from None


def _onnx_signature(model: Message) -> Signature:
    graph = model.message(onnx.Model.GRAPH)
    if graph is None:
        raise WireError("it has no graph")

    def declared(field: int) -> dict[str, ValueType]:
        values = graph.messages(field)
        return {one.string(onnx.ValueInfo.NAME): _onnx_type(one.message(onnx.ValueInfo.TYPE), 0) for one in values}

    constants = {tensor.string(onnx.Tensor.NAME) for tensor in graph.messages(onnx.Graph.INITIALIZER)}
    inputs = {name: type_ for name, type_ in declared(onnx.Graph.INPUT).items() if name not in constants}
    return Signature(inputs, declared(onnx.Graph.OUTPUT))


def _onnx_type(described: Message | None, depth: int) -> ValueType:
    if described is None or depth > _TYPE_DEPTH:
        return UNKNOWN_TYPE
    if (tensor := described.message(onnx.Type.TENSOR)) is not None:
        shape = tensor.message(onnx.Type.SHAPE)
        dimensions = None if shape is None else tuple(map(_onnx_dimension, shape.messages(_DIM)))
        return ValueType(Kind.TENSOR, tensor.integer(onnx.Type.ELEM_TYPE), dimensions)
    if (pairs := described.message(onnx.Type.MAP)) is not None:
        held = _onnx_type(pairs.message(onnx.Type.MAP_VALUE), depth + 1)
        return ValueType(Kind.MAP, pairs.integer(_MAP_KEY), inner=(held,))
    for field, kind in ((onnx.Type.SEQUENCE, Kind.SEQUENCE), (onnx.Type.OPTIONAL, Kind.OPTIONAL)):
        if (holder := described.message(field)) is not None:
            return ValueType(kind, inner=(_onnx_type(holder.message(_HELD), depth + 1),))
    return UNKNOWN_TYPE


def _onnx_dimension(dimension: Message) -> Dimension:
    size = dimension.integer(_DIM_VALUE)
    # Some exporters write -1 for a dynamic dimension.
    return size if _DIM_VALUE in dimension and 0 <= size < 1 << 63 else dimension.string(_DIM_PARAM)


def _ort_signature(buffer: Flatbuffer) -> Signature:
    if buffer.identifier != b"ORTM":
        raise buffer.damaged("it lacks the ORTM mark")
    model = buffer.root().table(SLOTS["InferenceSession"]["model"])
    graph = model and model.table(SLOTS["Model"]["graph"])
    if not graph:
        raise buffer.damaged("it has no graph")
    slots = SLOTS["Graph"]
    values = {value.string(SLOTS["ValueInfo"]["name"]): value for value in graph.tables(slots["node_args"])}
    constants = {tensor.string(SLOTS["Tensor"]["name"]) for tensor in graph.tables(slots["initializers"])}

    def declared(name: str) -> ValueType:
        return _ort_type(values[name].table(SLOTS["ValueInfo"]["type"]), 0) if name in values else UNKNOWN_TYPE

    inputs = {name: declared(name) for name in graph.strings(slots["inputs"]) if name not in constants}
    return Signature(inputs, {name: declared(name) for name in graph.strings(slots["outputs"])})


def _ort_type(info: Table | None, depth: int) -> ValueType:
    value = info and info.table(SLOTS["TypeInfo"]["value"])
    if not info or not value or depth > _TYPE_DEPTH:
        return UNKNOWN_TYPE
    kind = _ORT_KINDS.get(info.scalar(SLOTS["TypeInfo"]["value_type"], "B"))
    if kind is Kind.TENSOR:
        shape = value.table(_ORT_SHAPE)
        dimensions = tuple(map(_ort_dimension, shape.tables(_ORT_DIMS))) if shape else None
        return ValueType(kind, value.scalar(_ORT_ELEMENT, "i"), dimensions)
    if kind is Kind.SEQUENCE:
        return ValueType(kind, inner=(_ort_type(value.table(_ORT_HELD), depth + 1),))
    if kind is Kind.MAP:
        held = _ort_type(value.table(_ORT_MAP_VALUE), depth + 1)
        return ValueType(kind, value.scalar(_ORT_ELEMENT, "i"), inner=(held,))
    return UNKNOWN_TYPE


def _ort_dimension(dimension: Table) -> Dimension:
    value = dimension.table(_ORT_DIM)
    if not value:
        return ""
    size = value.scalar(_ORT_DIM_VALUE, "q")
    is_fixed = value.scalar(_ORT_DIM_TAG, "b") == _ORT_DIM_IS_VALUE and size >= 0
    return size if is_fixed else value.string(_ORT_DIM_PARAM)
