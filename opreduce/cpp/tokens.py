"""The lexical level: comments, literals, directives and brackets.

Whatever is hidden is overwritten with spaces, so an offset means the same in the text and in its code.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

# An unclosed comment or string takes the rest of its file or line, which keeps the cost linear.
_LITERAL = (
    r""""(?<=R")(?P<fence>[^()\s"\\]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)"""
    r"""|"[^"\\\n]*(?:\\(?:\r\n|[\s\S])[^"\\\n]*)*"?"""
    r"""|'(?<![0-9A-Fa-f]')(?:\\.[^'\n]{0,8}|[^'\\\n]{1,4})'"""
)
# A run of line comments is one match.
_COMMENT_OR_LITERAL = re.compile(
    r"//[^\n]*(?:(?:(?<=\\)\n|(?<=\\\r)\n|\s+//)[^\n]*)*|/\*(?s:.*?)(?:\*/|\Z)|" + _LITERAL
)
_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(\w*)([^\n]*(?:(?:(?<=\\)|(?<=\\\r))\n[^\n]*)*)")
_PUNCTUATION = re.compile(r"""[(){},"']""")
_CONTINUATION = re.compile(r"\\\r?\n")
_ONLY_WORDS = "".join(letter if letter.isalnum() or letter == "_" else " " for letter in map(chr, range(128)))
BOM = "\xef\xbb\xbf"
WORD = re.compile(r"[A-Za-z_]\w*")
BRACKETS = {"(": re.compile(r"[()]"), "{": re.compile(r"[{}]")}

Span = tuple[int, int]


class Directive(NamedTuple):
    start: int
    end: int
    keyword: str
    rest: str


class Source:
    """A C++ file. `code` is its text without comments and directives."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.directives: list[Directive] = []
        self.uncommented = _COMMENT_OR_LITERAL.sub(_hide_comment, "   " + text[3:] if text.startswith(BOM) else text)
        self.code = _DIRECTIVE.sub(self._take_directive, "\n" + self.uncommented)[1:]

    def _take_directive(self, match: re.Match[str]) -> str:
        rest = _CONTINUATION.sub(" ", match[2]) if "\\" in match[2] else match[2]
        self.directives.append(Directive(match.start(), match.end() - 1, match[1], rest.strip()))
        return blank(match[0])

    @cached_property
    def _line_ends(self) -> list[int]:
        return list(accumulate(len(line) + 1 for line in self.text.split("\n")))

    def line_of(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset + 1) + 1

    def where(self, offset: int) -> str:
        return f"{self.path}:{self.line_of(offset)}"


def blank(text: str) -> str:
    """Spaces of the same length, with the same lines."""
    if "\n" not in text:
        return " " * len(text)
    return "\n".join([" " * len(line) for line in text.split("\n")])


def without_spans(code: str, spans: Iterable[Span]) -> str:
    """The code with these stretches hidden. They come in order."""
    parts: list[str] = []
    done = 0
    for start, end in spans:
        parts += (code[done:start], blank(code[start:end]))
        done = end
    return "".join([*parts, code[done:]])


def _hide_comment(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "/":
        return blank(text)
    if match["fence"] is not None and "\n" in text:  # a raw string's lines could pass for directives
        return '"(' + blank(text[2:-2]) + ')"'
    return text


def words_in(code: str) -> list[str]:
    """Names and numbers, also those in literals. It is several times faster than a regular expression."""
    return code.translate(_ONLY_WORDS).split()


def without_literals(code: str) -> str:
    """The code with each string and character literal hidden."""
    return re.sub(_LITERAL, _hide_literal, code) if '"' in code or "'" in code else code


def _hide_literal(match: re.Match[str]) -> str:
    return blank(match[0])


def end_of_item(code: str, start: int, *, macro: bool = False) -> int | None:
    """The offset of the comma or the bracket that ends an item of a list; None if nothing does.

    Only parentheses group the arguments of a macro.
    """
    depth = 0
    while match := _PUNCTUATION.search(code, start):
        token, start = match[0], match.end()
        if token in "\"'":
            literal = _COMMENT_OR_LITERAL.match(code, match.start())
            start = literal.end() if literal else start
        elif macro and token in "{}":
            continue
        elif token in "({":
            depth += 1
        elif not depth:
            return match.start()
        elif token != ",":
            depth -= 1
    return None


def arguments(code: str, opening: int, *, macro: bool = True) -> tuple[list[str], int] | None:
    """The arguments of the call whose parenthesis is at `opening`, and the offset after it."""
    closing = code.find(")", opening)
    inside = code[opening + 1 : closing]
    if closing > 0 and macro and "(" not in inside and '"' not in inside and "'" not in inside:
        return [argument.strip() for argument in inside.split(",")], closing + 1
    values, start = [], opening + 1
    while (end := end_of_item(code, start, macro=macro)) is not None:
        values.append(code[start:end].strip())
        start = end + 1
        if code[end] != ",":
            return values, start
    return None


def includes(source: Source) -> Iterator[tuple[Directive, str]]:
    """Each `#include` that names its file, with that name."""
    for directive in source.directives:
        if directive.keyword == "include" and directive.rest[:1] in ('"', "<"):
            yield directive, directive.rest[1:-1]
