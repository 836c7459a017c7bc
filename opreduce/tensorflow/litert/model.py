"""The ops of a .tflite model, in all of its subgraphs. Weights are never read."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath
from opreduce.core.needs import Origin
from opreduce.formats.flatbuffer import Flatbuffer, Table
from opreduce.formats.mapped import mapped_model
from opreduce.tensorflow.litert.names import Names, Op

# Slots and numbers of schema.fbs.
_OPERATOR_CODES, _SUBGRAPHS, _BUFFERS = 1, 2, 4
_OLD_CODE, _CUSTOM_NAME, _VERSION, _CODE = 0, 1, 2, 3
_TENSORS, _OPERATORS = 0, 3
_CODE_INDEX, _INPUTS, _OUTPUTS = 0, 1, 2
_TYPE = 1
_DATA, _OFFSET, _SIZE = 0, 1, 2
_INDEX_TYPES = (2, 4)  # int32 and int64, of shapes and biases
_NARROW_TYPES = {7: "INT16", 9: "INT8", 17: "INT4"}

_IDENTIFIER = b"TFL3"


class Types(NamedTuple):
    """What decides whether a type-specific kernel can run a node. Types that no such kernel takes are "other"."""

    first: str
    second: str | None  # the weights or the second operand
    outputs: frozenset[str]


class Use(NamedTuple):
    op: Op
    version: int
    origin: Origin
    types: Types | None  # None: the model lists the op, and no node runs it


def is_tflite(path: StrPath) -> bool:
    """Whether the file is one, or is named as one."""
    if os.fspath(path).lower().endswith((".tflite", ".lite")):
        return True
    if not os.path.isfile(path):
        return False
    with mapped_model(path) as data:
        return data[4:8] == _IDENTIFIER


def read_uses(path: StrPath, names: Names) -> list[Use]:
    """The first use of each op with each version and set of types."""
    where = os.fspath(path)
    with mapped_model(where) as data:
        buffer = Flatbuffer(data, where, "Convert or copy it again.")
        if buffer.identifier != _IDENTIFIER:
            raise InputError(where, "is not a .tflite model (it lacks the TFL3 mark). Name only converted models.")
        model = buffer.root()
        if not len(model.tables(_SUBGRAPHS)):
            raise buffer.damaged("it has no subgraph")
        _check_weights_are_there(buffer, model)
        codes = [(_op(code, names, where), code.scalar(_VERSION, "i", 1)) for code in model.tables(_OPERATOR_CODES)]
        uses: dict[tuple[int, Types], Use] = {}
        for place, index, types in _nodes(model):
            if index >= len(codes):
                raise buffer.damaged("a node refers to an op that is not there")
            uses.setdefault((index, types), Use(*codes[index], Origin(where, detail=place), types))
    run = {index for index, _ in uses}
    origin = Origin(where, detail="listed, and not run")
    return [*uses.values(), *(Use(*code, origin, None) for index, code in enumerate(codes) if index not in run)]


def by_op(uses: Iterable[Use]) -> dict[Op, list[Use]]:
    grouped: dict[Op, list[Use]] = {}
    for use in uses:
        grouped.setdefault(use.op, []).append(use)
    return dict(sorted(grouped.items()))


def _check_weights_are_there(buffer: Flatbuffer, model: Table) -> None:
    for weights in model.tables(_BUFFERS):
        weights.span(_DATA)
        # A model of over 2 GiB keeps its weights after the flatbuffer.
        if weights.scalar(_OFFSET, "Q") + weights.scalar(_SIZE, "Q") > len(buffer.data):
            raise buffer.damaged("its weights run past its end")


def _op(code: Table, names: Names, where: str) -> Op:
    number = max(code.scalar(_OLD_CODE, "b"), code.scalar(_CODE, "i"))
    if number not in names.builtins:
        cause = f"has the builtin op number {number}, which is not in {names.source}."
        raise InputError(where, f"{cause} Name a newer checkout with --tflite_root.")
    name = names.builtins[number]
    return Op(code.string(_CUSTOM_NAME), is_custom=True) if name == "CUSTOM" else Op(name)


def _nodes(model: Table) -> Iterator[tuple[str, int, Types]]:
    """Each node's place, its op as an index, and its types."""
    for subgraph_number, subgraph in enumerate(model.tables(_SUBGRAPHS)):
        types = [tensor.scalar(_TYPE, "b") for tensor in subgraph.tables(_TENSORS)]
        for number, node in enumerate(subgraph.tables(_OPERATORS)):
            inputs = [one for one in _types_at(node, _INPUTS, types) if one not in _INDEX_TYPES]
            first, second, *_ = *map(_type_name, inputs), None, None
            outputs = frozenset(map(_type_name, _types_at(node, _OUTPUTS, types)))
            place = f"subgraph {subgraph_number}, node {number}"
            yield place, node.scalar(_CODE_INDEX, "I"), Types(first or "other", second, outputs)


def _types_at(node: Table, slot: int, types: list[int]) -> list[int]:
    """An index of -1 stands for an input that is left out."""
    return [types[index] for index in node.scalars(slot, "i") if 0 <= index < len(types)]


def _type_name(number: int) -> str:
    return _NARROW_TYPES.get(number, "other")
