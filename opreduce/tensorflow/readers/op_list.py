"""TensorFlow's op definitions, from an OpList."""

import os
import re

from opreduce.core.errors import InputError, excerpt
from opreduce.core.file_kinds import Reader, refuse_foreign
from opreduce.core.files import StrPath
from opreduce.formats.mapped import Bytes, mapped_model
from opreduce.formats.proto_fields import Record, Schema, last, read_record
from opreduce.tensorflow.ops import Argument, Attribute, OpDef

_WHAT = "an OpList"
_ARGUMENT: Schema = {"name": (1, None), "number_attr": (5, None), "type_list_attr": (6, None)}
_OP: Schema = {
    "name": (1, None),
    "input_arg": (2, _ARGUMENT),
    "output_arg": (3, _ARGUMENT),
    "attr": (4, {"name": (1, None), "type": (2, None)}),
}
_KIND = "(?:type|int|float|bool|string|shape|func|tensor)"
_ATTRIBUTE_TYPE = re.compile(rf"{_KIND}|list\({_KIND}\)")


def read_op_list(path: StrPath) -> list[OpDef]:
    refuse_foreign(path, Reader.TF)
    with mapped_model(path) as data:
        return parse_op_list(data, os.fspath(path))


def parse_op_list(data: Bytes, where: str) -> list[OpDef]:
    ops: dict[str, OpDef] = {}
    for message in read_record(data, {"op": (1, _OP)}, where, _WHAT).get("op", ()):
        op = OpDef(
            last(message, "name"),
            tuple(map(_argument, message.get("input_arg", ()))),
            tuple(map(_argument, message.get("output_arg", ()))),
            tuple(Attribute(last(one, "name"), last(one, "type")) for one in message.get("attr", ())),
        )
        if not all([op.name, *(one.name for one in op.inputs + op.outputs), *(one.name for one in op.attributes)]):
            raise InputError(where, f"the op {excerpt(op.name)} or a part of it has no name. Is it {_WHAT}?")
        for attribute in op.attributes:
            if not _ATTRIBUTE_TYPE.fullmatch(attribute.type):
                cause = f"the op {excerpt(op.name)} has an attribute of the unknown type {excerpt(attribute.type)}"
                raise InputError(where, f"{cause}. Is it {_WHAT}?")
        if ops.setdefault(op.name, op) != op:
            raise InputError(where, f"defines the op {excerpt(op.name)} in two ways. Remove one.")
    if not ops:
        raise InputError(where, f"has no ops. Pass {_WHAT}, binary or text.")
    return list(ops.values())


def _argument(message: Record) -> Argument:
    return Argument(last(message, "name"), last(message, "number_attr"), last(message, "type_list_attr"))
