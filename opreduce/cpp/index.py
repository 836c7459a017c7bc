"""A program's items by name. It is built once, and never changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from opreduce.cpp.file import File
from opreduce.cpp.item import Item, Kind, with_members
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import WORD


class Index:
    def __init__(self, program: Program, items: Mapping[File, list[Item]]) -> None:
        self.program, self.items = program, items
        self.top_level = [item for listed in items.values() for item in listed]
        self.members = [member for item in self.top_level for member in with_members(item.members)]
        classes = (item for item in (*self.top_level, *self.members) if item.kind is Kind.CLASS)
        self._classes = {name for item in classes for name in item.names}
        self.named = _grouped((name, item) for item in self.top_level for name in self.names_that_reach(item))
        self.defined_outside = _grouped((item.owner, item) for item in self.top_level if item.owner in self._classes)
        self.files_with_member = Counter[str]()
        for member in self.members:
            for name in member.names:
                self.files_with_member[name] |= member.file.bit

    def is_member(self, item: Item) -> bool:
        """Whether an item at namespace scope defines a member of one of the program's classes."""
        return item.owner in self._classes and item.owner != item.scope

    def has_unknown_owner(self, item: Item) -> bool:
        """Whether it defines a member of an alias, or of another library's class."""
        return item.owner not in ("", item.scope) and item.owner not in self._classes and item.kind is not Kind.CLASS

    def names_that_reach(self, item: Item) -> set[str]:
        """A member is reached through its class. No code names an operator, so its operands' classes stand in."""
        if self.is_member(item):
            return set()
        if item.names == ("operator",):
            return self._classes.intersection(WORD.findall(item.bare.partition("{")[0]))
        return set(item.names)


def _grouped(pairs: Iterable[tuple[str, Item]]) -> Mapping[str, list[Item]]:
    groups = defaultdict(list)
    for name, item in pairs:
        groups[name].append(item)
    return dict(groups)
