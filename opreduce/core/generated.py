"""Generated text files: their Edit, and users' text inside them."""

import os
import re
from collections.abc import Iterable

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_bytes
from opreduce.core.plan import Edit


def generated_file(path: StrPath, text: str, inputs: Iterable[StrPath] = ()) -> Edit:
    """A mistyped output name must not cost a model: an input or a binary file is never replaced."""
    where = os.fspath(path)
    original = b""
    if os.path.isfile(where):
        if any(os.path.exists(one) and os.path.samefile(one, where) for one in inputs):
            raise InputError(where, "is an input, and would be overwritten. Name another output.")
        original = read_bytes(where)
        if b"\0" in original:
            raise InputError(where, "is a binary file, and would be overwritten. Name another output.")
    label = (
        os.path.relpath(where) if os.path.abspath(where).startswith(os.getcwd() + os.sep) else os.path.basename(where)
    )
    return Edit(where, text.encode(), original, label.replace(os.sep, "/"))


def cpp_string(text: str) -> str:
    """A C++ string literal that holds exactly this text."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
