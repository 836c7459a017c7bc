"""Generated text files: their Edit, and users' text inside them."""

import os
import re
from collections.abc import Iterable

from opreduce.core.files import StrPath
from opreduce.core.plan import Edit, OutputKind
from opreduce.core.writer import replaceable_content


def generated_file(path: StrPath, text: str, kind: OutputKind, inputs: Iterable[StrPath]) -> Edit:
    """The Edit of an output that the user named. The writer lets it replace only an empty file, or one of its kind."""
    where = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    content = text.encode(errors="surrogateescape")
    sources = tuple(os.fspath(one) for one in inputs)
    edit = Edit(where, content, label=shown_path(where), kind=kind, inputs=sources)
    return edit._replace(original=replaceable_content(edit))


def shown_path(path: str) -> str:
    """A file's name in a report, the same on any machine: from the current folder, or else without its folders."""
    is_below = os.path.abspath(path).startswith(os.path.join(os.getcwd(), ""))
    return os.path.relpath(path).replace(os.sep, "/") if is_below else os.path.basename(path)


def cpp_string(text: str | bytes) -> str:
    """A C++ string literal that holds exactly this text."""
    content = text.encode(errors="replace") if isinstance(text, str) else text
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % match[0][0], content)
    return f'"{escaped.decode()}"'
