"""The ways in which code reaches a definition through the linker, with no declaration at namespace scope."""

import re

from opreduce.cpp.item import Item, Kind
from opreduce.cpp.tokens import WORD

_NAMES_SYMBOL = re.compile(r'(?:alias|ifunc|weakref)_*\s*\(\s*"|asm_*\b[\w\s]{0,40}\(')
_QUOTED_WORD = re.compile(r'"(\w+)"')
_MANGLED_PART = re.compile(r"(\d{1,3})(?=([A-Za-z_]\w{0,999}))")  # a length, and the name after it
_BLOCK_DECLARATION = re.compile(r"extern\s[^;{}()=]{0,200}?(\w+)\s*[(\[;]|[;{}]\s*void\s+(\w+)\s*\(")
_FRIEND_FUNCTION = re.compile(r"friend\s[^;{}()=]{0,200}?(\w+)\s*\(")


def renames(item: Item) -> bool:
    """Whether it ties one symbol to another: `void f() asm("g");`, or `__attribute__((alias("g")))`."""
    return item.kind in (Kind.PROTOTYPE, Kind.VARIABLE) and _names_symbol(item)


def undeclared_names(item: Item) -> set[str]:
    """The names in inline assembly and in aliases, and those that only a block or a `friend` may declare."""
    if item.kind is Kind.CLASS:
        return set(_FRIEND_FUNCTION.findall(item.bare))
    names = {extern or function for extern, function in _BLOCK_DECLARATION.findall(item.bare.partition(")")[2])}
    for word in WORD.findall(item.code) if _names_symbol(item) else ():
        names.add(word)
        if word.startswith("_Z"):
            names.update(rest[: int(length)] for length, rest in _MANGLED_PART.findall(word))
    return names


def quoted_names(item: Item) -> list[str]:
    """The strings that could be given to `dlsym`."""
    return _QUOTED_WORD.findall(item.code)


def _names_symbol(item: Item) -> bool:
    return '"' in item.code and bool(_NAMES_SYMBOL.search(item.code))
