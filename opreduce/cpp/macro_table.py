"""The `#define`s of a whole program. Each file is read once, so a name may have several definitions."""

from collections.abc import Mapping

from opreduce.cpp.conditions import Truth, Value
from opreduce.cpp.file import File
from opreduce.cpp.macros import Macro
from opreduce.cpp.tokens import Directive


class _Definition:
    def __init__(self, macro: Macro, file: File, start: int, is_certain: bool) -> None:
        self.macro, self.file, self.start = macro, file, start
        self.is_certain = is_certain  # its branch is taken, and nothing may have undefined it
        self.end: int | None = None  # where its own file undefines it

    def covers(self, offset: int) -> bool:
        return self.start < offset and (self.end is None or offset < self.end)


class MacroTable:
    def __init__(self, settings: Mapping[str, Value]) -> None:
        self.settings = dict(settings)
        self.definitions: dict[str, list[_Definition]] = {}
        self.misjudged = False  # a file took a macro to be undefined, and a later file defined it
        self._assumed_undefined: dict[str, File] = {}

    def define(self, directive: Directive, file: File, taken: Truth) -> None:
        macro = Macro(directive.rest)
        if taken is False:
            if _is_own_switch(macro, file):
                self.settings.setdefault(macro.name, False)
            return
        if self._assumed_undefined.get(macro.name, file) is not file:
            self.settings[macro.name] = None
            self.misjudged = True
        self.definitions.setdefault(macro.name, []).append(_Definition(macro, file, directive.start, taken is True))

    def undefine(self, directive: Directive, file: File, taken: Truth) -> None:
        if self.settings.get(directive.rest):
            self.settings[directive.rest] = None
        for definition in self.definitions.get(directive.rest, ()):
            definition.is_certain = False
            if definition.file is file and taken and definition.end is None:
                definition.end = directive.start

    def value(self, name: str, file: File) -> Value:
        """What an `#if` of the file finds, after the directives read so far."""
        if definitions := self.definitions.get(name):
            if not any(one.is_certain and one.file.bit & file.sees for one in definitions):
                return None
            body = definitions[0].macro.body
            return body if body and len(definitions) == 1 else True
        value = self.settings.get(name)
        if value is False:
            self._assumed_undefined.setdefault(name, file)
        return value

    def candidates(self, name: str, file: File, offset: int | None) -> list[Macro]:
        definitions = self.definitions.get(name, ())
        found = [one for one in definitions if one.file.bit & file.sees]
        if offset is not None:
            own = [one for one in found if one.file is file and one.covers(offset)]
            found = own or [one for one in found if one.file is not file and one.end is None]
        if not found and file.is_header:  # it may rely on its includers
            found = [one for one in definitions if one.file is not file]
        elif file.is_header and offset is None and not any(one.is_certain for one in found):
            found = list(definitions)  # its own may be a default, under `#ifndef`
        return [one.macro for one in found]


def _is_own_switch(macro: Macro, file: File) -> bool:
    """System headers and compilers define names too, but not those that the program's own headers choose."""
    return file.path.endswith(".h") and macro.name.isupper() and not macro.name.startswith("_") and not macro.body
