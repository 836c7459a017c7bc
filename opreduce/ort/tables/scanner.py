"""Reads the registration tables of a C++ file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.cpp.branches import Branches
from opreduce.cpp.macros import ExpansionLimitError, Macros
from opreduce.cpp.tokens import Directive, Source, end_of_item
from opreduce.ort import upstream
from opreduce.ort.tables.kernel import Kernel, is_base_macro, kernel_of_class_name

_TABLE = re.compile(upstream.TABLE_ITEM + r"\s*(?:>\s*|\s)(?:const\s+)?\w+\s*(?:\[\s*\]\s*)?(?:=\s*)?\{")
_SCOPE = r"(?:::\s*)?(?:\w+\s*::\s*)*"
_BUILD = rf"(?:&\s*)?{_SCOPE}{upstream.ENTRY_FUNCTION}\s*<\s*"
_ENTRY = re.compile(rf"{_BUILD}(?:void|(?:class\s+)?{_SCOPE}(\w+)\s*\(([\w\s,]*)\))\s*>")
# The usual spelling, which needs no search for its end. Spelt-out sets match several times faster than \w and \s.
_USUAL_ENTRY = re.compile(rf"[ \t\r\n]*({upstream.ENTRY_FUNCTION}<([A-Z_]+)\(([A-Za-z0-9_, \r\n]*)\)>,)")


class Entry(NamedTuple):
    kernel: Kernel | None  # None: not understood
    start: int
    end: int  # after its comma, if it has one
    branches: tuple[Directive, ...]  # the `#if` branches around it


class Table(NamedTuple):
    entries: list[Entry]
    start: int  # of the items' type, in the declaration
    can_be_empty: bool  # whether each item, if it has any, is under an `#if`


def scan(source: Source) -> list[Table]:
    return list(_Scanner(source).tables())


class _Scanner:
    def __init__(self, source: Source) -> None:
        self._source, self._branches, self._macros = source, Branches(source), Macros(is_base_macro)
        self._pending = source.directives[::-1]
        self._position = 0

    def tables(self) -> Iterator[Table]:
        while match := _TABLE.search(self._source.code, self._position):
            self._position = match.end()
            outside, entries, can_be_empty = self._branches.at(match.start()), [], True
            for start, end, kernel, code in self._items(match.start()):
                around = self._branches.at(start)
                can_be_empty &= len(around) > len(outside)
                while self._pending and self._pending[-1].start < start:
                    self._macros.apply([self._pending.pop()])
                if self._pending and self._pending[-1].start < end:
                    entries.append(Entry(None, start, end, around))  # a directive splits it
                elif kernel := kernel or _kernel(code) or _expanded_kernel(code, self._macros, self._source, start):
                    entries.append(Entry(kernel, start, end, around))
                elif not _is_placeholder(code):
                    entries.append(Entry(None, start, end, around))
            yield Table(entries, match.start(), can_be_empty)

    def _items(self, table: int) -> Iterator[tuple[int, int, Kernel | None, str]]:
        """Each item's span, with its kernel if that is plain to see, or else with its code."""
        code, closed = self._source.code, False
        while not closed:
            usual = _USUAL_ENTRY.match(code, self._position)
            if usual and (kernel := _named_kernel(usual[2], usual[3])):
                self._position = usual.end()
                yield usual.start(1), self._position, kernel, ""
                continue
            end = end_of_item(code, self._position)
            if end is None:
                raise InputError(self._source.where(table), "this kernel table never closes. Restore the file.")
            item, closed, self._position = code[self._position : end].lstrip(), code[end] != ",", end + 1
            if item:
                start, item = end - len(item), item.rstrip()
                yield start, start + len(item) if closed else end + 1, None, item


def _is_placeholder(code: str) -> bool:
    match = _ENTRY.fullmatch(code)
    return match is not None and match[1] is None


def _kernel(code: str) -> Kernel | None:
    match = _ENTRY.fullmatch(code)
    return _named_kernel(match[1], match[2]) if match and match[1] else None


def _named_kernel(macro: str, values: str) -> Kernel | None:
    return kernel_of_class_name(macro, "".join(values.split()).split(","))


def _expanded_kernel(code: str, macros: Macros, source: Source, offset: int) -> Kernel | None:
    """The entry's kernel, if every variant of the file's macros agrees on it."""
    try:
        kernels = {_kernel(expansion.strip()) for expansion in macros.expansions(code)}
    except ExpansionLimitError:
        raise InputError(source.where(offset), "this entry's macros expand without limit. Fix them.") from None
    return kernels.pop() if len(kernels) == 1 else None
