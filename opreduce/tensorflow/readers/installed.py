"""Asks an installed TensorFlow what only its registry knows: the op definitions, and the classes of the kernels."""

import json
import os
import subprocess
from collections.abc import Mapping

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath

# With -c, a checkout in the current folder would pass for the installed package.
_START = """
import ctypes, importlib.util, itertools, json, os, sys
sys.path[:] = filter(None, sys.path)
spec = importlib.util.find_spec("tensorflow")
if spec is None:
    sys.exit("no module named tensorflow")
"""
_END = """
sys.stdout.buffer.write(content)
sys.stdout.flush()
os._exit(0)
"""
# The libraries register the ops as they load, in a tenth of the time that importing the package takes.
# The import is for layouts without those libraries.
_OP_LIST = """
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
"""
# The registry names the class only of a node's kernel, so a node is made up for each kernel of the wanted types.
_KERNEL_CLASSES = """
sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)  # skips the slow import of the whole API
from tensorflow.python.client import pywrap_tf_session as session
from tensorflow.python.util._pywrap_kernel_registry import TryFindKernelClass
from tensorflow.core.framework import kernel_def_pb2, node_def_pb2, op_def_pb2, types_pb2

def number(dtype):
    return int(dtype) if dtype.isdigit() else dict(types_pb2.DataType.items()).get(dtype, 0)

def classes_of(op, dtypes):
    wanted = {number(one) % 100 for one in dtypes} | {attr.default_value.type for attr in op.attr}
    for kernel in kernel_def_pb2.KernelList.FromString(
        session.TF_GetBuffer(session.TF_GetRegisteredKernelsForOp(op.name))
    ).kernel:
        device = "CPU" if kernel.device_type == "DEFAULT" else kernel.device_type
        node = node_def_pb2.NodeDef(op=op.name, device=f"/device:{device}:0")
        node.attr["_kernel"].s = kernel.label.encode()
        names, choices = [], []
        for constraint in kernel.constraint:
            allowed = constraint.allowed_values.list
            names.append(constraint.name)
            choices.append(
                [("type", one) for one in allowed.type if one in wanted or not dtypes]
                + [(field, one) for field in "sib" for one in getattr(allowed, field)]
            )
        for values in itertools.product(*choices) if device in ("CPU", "GPU") else ():
            for name, (field, value) in zip(names, values):
                setattr(node.attr[name], field, value)
            yield TryFindKernelClass(node.SerializeToString()).decode()

asked = json.load(sys.stdin)
ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
content = json.dumps({op.name: list(classes_of(op, asked[op.name])) for op in ops if op.name in asked}).encode()
"""


def installed_op_list(python: StrPath) -> bytes:
    """A binary OpList."""
    return _ask(python, _OP_LIST, b"", "op list")


def installed_kernel_classes(python: StrPath, dtypes: Mapping[str, set[str]]) -> dict[str, set[str]]:
    """For each op that it knows, the kernels for the given types. No type stands for every type."""
    question = json.dumps({op: sorted(some) for op, some in dtypes.items()}).encode()
    try:
        answer = json.loads(_ask(python, _KERNEL_CLASSES, question, "kernel classes").splitlines()[-1])
        return {op: set(filter(None, classes)) for op, classes in answer.items()}
    except (ValueError, AttributeError):
        raise InputError(os.fspath(python), "gave no kernel classes. Name a Python that has TensorFlow.") from None


def _ask(python: StrPath, program: str, question: bytes, what: str) -> bytes:
    where = os.fspath(python)
    try:
        result = subprocess.run([where, "-c", _START + program + _END], capture_output=True, input=question)
    except OSError as error:
        raise InputError(where, f"cannot be run ({error.strerror}). Name a Python that has TensorFlow.") from None
    if result.returncode or not result.stdout:
        cause = ["no output", *result.stderr.decode(errors="replace").strip().splitlines()][-1]
        raise InputError(where, f"gave no {what} ({cause[:200]}). Name a Python that has TensorFlow.")
    return result.stdout
