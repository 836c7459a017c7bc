"""What the runtime calls each op: read from a checkout, or else from the table that tools/make_litert_names.py made."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_source, read_text

TABLE = os.path.join(os.path.dirname(__file__), "names.tsv")
MICRO_KERNELS = "tensorflow/lite/micro/kernels"
MICRO_RESOLVER = "tensorflow/lite/micro/micro_mutable_op_resolver.h"

# Where the schema lies in tflite-micro, TensorFlow and LiteRT. Some of these files only include another.
_SCHEMAS = (
    "tensorflow/lite/schema/schema_generated.h",
    "tensorflow/lite/micro/schema/schema_generated.h",
    "tensorflow/compiler/mlir/lite/schema/schema_generated.h",
    "tflite/converter/schema/schema_generated.h",
    "tflite/schema/schema_generated.h",
)
_BUILTIN_CODE = re.compile(r"BuiltinOperator_(\w+) = ([0-9]+)")
_METHOD = re.compile(r"TfLiteStatus (Add\w+)\(([^{;]*)\{(.*?)\n  \}", re.DOTALL)
_ADDED = re.compile(r'AddBuiltin\(\s*BuiltinOperator_(\w+)|AddCustom\(\s*(?:"([^"]+)"|(?:tflite::)?(\w+)\(\))')
_NAMES_FROM_FUNCTIONS = {"GetString_ETHOSU": "ethos-u"}
_TYPED_KERNEL = re.compile(r"Register_(\w+?)_((?:INT[0-9]+_)?INT[0-9]+)\(\)")


class Op(NamedTuple):
    name: str
    is_custom: bool = False


class MicroOp(NamedTuple):
    method: str  # of MicroMutableOpResolver
    variants: tuple[str, ...] = ()  # such as INT8, for Register_CONV_2D_INT8
    header: str = ""  # declares the variants


class Names(NamedTuple):
    source: str  # for messages
    builtins: Mapping[int, str]
    micro: Mapping[Op, MicroOp]
    include_folder: str = "tensorflow/lite"


def shipped_names() -> Names:
    builtins, micro = {}, {}
    for row in read_text(TABLE).splitlines()[1:]:
        code, name, method, variants, header = (*row.split("\t"), "", "", "")[:5]
        if code != "custom":
            builtins[int(code)] = name
        if method:
            micro[Op(name, code == "custom")] = MicroOp(method, tuple(variants.split()), header)
    return Names("the release that opreduce knows", builtins, micro)


def checkout_names(root: StrPath) -> Names:
    """From a checkout of tflite-micro, LiteRT or TensorFlow. The last two have no Micro resolver of their own."""
    root = os.fspath(root)
    schemas = filter(os.path.isfile, (os.path.join(root, path) for path in _SCHEMAS))
    codes = next(filter(None, (_BUILTIN_CODE.findall(read_source(path)) for path in schemas)), None)
    if codes is None:
        raise InputError(root, f"has no {_SCHEMAS[0]}. Name the top folder of tflite-micro, LiteRT or TensorFlow.")
    has_micro = os.path.isfile(os.path.join(root, MICRO_RESOLVER))
    return Names(
        root,
        {int(code): name for name, code in codes},
        dict(_micro_ops(root)) if has_micro else shipped_names().micro,
        "tflite" if os.path.isdir(os.path.join(root, "tflite", "kernels")) else "tensorflow/lite",
    )


def _micro_ops(root: str) -> Iterator[tuple[Op, MicroOp]]:
    variants: dict[str, set[str]] = {}
    headers: dict[str, str] = {}
    for path in sorted(glob.glob(os.path.join(glob.escape(root), MICRO_KERNELS, "*.h"))):
        for name, variant in _TYPED_KERNEL.findall(read_source(path)):
            variants.setdefault(name, set()).add(variant)
            headers.setdefault(name, os.path.basename(path))
    for method, parameters, body in _METHOD.findall(read_source(os.path.join(root, MICRO_RESOLVER))):
        if not (added := _ADDED.search(body)):
            continue
        builtin, custom, function = added.groups()
        op = Op(builtin) if builtin else Op(custom or _NAMES_FROM_FUNCTIONS.get(function, function), is_custom=True)
        if builtin in variants and "Registration" in parameters:
            yield op, MicroOp(method, tuple(sorted(variants[builtin])), headers[builtin])
        else:
            yield op, MicroOp(method)
