"""What to put back for the symbols that a linker missed. Each time that a symbol is missed again, more goes back."""

import os
import re
from collections import Counter
from typing import NamedTuple

from opreduce.cmake.scripts.link import UNNAMED
from opreduce.cpp.tokens import WORD

# How often a symbol has been missed when each step is taken. At the first time, its definition goes back.
_WHOLE_FILES, _ALL_THIRD_PARTY, _EVERYTHING = 2, 3, 4
_ROUND_LIMIT = 10

_NOT_OF_THE_NAME = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]|^.* (?:for|to) |@.*|__declspec\(\w+\) |::`.*")
_OPERATOR = re.compile(r"\boperator\b.*")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_MANGLED_LENGTH = re.compile(r"[1-9]\d*")


class Symbol(NamedTuple):
    name: str
    owner: str = ""  # the class or namespace before the name
    words: tuple[str, ...] = ()  # its other names, such as template arguments


class Kept(NamedTuple):
    """What stays, whatever the analysis finds."""

    symbols: tuple[Symbol, ...] = ()  # their definitions, and all that those reach
    files_defining: tuple[Symbol, ...] = ()  # these files are compiled as they are
    files: tuple[str, ...] = ()  # so are these, each given by the end of its path
    third_party: bool = False
    everything: bool = False

    def has_file(self, path: str) -> bool:
        whole = "/" + path.replace(os.sep, "/")
        return any(whole.endswith("/" + name.removeprefix("./").lstrip("/")) for name in self.files)


def kept_for(rounds: list[list[str]], requested: tuple[str, ...] = ()) -> Kept:
    """`rounds` has what each failed build blamed: missing symbols, or the whole paths of files that did not compile.

    `requested` has the user's own symbols and files.
    """
    blamed = [name for names in rounds for name in names]
    misses = Counter(name for name in blamed if not os.path.isabs(name))
    requested += tuple(filter(os.path.isabs, blamed))
    most = max(misses.values(), default=0)
    files = tuple(name.replace("\\", "/") for name in requested if is_file_name(name))
    names = [name for name in requested if not is_file_name(name)]
    return Kept(
        symbols=tuple(map(parse_symbol, [*names, *misses])),
        files_defining=tuple(parse_symbol(symbol) for symbol, count in misses.items() if count >= _WHOLE_FILES),
        files=files,
        third_party=most >= _ALL_THIRD_PARTY,
        everything=most >= _EVERYTHING or UNNAMED in misses or len(rounds) >= _ROUND_LIMIT,
    )


def is_file_name(text: str) -> bool:
    return bool(re.search(r"[/\\]|\.\w+$", text))


def parse_symbol(text: str) -> Symbol:
    """From a linker's spelling, such as `void ns::Class<float>::Run(int) const` or `vtable for ns::Class`."""
    if text.startswith(("_Z", "__Z")):
        return _parse_mangled(text)
    plain = _OPERATOR.sub("operator", _NOT_OF_THE_NAME.sub("", text))
    count = 1
    while count:
        plain, count = _TEMPLATE_ARGUMENTS.subn("", plain)
    last_word = plain.partition("(")[0].strip().rpartition(" ")[2].lstrip("*&")
    *outer, name = last_word.split("::")
    return Symbol(name, outer[-1] if outer else "", tuple(WORD.findall(text)))


def _parse_mangled(text: str) -> Symbol:
    """Each name is preceded by its length. The function's own is the last of the first run of them."""
    words: list[str] = []
    run = position = 0
    while length := _MANGLED_LENGTH.search(text, position):
        if len(words) == run and (not words or length.start() == position):
            run += 1
        position = length.end() + int(length[0])
        words.append(text[length.end() : position])
    *outer, name = words[:run] or [text]
    return Symbol(name, outer[-1] if outer else "", tuple(words))
