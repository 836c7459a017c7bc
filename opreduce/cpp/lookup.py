"""Name lookup, by files and innermost namespaces. It finds all that the compiler would, and often more."""

from typing import NamedTuple

from opreduce.cpp.file import File, seen_by
from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind

_DECLARES_SYMBOL = (Kind.PROTOTYPE, Kind.VARIABLE, Kind.FUNCTION, Kind.CLASS)


class Meaning(NamedTuple):
    items: list[Item]
    linked: set[Item]  # those that are definitions, in source files, of something that the file declares


class Lookup:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._meanings: dict[tuple[str, File], Meaning] = {}
        self._seen_by_includers: dict[File, int] = {}

    def meaning(self, name: str, file: File) -> Meaning:
        """The items that a name may stand for in a file."""
        if (name, file) not in self._meanings:
            self._meanings[name, file] = self._look_up(name, file)
        return self._meanings[name, file]

    def _look_up(self, name: str, file: File) -> Meaning:
        candidates = self._index.named.get(name, [])
        visible = [item for item in candidates if item.file.bit & file.sees]
        declarations = visible or self._declared_by_includers(name, file)
        scopes = {item.scope for item in declarations if not item.is_local and item.kind in _DECLARES_SYMBOL}
        # A definition outside any namespace may follow a `using namespace`.
        in_scope = (item for item in candidates if scopes and (item.scope in scopes or self._index.is_global(item)))
        linked = set(filter(self._index.is_linkable, in_scope))
        unseen = [item for item in candidates if not item.file.bit & file.sees]
        announced = {(item.kind, item.scope) for item in visible}
        meant = [item for item in unseen if item in linked or self._may_come_later(name, item, file, announced)]
        return Meaning(visible + meant, linked)

    def _declared_by_includers(self, name: str, file: File) -> list[Item]:
        """A header that is not self-contained relies on what its includers have declared."""
        if not file.is_header or self._is_member_name(name, file):
            return []
        if file not in self._seen_by_includers:
            includers = (one for one in self._index.program.files.values() if one.sees & file.bit)
            self._seen_by_includers[file] = seen_by(includers)
        return [item for item in self._index.named.get(name, ()) if item.file.bit & self._seen_by_includers[file]]

    def _may_come_later(self, name: str, item: Item, file: File, announced: set[tuple[Kind, str]]) -> bool:
        """Whether code may use an item that its file does not include. `announced` describes those that it does."""
        announcement = Kind.FORWARD if item.kind is Kind.CLASS else Kind.PROTOTYPE
        if item.file.is_header and (announcement, item.scope) in announced:
            return True
        may_be_compiled_together = file.is_header and (item.file.is_header or item.file.sees & file.bit)
        if not may_be_compiled_together:
            return False
        # A header's templates may use what is declared later, and so may a header that is not self-contained.
        is_undeclared = not announced and not self._is_member_name(name, file)
        return is_undeclared or item.kind is Kind.FUNCTION or item.is_specialization

    def _is_member_name(self, name: str, file: File) -> bool:
        return bool(self._index.files_with_member[name] & file.sees)
