"""Finds the program's own classes, enums and aliases behind the name of a type."""

import re

from opreduce.cpp.file import File
from opreduce.cpp.heads import Head
from opreduce.cpp.index import Index, grouped
from opreduce.cpp.item import Item, Kind

_QUALIFIED_NAME = re.compile(r"\b[A-Za-z_]\w*(?:\s*::\s*\w+)*")
_BASES = re.compile(r"(?<!:):(?!:)(.*)", re.DOTALL)
_SPECIFIERS = re.compile(
    r"\b(?:const|constexpr|constinit|volatile|mutable|static|extern|inline|thread_local|typedef|using|template|typename"
    r"|struct|class|union|enum|public|protected|private|virtual)\b|\[[^\]]*\]"
)


class TypeNames:
    def __init__(self, index: Index) -> None:
        types = filter(_defines_type, (*index.top_level, *index.members))
        self._types = grouped((name, item) for item in types for name in item.names)

    def find(self, spelling: str, user: Item) -> list[Item]:
        """The definitions that `a::Name` may mean in the user's code. There are none for another library's type."""
        qualifier, _, name = spelling.rpartition("::")
        outer = qualifier.rpartition("::")[2]
        visible = [one for one in self._visible(name, user.file) if one is not user]
        nested = {member for one in self._visible(outer, user.file) for member in one.members}
        return [one for one in visible if outer in ("", one.scope, one.owner) or one in nested]

    def _visible(self, name: str, file: File) -> list[Item]:
        return [one for one in self._types.get(name, ()) if one.file.bit & file.sees]


def _defines_type(item: Item) -> bool:
    """`typedef struct X X;` only declares one."""
    return item.kind is Kind.CLASS or (item.kind is Kind.ALIAS and item.head.split()[-2:] != [item.name, item.name])


def types_named_by(item: Item) -> list[str]:
    """A class's bases, what an alias stands for, or a variable's type; without template arguments."""
    head = Head(item.head)
    if item.kind is Kind.CLASS:
        bases = _BASES.search(head.declaration)
        return _names_in(bases[1]) if bases else []
    if "using" in head.words:
        return _names_in(head.plain.partition("=")[2])
    names = _names_in(head.declaration)
    return names[:1] + [name for name in names[1:] if name.rpartition("::")[2] not in item.names]


def _names_in(text: str) -> list[str]:
    return ["".join(name.split()) for name in _QUALIFIED_NAME.findall(_SPECIFIERS.sub(" ", text))]
