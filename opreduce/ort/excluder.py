"""Comments out table entries. Every other byte stays, and so does each line's number."""

import re
from collections.abc import Iterator

from opreduce.cpp.tokens import Source
from opreduce.errors import InputError
from opreduce.ort.scanner import Entry, scan

MARK = "[opreduce]"

_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\n]*)?\r?(?:\n|\Z)")
_CODE_RUN = re.compile(r"\S+(?: \S+)*")


def exclude(source: Source, dropped: list[Entry], kept: list[Entry]) -> str:
    """The file without the dropped entries, checked by scanning it again."""
    text, done = source.text, 0
    parts: list[str] = []
    for entry in dropped:
        for offset, insertion in _insertions(source, entry):
            parts += (text[done:offset], insertion)
            done = offset
    reduced = "".join([*parts, text[done:]])
    left = [entry.kernel for table in scan(Source(source.path, reduced)) for entry in table.entries]
    if left != [entry.kernel for entry in kept]:
        raise InputError(source.path, "cannot be reduced safely: the result reads back wrong. Please report this.")
    return reduced


def _insertions(source: Source, entry: Entry) -> Iterator[tuple[int, str]]:
    text, start, end = source.text, entry.start, entry.end
    indent = text[max(text.rfind("\n", max(start - 500, 0), start) + 1, start - 500) : start]
    if not indent.strip() and _REST_OF_LINE.match(text, end) and text.find("/*", start, end) < 0:
        yield start, f"// {MARK} "
        while (start := text.find("\n", start, end) + 1) > 0:
            yield start, "//"
    else:
        # It shares a line with other code. Comments do not nest, so each run of code gets its own.
        for run in _CODE_RUN.finditer(source.code, start, end):
            yield from ((run.start(), f"/* {MARK} "), (run.end(), " */"))
