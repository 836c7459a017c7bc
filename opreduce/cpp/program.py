"""The files of a program as its compiler would see them: includes followed, branches that cannot be taken hidden."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, reduce
from operator import or_

from opreduce.core.files import is_file
from opreduce.cpp.conditions import holds
from opreduce.cpp.macros import Macro
from opreduce.cpp.tokens import Directive, Source, blank, without_literals

INCLUDE_DEPTH_LIMIT = 200
CXX_SUFFIXES = (".cc", ".cpp", ".cxx")


class File:
    """Sets of files are integers, with one bit for each file."""

    def __init__(self, source: Source, bit: int) -> None:
        self.source = source
        self.path = source.path
        self.bit = bit
        self.sees = bit  # itself, and all that it includes
        self.includes: list[tuple[Directive, File | None]] = []  # None: not part of the program
        self.hidden: list[tuple[int, int]] = []
        self.is_header = False
        self.is_cxx = False  # a header is in the language of the files that include it

    @cached_property
    def code(self) -> str:
        """The code of the branches that may be taken."""
        code, done = self.source.code, 0
        parts: list[str] = []
        for start, end in self.hidden:
            parts += (code[done:start], blank(code[start:end]))
            done = end
        return "".join([*parts, code[done:]])

    @cached_property
    def bare(self) -> str:
        return without_literals(self.code)

    def is_hidden(self, offset: int) -> bool:
        return any(start <= offset < end for start, end in self.hidden)


class _Definition:
    __slots__ = ("certain", "file", "macro", "start", "until")

    def __init__(self, macro: Macro, file: File, start: int, certain: bool) -> None:
        self.macro, self.file, self.start, self.certain = macro, file, start, certain
        self.until: int | None = None  # where its own file undefines it


class Program:
    """`settings` has the macros that the build decides: a value, or False for one that it leaves undefined."""

    def __init__(
        self,
        paths: Iterable[str],
        include_folders: list[str],
        settings: Mapping[str, str | bool | None],
        read: Callable[[str], str],
        is_own: Callable[[str], bool],
    ) -> None:
        self._folders, self._read, self._is_own = include_folders, read, is_own
        self._settings = dict(settings)
        self._found: dict[tuple[str, str], str | None] = {}
        self._sources: dict[str, Source] = {}
        paths = list(paths)
        # A file may define a macro that an earlier header took to be undefined. Then the pass is repeated.
        self._consistent = False
        while not self._consistent:
            self._consistent = True
            self.files: dict[str, File] = {}
            self._definitions: dict[str, list[_Definition]] = {}
            self._assumed_undefined: dict[str, File] = {}
            for path in paths:
                self._load(path, 0)
        self._close_include_cycles()
        cxx = reduce(or_, (self.files[path].sees for path in paths if path.endswith(CXX_SUFFIXES)), 0)
        for file in self.files.values():
            file.is_cxx = bool(file.bit & cxx)

    def macros(self, name: str, file: File, offset: int | None = None) -> list[Macro]:
        """What the name may stand for at that offset, or anywhere in the file."""
        found = [one for one in self._definitions.get(name, ()) if one.file.bit & file.sees]
        if offset is not None:
            own = [one for one in found if one.file is file and one.start < offset < (one.until or offset + 1)]
            found = own or [one for one in found if one.file is not file and one.until is None]
        if not found and file.is_header:
            found = [one for one in self._definitions.get(name, ()) if one.file is not file]
        return [one.macro for one in found]

    @cached_property
    def macro_names(self) -> set[str]:
        return set(self._definitions)

    def every_macro(self) -> Iterable[Macro]:
        return (one.macro for definitions in self._definitions.values() for one in definitions)

    def resolve(self, name: str, includer: str) -> str | None:
        """The file that `#include "name"` means there, whether or not it is the program's own."""
        for key in ((os.path.dirname(includer), name), ("", name)):
            if key not in self._found:
                candidates = (os.path.join(folder, name) for folder in ([key[0]] if key[0] else self._folders))
                self._found[key] = next(map(os.path.normpath, filter(is_file, candidates)), None)
            if self._found[key]:
                return self._found[key]
        return None

    def _load(self, path: str, depth: int) -> File:
        if path in self.files:
            return self.files[path]
        if path not in self._sources:
            self._sources[path] = Source(path, self._read(path))
        file = self.files[path] = File(self._sources[path], 1 << len(self.files))
        # For each open #if: whether this branch is taken, and whether an earlier one was.
        stack: list[tuple[bool | None, bool | None]] = []
        taken: bool | None = True
        hidden_from = 0
        for directive in file.source.directives:
            keyword, before = directive.keyword, taken
            if keyword.startswith(("if", "el")) or keyword == "endif":
                earlier: bool | None = False
                if not keyword.startswith("if") and stack:
                    last = stack.pop()
                    earlier = True if True in last else None if None in last else False
                if keyword != "endif":
                    skipped = earlier or any(branch is False for branch, _ in stack)
                    value = False if skipped else holds(directive, lambda name: self._value(name, file))
                    stack.append((None if value and earlier is None else value, earlier))
                branches = [branch for branch, _ in stack]
                taken = False if False in branches else None if None in branches else True
                if taken is False and before is not False:
                    hidden_from = directive.end
                elif before is False and taken is not False:
                    file.hidden.append((hidden_from, directive.start))
            elif keyword == "define":
                self._define(Macro(directive.rest), file, directive.start, taken)
            elif keyword == "undef" and taken is not False:
                self._undefine(directive, file, taken)
            elif keyword in ("include", "import") and taken is not False and depth < INCLUDE_DEPTH_LIMIT:
                found = self.resolve(directive.rest[1:-1], path)
                header = self._load(found, depth + 1) if found and self._is_own(found) else None
                file.includes.append((directive, header))
                if header:
                    header.is_header = True
                    file.sees |= header.sees
        return file

    def _define(self, macro: Macro, file: File, offset: int, taken: bool | None) -> None:
        if taken is False:
            # System headers and compilers define names too, but not those that the program's own headers choose.
            if file.path.endswith(".h") and macro.name.isupper() and macro.name[0] != "_" and not macro.body:
                self._settings.setdefault(macro.name, False)
            return
        if self._assumed_undefined.get(macro.name, file) is not file:
            self._settings[macro.name], self._consistent = None, False
        self._definitions.setdefault(macro.name, []).append(_Definition(macro, file, offset, bool(taken)))

    def _undefine(self, directive: Directive, file: File, taken: bool | None) -> None:
        if self._settings.get(directive.rest):
            self._settings[directive.rest] = None
        for definition in self._definitions.get(directive.rest, ()):
            definition.certain = False
            if definition.file is file and taken and definition.until is None:
                definition.until = directive.start

    def _value(self, name: str, file: File) -> str | bool | None:
        if definitions := self._definitions.get(name):
            certain = [one for one in definitions if one.certain and one.file.bit & file.sees]
            return (len(definitions) == 1 and certain[0].macro.body) or True if certain else None
        value = self._settings.get(name)
        if value is False:
            self._assumed_undefined.setdefault(name, file)
        return value

    def _close_include_cycles(self) -> None:
        changed = True
        while changed:
            changed = False
            for file in reversed(self.files.values()):
                before = file.sees
                for _, header in file.includes:
                    file.sees |= header.sees if header else 0
                changed |= file.sees != before
