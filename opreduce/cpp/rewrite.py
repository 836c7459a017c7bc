"""Edits to the text of a source file, which keep each line's number."""

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from opreduce.core.generated import cpp_string
from opreduce.cpp.branches import Branches
from opreduce.cpp.item import Item
from opreduce.cpp.tokens import BOM, Source


class Change(NamedTuple):
    source: Source
    start: int
    end: int
    text: str = ""  # put on one line, unless it ends the file
    prelude: str = ""  # goes at the top of the file, once


def replace(item: Item, text: str = "", prelude: str = "") -> Change:
    return Change(item.file.source, item.start, item.end, text, prelude)


def is_in_one_branch(source: Source, start: int, end: int) -> bool:
    """Whether the stretch begins and ends in one `#if` branch, and so can be replaced."""
    branches = _branches(source)
    return branches.at(start) == branches.at(end - 1)


@lru_cache(maxsize=8)
def _branches(source: Source) -> Branches:
    return Branches(source)


def rewritten(source: Source, changes: Iterable[Change]) -> str:
    """The changed text, which compilers' messages call by the original's name. A change inside a larger one is void."""
    ordered = sorted(dict.fromkeys(changes), key=lambda change: (change.start, -change.end))
    parts = [*dict.fromkeys(change.prelude for change in ordered), f"#line 1 {cpp_string(os.fsencode(source.path))}\n"]
    done = len(BOM) if source.text.startswith(BOM) else 0
    for change in ordered:
        start = max(change.start, done) if change.start == 0 else change.start
        if start >= done:
            text = change.text if start == len(source.text) else " ".join(change.text.splitlines())
            parts += (source.text[done:start], text, _skeleton(source, start, change.end))
            done = max(change.end, start)
    return "".join([*parts, source.text[done:]])


def _skeleton(source: Source, start: int, end: int) -> str:
    """What must stay of a removed stretch: its line ends, and the directives inside it."""
    parts: list[str] = []
    if "#" in source.text[start:end]:
        for directive in source.directives:
            if start <= directive.start and directive.end <= end:
                kept = source.uncommented[directive.start : directive.end]
                parts += ("\n" * source.text.count("\n", start, directive.start), kept)
                start = directive.end
    return "".join([*parts, "\n" * source.text.count("\n", start, end)])
