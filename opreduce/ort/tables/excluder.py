"""Comments out table entries. Every other byte stays, and so does each line's number."""

import re

from opreduce.core.errors import InputError
from opreduce.cpp.tokens import Source
from opreduce.ort.tables.scanner import Entry, scan

MARK = "[opreduce]"

_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\n]*)?\r?(?:\n|\Z)")


def exclude(source: Source, dropped: list[Entry], kept: list[Entry]) -> str:
    """The file without the dropped entries, checked by scanning it again."""
    text, done = source.text, 0
    parts: list[str] = []
    for entry in dropped:
        parts += (text[done : entry.start], _commented(source, entry.start, entry.end))
        done = entry.end
    reduced = "".join([*parts, text[done:]])
    left = [entry.kernel for table in scan(Source(source.path, reduced)) for entry in table.entries]
    if left != [entry.kernel for entry in kept]:
        raise InputError(source.path, "cannot be reduced safely: the result reads back wrong. Please report this.")
    return reduced


def _commented(source: Source, start: int, end: int) -> str:
    text = source.text[start:end]
    # What precedes it on the line stays, so a line comment is safe whenever nothing follows.
    if "/*" not in text and _REST_OF_LINE.match(source.text, end):
        return f"// {MARK} " + text.replace("\n", "\n//")
    # Comments do not nest, so each run of code gets its own.
    parts: list[str] = []
    done = 0
    for run in re.finditer(r"\S+(?: \S+)*", source.code[start:end]):
        parts += (text[done : run.start()], f"/* {MARK} {run[0]} */")
        done = run.end()
    return "".join(parts)
