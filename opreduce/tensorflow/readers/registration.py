"""What says which TensorFlow kernels are wanted: a list of classes, or an `ops_to_register.h`."""

import json
import os
import re

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_text
from opreduce.cpp.tokens import Source
from opreduce.tensorflow.ops import Registered

_STRING = re.compile(r'"((?:[^"\\\n]|\\.){0,4096})"')


def read_kernel_classes(path: StrPath) -> dict[str, set[str]]:
    """TensorFlow's `ops_list`: `[["Op", "KernelClass"], ...]`. An op with an empty class has no kernel."""
    where, form = os.fspath(path), 'Write [["Op", "KernelClass"], ...].'
    try:
        pairs = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}:{getattr(error, 'lineno', 1)}", f"is not JSON. {form}") from None
    if not isinstance(pairs, list):
        raise InputError(where, f"is not a list. {form}")
    classes: dict[str, set[str]] = {}
    for number, pair in enumerate(pairs, start=1):
        match pair:
            case [str(op), str() | None as kernel]:
                classes.setdefault(op, set()).update([kernel] if kernel else [])
            case _:
                raise InputError(where, f"item {number} is not an op and a class. {form}")
    return classes


def read_registration_header(path: StrPath) -> Registered:
    """A header by `opreduce tf select` or by TensorFlow's tool."""
    where = os.fspath(path)
    source = Source(where, read_text(path))
    definitions = (
        re.match(r"(\w+)(?:\([^)]*\))?(.*)", one.rest) for one in source.directives if one.keyword == "define"
    )
    macros = {match[1]: match[2].strip() for match in definitions if match}

    def names(macro: str, holder: str) -> frozenset[str] | None:
        if macros.get(macro) == "true":
            return None
        start = source.code.find(holder)
        end = source.code.find("}", start)
        if macro not in macros or start < 0 or end < 0:
            raise InputError(where, f"has no {macro} in a known form. Pass a generated ops_to_register.h.")
        return frozenset(name.replace(" ", "") for name in _STRING.findall(source.code, start, end))

    return Registered(
        names("SHOULD_REGISTER_OP", "ShouldRegisterOp("),
        names("SHOULD_REGISTER_OP_KERNEL", "kNecessaryOpKernelClasses["),
        macros.get("SHOULD_REGISTER_OP_GRADIENT") == "true",
    )
