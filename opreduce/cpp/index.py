"""A program's items by name. It is built once, and never changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from opreduce.cpp.file import File
from opreduce.cpp.item import Item, Kind, with_members
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import WORD, words_in

_T = TypeVar("_T")
# A `const` variable is local, and a macro such as FORCEINLINE may stand for `inline`.
_INLINE = re.compile(r"(?i:inline)|\bconst(?:expr|eval)\b|^const\b[^(]*$")


class Index:
    def __init__(self, program: Program, items: Mapping[File, list[Item]]) -> None:
        self.program, self.items = program, items
        self.top_level = [item for listed in items.values() for item in listed]
        self.members = [member for item in self.top_level for member in with_members(item.members)]
        classes = (item for item in (*self.top_level, *self.members) if item.kind is Kind.CLASS)
        self._classes = grouped((name, item.scope) for item in classes for name in item.names)  # with their scopes
        self._c_names = {item.name for item in self.top_level if item.has_c_linkage}
        self.never_mentioned = _never_mentioned(program, [*self.top_level, *self.members])
        self.named = grouped((name, item) for item in self.top_level for name in self.names_that_reach(item))
        self.defined_outside = grouped((item.owner, item) for item in self.top_level if item.owner in self._classes)
        self.included = dict(_with_includes(items))  # the items that hold an `#include`, with the program's files
        self._only_includer = _only_includers(program)
        self.files_with_member = Counter[str]()
        for member in self.members:
            for name in member.names:
                self.files_with_member[name] |= member.file.bit

    def source_of(self, item: Item) -> File | None:
        """The source file that must be compiled for the item. What a header defines inline needs none."""
        if not item.file.is_header:
            return item.file
        includer = self._only_includer.get(item.file)
        if not includer or item.is_local or item.is_template or _INLINE.search(item.head):
            return None
        return includer if item.is_definition else None

    def is_linkable(self, item: Item) -> bool:
        """Whether it is a definition that other files can use through the linker."""
        return item.is_definition and not item.is_local and self.source_of(item) is not None

    def is_global(self, item: Item) -> bool:
        """Whether its symbol may have no namespace in it."""
        return not item.scope or item.name in self._c_names

    def is_member(self, item: Item) -> bool:
        """Whether an item at namespace scope defines a member of one of the program's classes."""
        return item.owner in self._classes and item.owner != item.scope

    def is_of_namesake(self, member: Item, owner: Item) -> bool:
        """Whether a member is defined in another namespace, which has its own class of that name."""
        return member.scope != owner.scope and member.scope in self._classes.get(member.owner, ())

    def declarations_of(self, definition: Item) -> list[Item]:
        """What other files may know it by. For a member, or a class's instantiation, that is the class."""
        is_member = self.is_member(definition)
        named = self.named.get(definition.owner if is_member else definition.name, [])
        is_of_class = is_member or definition.kind is Kind.INSTANTIATION
        return [one for one in named if not one.is_definition and (is_of_class or one.kind is not Kind.CLASS)]

    def has_unknown_owner(self, item: Item) -> bool:
        """Whether it defines a member of an alias, or of another library's class."""
        return item.owner not in ("", item.scope) and item.owner not in self._classes and item.kind is not Kind.CLASS

    def names_that_reach(self, item: Item) -> set[str]:
        """A member is reached through its class. For a function that no code names, its operands' classes stand in."""
        if self.is_member(item):
            return set()
        if item.name == "operator":
            return self._classes.keys() & _words_before_body(item)
        if not self._may_be_hook(item):
            return set(item.names)
        return {item.name, *(name for name in _words_before_body(item) if item.scope in self._classes.get(name, ()))}

    def _may_be_hook(self, item: Item) -> bool:
        """Another library's templates find `from_json` or `AbslHashValue` in the namespace of its argument's class."""
        is_function = item.kind in (Kind.FUNCTION, Kind.PROTOTYPE)
        return is_function and item.name in self.never_mentioned and (item.is_template or item.name[:1].islower())


def _words_before_body(function: Item) -> list[str]:
    return WORD.findall(function.bare.partition("{")[0])


def _never_mentioned(program: Program, items: list[Item]) -> set[str]:
    """The names of the functions that are only ever declared and defined."""
    names = {item.name for item in items if item.kind in (Kind.FUNCTION, Kind.PROTOTYPE)}
    declared = Counter(item.name for item in items)
    spelt = Counter(filter(names.__contains__, words_in(" ".join(file.bare for file in program.files.values()))))
    in_macros = words_in(" ".join(macro.body for macro in program.every_macro()))
    return {name for name in names.difference(in_macros) if spelt[name] <= declared[name]}


def _with_includes(outlines: Mapping[File, list[Item]]) -> Iterator[tuple[Item, list[File]]]:
    for file, items in outlines.items():
        first = min((item.start for item in items), default=0)
        late = [(directive, header) for directive, header in file.includes if directive.start >= first]
        for item in with_members(items) if late else ():
            if headers := [header for directive, header in late if item.holds(directive)]:
                yield item, [header for header in headers if header]


def _only_includers(program: Program) -> dict[File, File]:
    """The headers that just one source file includes, each with that file."""
    sources = [file for file in program.files.values() if not file.is_header]
    seen = shared = 0
    for source in sources:
        shared |= seen & source.sees
        seen |= source.sees
    return {header: source for source in sources for header in program.files_in(source.sees & ~shared)}


def grouped(pairs: Iterable[tuple[str, _T]]) -> Mapping[str, list[_T]]:
    groups = defaultdict(list)
    for name, value in pairs:
        groups[name].append(value)
    return dict(groups)
