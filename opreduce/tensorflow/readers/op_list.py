"""TensorFlow's op definitions, from an OpList file or from an installed TensorFlow."""

import os
import re
import subprocess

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

# Runs in the Python that has TensorFlow. Its libraries register the ops as they load, in a tenth of the time that
# importing the package takes; the import is for layouts without those libraries.
_PRINT_OP_LIST = """
import ctypes, importlib.util, os, sys
spec = importlib.util.find_spec("tensorflow")
if spec is None:
    sys.exit("no module named tensorflow")
folder = spec.submodule_search_locations[0]
try:
    library, *_ = [ctypes.CDLL(os.path.join(folder, name), os.RTLD_LAZY) for name in (
        "libtensorflow_cc.so.2",
        "python/lib_pywrap_tensorflow_common.so",
        "lite/experimental/microfrontend/python/ops/_audio_microfrontend_op.so",
    )]
    library.TF_GetAllOpList.restype = ctypes.POINTER(ctypes.c_size_t * 2)
    content = ctypes.string_at(*library.TF_GetAllOpList().contents)
except (OSError, AttributeError):
    from tensorflow.python.client import pywrap_tf_session as session
    content = session.TF_GetBuffer(session.TF_GetAllOpList())
sys.stdout.buffer.write(content)
sys.stdout.flush()
os._exit(0)
"""


def read_op_list(path: StrPath) -> list[OpDef]:
    refuse_foreign(path, Reader.TF)
    with mapped_model(path) as data:
        return _op_defs(data, os.fspath(path))


def installed_op_list(python: StrPath) -> list[OpDef]:
    """Starts that Python, and loads its TensorFlow."""
    where = os.fspath(python)
    # With -c, a checkout in the current folder would pass for the installed package.
    program = "import sys\nsys.path[:] = filter(None, sys.path)" + _PRINT_OP_LIST
    try:
        result = subprocess.run([where, "-c", program], capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise InputError(where, f"cannot be run ({error.strerror}). Name a Python that has TensorFlow.") from None
    if result.returncode or not result.stdout:
        cause = ["no output", *result.stderr.decode(errors="replace").strip().splitlines()][-1]
        raise InputError(
            where, f"gave no op list ({cause[:200]}). Name a Python that has TensorFlow, or an OpList file."
        )
    return _op_defs(result.stdout, where)


def _op_defs(data: Bytes, where: str) -> list[OpDef]:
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
