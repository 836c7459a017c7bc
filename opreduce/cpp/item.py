"""An item is one declaration or definition: at namespace scope, or a member of a class."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import accumulate

from opreduce.cpp.file import File
from opreduce.cpp.tokens import BRACKETS, Directive

_PRIMARY_TEMPLATE = re.compile(r"\btemplate\s*<\s*[^\s>]")
_AROUND_A_NAME = " \n\t\r();:*&<>{=[,"


class Kind(Enum):
    FUNCTION = auto()
    PROTOTYPE = auto()
    INSTANTIATION = auto()
    CLASS = auto()
    FORWARD = auto()  # of a class
    VARIABLE = auto()
    ALIAS = auto()  # also an enum
    CALL = auto()  # of a macro that is not expanded
    OTHER = auto()  # defines nothing
    UNKNOWN = auto()


@dataclass(eq=False, repr=False, slots=True)
class Item:
    """`start` and `end` are in the file; an item that a macro made has the span of the macro's call."""

    file: File
    kind: Kind
    code: str
    bare: str  # the code without its literals
    start: int
    end: int
    head: str = ""  # the code with each pair of brackets emptied, up to a function's body
    body: int | None = None  # the offset of a function's body, if no macro made it
    names: tuple[str, ...] = ()
    owner: str = ""  # the X of X::name
    scope: str = ""  # the innermost named namespace, which may be its owner
    is_local: bool = False  # to its translation unit
    has_c_linkage: bool = False
    members: list["Item"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def is_template(self) -> bool:
        return "template" in self.head and bool(_PRIMARY_TEMPLATE.search(self.head))

    @property
    def is_specialization(self) -> bool:
        return bool(self.names) and "template" in self.head and f" {self.name}<" in self.head.partition(" : ")[0]

    @property
    def is_extern(self) -> bool:
        """Whether a variable is only declared here."""
        return "extern" in self.head and "=" not in self.head and "{" not in self.head

    @property
    def is_definition(self) -> bool:
        """Whether it makes code or data."""
        return self.kind in (Kind.FUNCTION, Kind.INSTANTIATION) or (self.kind is Kind.VARIABLE and not self.is_extern)

    @property
    def is_balanced(self) -> bool:
        """Whether each bracket inside closes. Where both branches of an `#if` open one, some do not."""
        for opening, brackets in BRACKETS.items():
            depths = list(accumulate((1 if one == opening else -1 for one in brackets.findall(self.bare)), initial=0))
            if depths[-1] or min(depths):
                return False
        return True

    @property
    def is_whole_file(self) -> bool:
        return self.kind is Kind.UNKNOWN and len(self.bare) == len(self.file.bare)

    def holds(self, directive: Directive) -> bool:
        """Whether the directive stands inside the item. A file that could not be split does not count."""
        return self.start <= directive.start < self.end and not self.is_whole_file

    def piece(self, start: int, end: int) -> "Item":
        """A stretch of the item's code, as an item of its own. The stretch must not come from a macro."""
        shift = self.end - len(self.bare)
        return Item(self.file, Kind.OTHER, self.code[start:end], self.bare[start:end], start + shift, end + shift)

    def __str__(self) -> str:
        text = self.bare or self.file.source.text[self.start : self.end]
        return "::".join(filter(None, (self.owner, self.name))) or " ".join(text[:200].split())[:60]


def with_members(items: Iterable[Item]) -> Iterator[Item]:
    """The items, and their members at any depth."""
    for item in items:
        yield item
        if item.members:
            yield from with_members(item.members)


def without_declared(name: str, bare: str) -> str:
    """The code without the name's first occurrence: declaring a name does not mention it."""
    start = bare.find(name) if name else -1
    while start >= 0:
        end = start + len(name)
        if bare[start - 1 : start] in _AROUND_A_NAME and bare[end : end + 1] in _AROUND_A_NAME:
            return bare[:start] + bare[end:]
        start = bare.find(name, start + 1)
    return bare
