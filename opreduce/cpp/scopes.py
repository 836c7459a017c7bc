"""Finds the namespaces whose items can be used only by naming the namespace, or from certain files."""

import re

from opreduce.cpp.mentions import WORD
from opreduce.cpp.outline import Item, Kind
from opreduce.cpp.program import Program

_OPENING = re.compile(r"namespace\s[\w\s:]+\{")
_IMPORT = re.compile(r"using\s[\w\s:]+;|namespace\s+\w+\s*=[^;]*|inline\s+namespace\s+\w+")


def closed_scopes(program: Program, items: list[Item]) -> tuple[dict[str, int], set[str]]:
    """Each such namespace, with the files inside it or importing from it; and those that are closed for types only."""
    inside: dict[str, int] = {}
    types: dict[str, set[str]] = {}
    opened, by_argument = {""}, set()
    for item in items:
        inside[item.scope] = inside.get(item.scope, 0) | item.file.bit
        if item.kind in (Kind.CLASS, Kind.FORWARD) or "enum" in item.head:
            types.setdefault(item.scope, set()).update(item.names)
    for item in items:
        # An argument whose type is in the namespace brings the namespace into the lookup.
        is_function = item.kind in (Kind.FUNCTION, Kind.PROTOTYPE) and not item.owner and item.file.is_header
        if (
            is_function
            and item.scope not in by_argument
            and not types.get(item.scope, set()).isdisjoint(WORD.findall(item.bare))
        ):
            by_argument.add(item.scope)
    for file in program.files.values():
        imported = set(WORD.findall(" ".join(_IMPORT.findall(file.bare))))
        opened |= imported if file.is_header else set()
        for scope in imported.union(WORD.findall(" ".join(_OPENING.findall(file.bare)))) & inside.keys():
            inside[scope] |= file.bit
    opened.update(WORD.findall(" ".join(_IMPORT.findall(";".join(macro.body for macro in program.every_macro())))))
    return {scope: files for scope, files in inside.items() if scope not in opened}, by_argument
