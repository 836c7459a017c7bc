"""Comments out table entries. No byte is taken away, and each line keeps its number."""

import re
import string

from opreduce.core.errors import InputError
from opreduce.cpp.tokens import Source
from opreduce.ort.tables.scanner import Entry, Table, scan

MARK = "[opreduce]"

_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\n]*)?\r?(?:\n|\Z)")
_ARRAY = re.compile(r"(\w+)(\s+(?:const\s+)?\w+\s*)\[\s*\]")
_IN_QUALIFIED_NAME = string.ascii_letters + string.digits + "_:"


def exclude(source: Source, dropped: list[Entry], kept: list[Entry]) -> str:
    """The file without the dropped entries, checked by scanning it again."""
    text, done = source.text, 0
    parts: list[str] = []
    for entry in dropped:
        parts += (text[done : entry.start], _commented(source, entry.start, entry.end))
        done = entry.end
    reduced = "".join([*parts, text[done:]])
    tables = scan(Source(source.path, reduced))
    if [entry.kernel for table in tables for entry in table.entries] != [entry.kernel for entry in kept]:
        raise InputError(source.path, "cannot be reduced safely: the result reads back wrong. Please report this.")
    for table in reversed(tables):
        if dropped and table.can_be_empty:
            reduced = _as_list(reduced, table)
    return reduced


def _as_list(text: str, table: Table) -> str:
    """Declare the table as an initializer list, because an empty array does not compile.

    A placeholder entry would not do everywhere: some providers register each entry without testing it for null.
    """
    array = _ARRAY.match(text, table.start)
    if array is None:
        return text
    start = len(text[: table.start].rstrip(_IN_QUALIFIED_NAME))
    item_type, name, brackets = text[start : array.end(1)], array[2], text[array.end(2) : array.end()]
    return f"{text[:start]}std::initializer_list<{item_type}>{name} /* {MARK} {brackets} */{text[array.end() :]}"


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
