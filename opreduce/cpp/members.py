"""Which members are reached with their class, and which only once some code mentions their name."""

import re
from functools import cache
from itertools import chain

from opreduce.core.closure import closure
from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind, without_declared
from opreduce.cpp.type_names import TypeNames, types_named_by

_VIRTUAL = re.compile(r"\b(?:virtual|override|final)\b")


class Members:
    def __init__(self, index: Index, types: TypeNames) -> None:
        self._index, self._types = index, types
        self._has_foreign_base = cache(self._find_foreign_base)
        # Static members that only another library names, such as the `T::ForEachSchema` that ONNX calls.
        self._hooks = {one.name for one in index.members if "static" in one.head} & index.never_mentioned
        marked = [one for one in index.members if one.names and not one.members and _VIRTUAL.search(one.head)]
        self._virtual = {one.name for one in marked}
        self._introduced = {one.name for one in marked if "virtual" in one.head and "override" not in one.head}

    def of(self, owner: Item) -> list[Item]:
        """The functions and classes in a class, and whatever is defined for it elsewhere."""
        outside = [one for name in owner.names for one in self._index.defined_outside.get(name, ())]
        sharing_a_file = [one for one in outside if one.file.sees & owner.file.bit or one.file.is_header]
        return [*filter(_stands_alone, owner.members), *sharing_a_file]

    def is_virtual(self, member: Item) -> bool:
        """Whether it is a function's definition, and any class has a virtual function of that name."""
        return member.kind is Kind.FUNCTION and member.name in self._virtual

    def is_used_unnamed(self, owner: Item, member: Item) -> bool:
        """Whether the member can be used though no code of the program mentions it."""
        if member.kind is Kind.CLASS or member.name in owner.names:  # a nested class, or a constructor
            return True
        # Another library's class may call any member: an override need not be marked, and `Base<Derived>` needs none.
        if self._has_foreign_base(owner) or member in self._index.included:
            return True
        # Operators, destructors, and what the standard library calls, such as `begin` and `lock`.
        if not member.name[:1].isupper():
            return True
        overrides_other_library = self.is_virtual(member) and member.name not in self._introduced
        return overrides_other_library or member.name in self._hooks

    def _find_foreign_base(self, owner: Item) -> bool:
        """Whether some direct or indirect base is not the program's own. The standard library's do not count."""

        def bases(item: Item) -> list[list[Item]]:
            names = (name for name in types_named_by(item) if not name.startswith("std::"))
            return [self._types.find(name, item) for name in names]

        ancestors = closure([owner], lambda item: chain.from_iterable(bases(item)))
        return any(not definitions for ancestor in ancestors for definitions in bases(ancestor))


def class_code(owner: Item) -> str:
    """The code that counts as soon as a class is reached: its bases, its data, its aliases and its friends."""
    around = [owner.bare[: owner.bare.find("{")], owner.bare[owner.bare.rfind("}") :]]
    inside = [without_declared(member.name, member.bare) for member in owner.members if not _stands_alone(member)]
    return " ".join(around + inside)


def _stands_alone(member: Item) -> bool:
    return member.kind in (Kind.FUNCTION, Kind.PROTOTYPE, Kind.CLASS) and "friend" not in member.head
