"""An item in a namespace is used only by code that names the namespace, is inside it, or imports from it."""

import re
from collections import Counter, defaultdict

from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.tokens import WORD

_OPENING = re.compile(r"namespace\s[\w\s:]+\{")
_IMPORT = re.compile(r"using\s[\w\s:]+;|namespace\s+\w+\s*=[^;]*|inline\s+namespace\s+\w+|::\s*inline\s+\w+")
_TYPES = (Kind.CLASS, Kind.FORWARD, Kind.ALIAS)


class Scopes:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._found_by_argument = _found_by_argument(index.top_level)
        self._files_inside = Counter[str]()
        # What a header or a macro imports from, any file may use.
        self._open = {"", *_words(_IMPORT, ";".join(macro.body for macro in index.program.every_macro()))}
        for item in index.top_level:
            self._files_inside[item.scope] |= item.file.bit
        for file in index.program.files.values():
            imported = _words(_IMPORT, file.bare)
            if file.is_header:
                self._open |= imported
            for scope in imported | _words(_OPENING, file.bare):
                self._files_inside[scope] |= file.bit

    def can_name(self, target: Item, user: Item, words: set[str]) -> bool:
        """`words` are those that the user mentions."""
        if target.scope in self._open or target.scope in words or self._files_inside[target.scope] & user.file.bit:
            return True
        if self._index.is_global(target):
            return True
        return target.scope in self._found_by_argument and target.kind not in _TYPES


def _words(pattern: re.Pattern[str], bare: str) -> set[str]:
    return set(WORD.findall(" ".join(pattern.findall(bare))))


def _found_by_argument(items: list[Item]) -> set[str]:
    """The namespaces that argument-dependent lookup can open: a header's function there takes one of their types."""
    types: dict[str, set[str]] = defaultdict(set)
    for item in items:
        if item.kind in (Kind.CLASS, Kind.FORWARD) or "enum" in item.head:
            types[item.scope].update(item.names)
    scopes: set[str] = set()
    for item in items:
        is_free_function = item.kind in (Kind.FUNCTION, Kind.PROTOTYPE) and not item.owner and item.file.is_header
        if is_free_function and item.scope not in scopes and not types[item.scope].isdisjoint(WORD.findall(item.bare)):
            scopes.add(item.scope)
    return scopes
