"""The files of a program as its compiler would see them: includes followed, branches that cannot be taken hidden."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from opreduce.core.files import is_file
from opreduce.cpp.branches import BranchWalk
from opreduce.cpp.conditions import Value, holds
from opreduce.cpp.file import File, seen_by
from opreduce.cpp.macro_table import MacroTable
from opreduce.cpp.macros import Macro
from opreduce.cpp.tokens import Directive, Source

INCLUDE_DEPTH_LIMIT = 200
CXX_SUFFIXES = (".cc", ".cpp", ".cxx")

_NAMESPACE = re.compile(r"namespace\s(?:[\w\s]*::)*\s*(\w+)\s*\{")


class Program:
    """`settings` has the macros that the build decides: a value, or False for one that it leaves undefined."""

    def __init__(
        self,
        paths: Iterable[str],
        include_folders: list[str],
        settings: Mapping[str, Value],
        read: Callable[[str], str],
        is_own: Callable[[str], bool],
        cxx_suffixes: tuple[str, ...] = CXX_SUFFIXES,
    ) -> None:
        self._folders, self._read, self._is_own = include_folders, read, is_own
        self._found: dict[tuple[str, str], str | None] = {}
        self._sources: dict[str, Source] = {}
        paths = list(paths)
        self._load_all(paths, settings)
        while self._macros.misjudged:
            self._load_all(paths, self._macros.settings)
        self._close_include_cycles()
        cxx = seen_by(self.files[path] for path in paths if path.endswith(cxx_suffixes))
        for file in self.files.values():
            file.is_cxx = bool(file.bit & cxx)

    def files_in(self, bits: int) -> Iterator[File]:
        """The files of a set, from the last one read to the first."""
        files = list(self.files.values())
        while bits:
            file = files[bits.bit_length() - 1]
            bits ^= file.bit
            yield file

    def macros(self, name: str, file: File, offset: int | None = None) -> list[Macro]:
        """What the name may stand for at that offset, or anywhere in the file."""
        return self._macros.candidates(name, file, offset)

    def defines(self, name: str, file: File) -> bool:
        """Whether the file, or one that it includes, has a `#define` of the name."""
        return any(one.file.bit & file.sees for one in self._macros.definitions.get(name, ()))

    @cached_property
    def macro_names(self) -> set[str]:
        return set(self._macros.definitions)

    @cached_property
    def namespaces(self) -> set[str]:
        """Of `a::b`, only the innermost name."""
        return {name for file in self.files.values() for name in _NAMESPACE.findall(file.bare)}

    def every_macro(self) -> Iterable[Macro]:
        return (one.macro for definitions in self._macros.definitions.values() for one in definitions)

    def resolve(self, name: str, includer: str) -> str | None:
        """The file that `#include "name"` means there, whether or not it is the program's own."""
        return self._find(name, os.path.dirname(includer)) or self._find(name)

    def _find(self, name: str, folder: str = "") -> str | None:
        """Looks in that folder, or else in the include folders."""
        if (folder, name) not in self._found:
            candidates = (os.path.join(one, name) for one in ([folder] if folder else self._folders))
            self._found[folder, name] = next((os.path.normpath(path) for path in candidates if is_file(path)), None)
        return self._found[folder, name]

    def _load_all(self, paths: list[str], settings: Mapping[str, Value]) -> None:
        self.files: dict[str, File] = {}
        self._macros = MacroTable(settings)
        for path in paths:
            self._load(path, 0)

    def _load(self, path: str, depth: int) -> File:
        if path in self.files:
            return self.files[path]
        if path not in self._sources:
            self._sources[path] = Source(path, self._read(path))
        file = self.files[path] = File(self._sources[path], 1 << len(self.files))
        walk = BranchWalk(file.source, lambda opening: holds(opening, lambda name: self._macros.value(name, file)))
        for directive in walk:
            taken = walk.branch.taken
            if directive.keyword == "define":
                self._macros.define(directive, file, taken)
            elif directive.keyword == "undef" and taken is not False:
                self._macros.undefine(directive, file, taken)
            elif directive.keyword in ("include", "import") and taken is not False and depth < INCLUDE_DEPTH_LIMIT:
                self._include(directive, file, depth)
        file.hidden = walk.hidden
        return file

    def _include(self, directive: Directive, file: File, depth: int) -> None:
        spellings = [macro.body for macro in self.macros(directive.rest, file, directive.start)]  # `#include MACRO`
        for spelling in spellings or [directive.rest]:
            path = self.resolve(spelling[1:-1], file.path)
            header = self._load(path, depth + 1) if path and self._is_own(path) else None
            file.includes.append((directive, header))
            if header:
                header.is_header = True
                file.sees |= header.sees

    def _close_include_cycles(self) -> None:
        """A header that was still being read when another included it has come to see more since."""
        changed = True
        while changed:
            changed = False
            for file in reversed(self.files.values()):
                sees = file.sees | seen_by(header for _, header in file.includes if header)
                changed |= sees != file.sees
                file.sees = sees
