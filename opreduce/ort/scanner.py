"""Reads the registration tables of a C++ file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opreduce.cpp.branches import Branches
from opreduce.cpp.macros import ExpansionLimitError, Macros
from opreduce.cpp.tokens import Directive, Source, split_list
from opreduce.errors import InputError
from opreduce.ort.kernel import BASE_MACRO, Kernel, is_base_macro, kernel_of_class_name

_TABLE = re.compile(r"BuildKernelCreateInfoFn\s*(?:>\s*|\s)(?:const\s+)?\w+\s*(?:\[\s*\]\s*)?(?:=\s*)?\{")
_SCOPE = r"(?:::\s*)?(?:\w+\s*::\s*)*"
_BUILD = rf"(?:&\s*)?{_SCOPE}BuildKernelCreateInfo\s*<\s*"
_ENTRY = re.compile(rf"{_BUILD}(?:class\s+)?{_SCOPE}({BASE_MACRO}CLASS_NAME)\s*\(([\w\s,]*)\)\s*>")
_PLACEHOLDER = re.compile(rf"{_BUILD}void\s*>")


class Entry(NamedTuple):
    kernel: Kernel | None  # None: not understood
    start: int
    end: int  # after its comma, if it has one
    branches: tuple[Directive, ...]  # the `#if` branches around it


class Table(NamedTuple):
    entries: list[Entry]
    depth: int  # how many branches enclose the whole table
    has_placeholder: bool


def scan(source: Source) -> list[Table]:
    branches, macros, applied, tables = Branches(source), Macros(is_base_macro), 0, []
    position = 0
    while match := _TABLE.search(source.code, position):
        found = split_list(source.code, match.end() - 1)
        if found is None:
            raise InputError(source.where(match.start()), "this kernel table never closes. Restore the file.")
        spans, position = found
        depth, entries, has_placeholder = len(branches.at(match.start())), [], False
        for start, end, code in _items(source.code, spans):
            while applied < len(source.directives) and source.directives[applied].start < start:
                macros.apply(source.directives[applied : applied + 1])
                applied += 1
            around = branches.at(start)
            if applied < len(source.directives) and source.directives[applied].start < end:
                entries.append(Entry(None, start, end, around))  # a directive splits it
            elif kernel := _kernel(code) or _expanded_kernel(code, macros, source, start):
                entries.append(Entry(kernel, start, end, around))
            elif _PLACEHOLDER.fullmatch(code):
                has_placeholder |= len(around) == depth
            else:
                entries.append(Entry(None, start, end, around))
        tables.append(Table(entries, depth, has_placeholder))
    return tables


def _items(code: str, spans: list[tuple[int, int]]) -> Iterator[tuple[int, int, str]]:
    for start, end in spans:
        item = code[start:end].lstrip()
        if item:
            start, item = end - len(item), item.rstrip()
            yield start, end + 1 if code[end] == "," else start + len(item), item


def _kernel(code: str) -> Kernel | None:
    match = _ENTRY.fullmatch(code)
    return match and kernel_of_class_name(match[1], "".join(match[2].split()).split(","))


def _expanded_kernel(code: str, macros: Macros, source: Source, offset: int) -> Kernel | None:
    """The entry's kernel, if every variant of the file's macros agrees on it."""
    try:
        kernels = {_kernel(expansion.strip()) for expansion in macros.expansions(code)}
    except ExpansionLimitError:
        raise InputError(source.where(offset), "this entry's macros expand without limit. Fix them.") from None
    return kernels.pop() if len(kernels) == 1 else None
