"""Edits to copies of source files, which keep each line's number."""

import os
from typing import NamedTuple

from opreduce.cpp.branches import Branches
from opreduce.cpp.program import File
from opreduce.cpp.tokens import BOM


class Change(NamedTuple):
    start: int
    end: int
    text: str = ""  # on one line


class Rewrites:
    def __init__(self) -> None:
        self.changes: dict[File, list[Change]] = {}
        self._preludes: dict[File, dict[str, None]] = {}
        self._branches: dict[File, Branches] = {}

    def can_replace(self, file: File, start: int, end: int) -> bool:
        """Whether the stretch begins and ends in one `#if` branch."""
        if file not in self._branches:
            self._branches[file] = Branches(file.source)
        return self._branches[file].at(start) == self._branches[file].at(end - 1)

    def replace(self, file: File, start: int, end: int, text: str = "", prelude: str = "") -> None:
        """A change inside an earlier, larger one is dropped. The prelude goes at the top of the file, once."""
        self.changes.setdefault(file, []).append(Change(start, end, " ".join(text.splitlines())))
        if prelude:
            self._preludes.setdefault(file, {})[prelude] = None

    def text_of(self, file: File) -> str:
        text, done = file.source.text, len(BOM) if file.source.text.startswith(BOM) else 0
        name = "".join(
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
            for byte in os.fsencode(file.path)
        )
        parts = [*self._preludes.get(file, ()), f'#line 1 "{name}"\n']
        for start, end, replacement in sorted(self.changes[file], key=lambda change: (change.start, -change.end)):
            if start >= done:
                parts += (text[done:start], replacement, _skeleton(file, start, end))
                done = end
        return "".join([*parts, text[done:]])


def _skeleton(file: File, start: int, end: int) -> str:
    """What must stay of a removed stretch: its line ends, and its directives."""
    text = file.source.text
    parts: list[str] = []
    if "#" in text[start:end]:
        for directive in file.source.directives:
            if start <= directive.start < end:
                kept = file.source.uncommented[directive.start : directive.end]
                parts += ("\n" * text.count("\n", start, directive.start), kept)
                start = directive.end
    return "".join([*parts, "\n" * text.count("\n", start, end)])
