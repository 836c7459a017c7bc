"""Splits a file into its namespace-scope items, and each class into its members. Bodies are not parsed.

An item ends at a `;`, or with a function's body. A macro that is called in an item's head is expanded.
"""

import re
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from opreduce.cpp.file import File
from opreduce.cpp.heads import MACRO_LIKE, Declared, Head
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.lists import is_piece_of
from opreduce.cpp.macros import DEPTH_LIMIT, FILE_LIMIT, Macro
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import BRACKETS, Span, arguments, without_literals

_ITEM_START = re.compile(r"[\s;]*(?:(?:public|private|protected)\s*:(?!:)[\s;]*)*(?P<word>\w*)")
_STOP = re.compile(r"[({;}]")
_STOP_OR_CLOSE = re.compile(r"[(){};]")
_WORD_CHARACTERS = string.ascii_letters + string.digits + "_"
_NAMESPACE = re.compile(
    r"\s*(?:(?:inline\s+)?namespace\b(?:[\w\s]*::)*\s*(?:inline\s+)?(?:(?P<name>\w+)(?:\s[\w\s]*)?)?|(?P<extern>extern)\s*)$"
)
_STATEMENTS = re.compile(r"[;{}]")
_PASSES_ON = re.compile(r"\w+\(\s*\w+\s*,\s*\w+\s*\)")  # `#define JOIN(a, b) PASTE(a, b)`
_GOES_ON = re.compile(r"\s{0,79}[{.]")  # after a macro's call
_TRY = re.compile(r"\btry\s*$")  # of a function whose whole body is a try block
_HANDLER = re.compile(r"\s*catch\s*\([^{};]*\{")
_HEAD_LIMIT = 10_000  # characters before an item's body


class UnbalancedError(Exception):
    """Brackets do not pair up, as when both branches of an `#if` open one."""


def outline(file: File, program: Program, is_opaque: Callable[[str], object]) -> list[Item]:
    """The items of a file. A call of an opaque macro is one item, and so is a file that cannot be split."""
    items = _items_of(file, program, is_opaque)
    for directive, included in file.includes:
        # What such an `#include` makes is not known. One inside an item belongs to that item.
        is_piece = included and is_piece_of(file, directive, included, program)
        if is_piece and not any(item.holds(directive) for item in items):
            items.append(Item(file, Kind.UNKNOWN, "", "", directive.start, directive.end))
    return items


def _items_of(file: File, program: Program, is_opaque: Callable[[str], object]) -> list[Item]:
    with suppress(UnbalancedError):
        return _split_file(_Expander(file, program, is_opaque), file.bare)
    with suppress(UnbalancedError):
        return _split_file(_Expander(file, program, is_opaque), _with_one_branch_of_brackets(file))
    return [whole(file)]


def whole(file: File) -> Item:
    return Item(file, Kind.UNKNOWN, file.code, file.bare, 0, len(file.code))


def closing(bare: str, opening: int) -> int:
    """The offset after the bracket that closes the one at `opening`."""
    kind, depth = bare[opening], 0
    for match in BRACKETS[kind].finditer(bare, opening):
        depth += 1 if match[0] == kind else -1
        if not depth:
            return match.end()
    raise UnbalancedError


def _split_file(expander: "_Expander", bare: str) -> list[Item]:
    place = _Place([])
    if _Splitter(expander, _Text(expander.file.code, bare), place, depth=0).split(0, len(bare)).head.strip():
        raise UnbalancedError
    return place.items


def _with_one_branch_of_brackets(file: File) -> str:
    """Where `#if` and `#else` each open a bracket that is closed once, only the first counts."""
    bare, directives = file.bare, file.source.directives
    for before, opening, after in zip(directives, directives[1:], directives[2:], strict=False):
        first, second = bare[before.end : opening.start], bare[opening.end : after.start]
        if opening.keyword.startswith("el") and _open_brackets(first) == _open_brackets(second) != (0, 0):
            bare = bare[: opening.end] + _STOP_OR_CLOSE.sub(" ", second) + bare[after.start :]
    return bare


def _open_brackets(bare: str) -> tuple[int, int]:
    return bare.count("{") - bare.count("}"), bare.count("(") - bare.count(")")


class _Text(NamedTuple):
    code: str
    bare: str
    call: Span | None = None  # in the file, if the text is a macro's expansion


class _Place(NamedTuple):
    items: list[Item]  # where the items go
    scope: str = ""
    is_local: bool = False
    in_class: bool = False
    has_c_linkage: bool = False


@dataclass(slots=True)
class _Draft:
    """The item that is being read. Its code is `expanded`, and then the text from `rest` on."""

    start: int
    rest: int
    head: str = ""
    expanded: str = ""
    members: list[Item] = field(default_factory=list)


@dataclass
class _Expander:
    file: File
    program: Program
    is_opaque: Callable[[str], object]
    budget: int = FILE_LIMIT

    def macros(self, name: str, offset: int) -> list[Macro]:
        if name not in self.program.macro_names or self.is_opaque(name):
            return []
        return [macro for macro in self.program.macros(name, self.file, offset) if macro.parameters is not None]

    def holds_statements(self, name: str, offset: int) -> bool:
        return any(_STATEMENTS.search(macro.body) for macro in self._plain_macros(name, offset))

    def other_spellings(self, name: str, offset: int) -> list[str]:
        """The single words that the name may be a macro for."""
        return [macro.body for macro in self._plain_macros(name, offset) if macro.body.isidentifier()]

    def _plain_macros(self, name: str, offset: int) -> list[Macro]:
        macros = self.program.macros(name, self.file, offset) if name in self.program.macro_names else []
        return [macro for macro in macros if macro.parameters is None]

    def expansions(self, macros: list[Macro], values: list[str], before: str) -> list[str]:
        bodies = [body for body in dict.fromkeys(macro.substitute(values) for macro in macros) if body is not None]
        self.budget -= sum(map(len, bodies)) + len(before) + 16
        if not bodies or self.budget < 0:
            raise UnbalancedError
        return [f"{before} {body}" for body in bodies]


class _Splitter:
    """Reads one stretch of code: a file, the inside of a namespace or a class, or a macro's expansion."""

    def __init__(self, expander: _Expander, text: _Text, place: _Place, depth: int) -> None:
        if depth > DEPTH_LIMIT:
            raise UnbalancedError
        self._expander, self._text, self._place, self._depth = expander, text, place, depth
        self._position = 0
        self._draft = _Draft(0, 0)

    def split(self, start: int, end: int) -> _Draft:
        """Adds the items to the place. Returns the one left unfinished, with all its code in `expanded`."""
        self._position, bare = start, self._text.bare
        while True:
            if not self._draft.head:
                self._begin_item(end)
            stop = _STOP.search(bare, self._position, end)
            if stop is None:
                self._draft.head += bare[self._position : end]
                self._draft.expanded += self._text.code[self._draft.rest : end]
                return self._draft
            self._read_up_to(stop.start(), end)

    def _begin_item(self, end: int) -> None:
        """A macro without parameters that holds whole statements is an item of its own."""
        while start := _ITEM_START.match(self._text.bare, self._position, end):
            self._position = start.start("word")
            self._draft = _Draft(self._position, self._position)
            if not self._expander.holds_statements(start["word"], self._span()[1]):
                return
            self._position = start.end()
            self._add(Declared(Kind.CALL), self._code(), is_local=False)

    def _read_up_to(self, stop: int, end: int) -> None:
        bare = self._text.bare
        mark, piece = bare[stop], bare[self._position : stop]
        if mark == "}" or len(self._draft.head) > _HEAD_LIMIT:
            raise UnbalancedError
        self._position = stop + 1 if mark == ";" else closing(bare, stop)
        self._draft.head += piece
        if mark == "(":
            self._read_parentheses(piece, stop)
        elif mark == "{":
            self._read_braces(piece, stop, end)
        else:
            self._finish(Head(self._draft.head))

    def _read_parentheses(self, piece: str, opening: int) -> None:
        draft = self._draft
        name_start = len(piece.rstrip().rstrip(_WORD_CHARACTERS))
        name = piece[name_start:].rstrip()
        macros = self._expander.macros(name, self._span()[1])
        if macros and "=" not in draft.head:
            self._expand(macros, opening - len(piece) + name_start, opening)
            return
        is_whole_item = draft.head.strip() == name and self._is_macro_on_its_own(name)
        draft.head += "()"
        if is_whole_item:
            self._add(Declared(Kind.CALL), self._code(), is_local=False)

    def _is_macro_on_its_own(self, name: str) -> bool:
        """Whether the call that was just read needs no `;` to be an item. In a class, it may be a constructor."""
        may_be_constructor = self._place.in_class and not self._expander.is_opaque(name)
        goes_on = _GOES_ON.match(self._text.bare, self._position)
        return bool(MACRO_LIKE.fullmatch(name)) and not may_be_constructor and not goes_on

    def _read_braces(self, piece: str, opening: int, end: int) -> None:
        place, draft = self._place, self._draft
        head = Head(draft.head)
        if namespace := _NAMESPACE.match(head.plain):
            name, is_extern = namespace["name"] or "", bool(namespace["extern"])
            is_local = place.is_local or not (name or is_extern)
            self._split_block(opening, _Place(place.items, name or place.scope, is_local, has_c_linkage=is_extern))
            draft.head = ""
            return
        if head.opens_class:
            self._split_block(opening, _Place(draft.members, place.scope, place.is_local, in_class=True))
        elif head.opens_function:
            while handler := _HANDLER.match(self._text.bare, self._position, end):
                self._position = closing(self._text.bare, handler.end() - 1)
            keyword = _TRY.search(piece) if "try" in piece else None
            self._finish(head, body=opening - len(keyword[0]) if keyword else opening)
            return
        draft.head += "{}"

    def _split_block(self, opening: int, place: _Place) -> None:
        end = self._position - 1
        rest = _Splitter(self._expander, self._text, place, self._depth + 1).split(opening + 1, end).expanded
        if rest.strip():
            kind, span = Kind.OTHER if place.in_class else Kind.UNKNOWN, self._text.call or (end, end)
            place.items.append(Item(self._expander.file, kind, rest, without_literals(rest), *span))

    def _expand(self, macros: list[Macro], name_start: int, opening: int) -> None:
        """Reads the draft again, with each variant of the macro in the call's place, and goes on from the first."""
        draft, items, call = self._draft, self._place.items, self._span()
        values, _ = arguments(self._text.code, opening) or ([], 0)
        if all(_PASSES_ON.fullmatch(macro.body) for macro in macros):  # the inner macro may paste what they stand for
            values = [min(self._expander.other_spellings(value, call[1]), default=value) for value in values]
        before = draft.expanded + self._text.code[draft.rest : name_start]
        count, unfinished = len(items), []
        for code in self._expander.expansions(macros, values, before):
            splitter = _Splitter(
                self._expander, _Text(code, without_literals(code), call), self._place, self._depth + 1
            )
            unfinished.append(splitter.split(0, len(code)))
        if len(unfinished) > 1 and len(items) > count:
            # The variants' items are all listed, so the call must not be rewritten from them.
            items.append(Item(self._expander.file, Kind.OTHER, "", "", *call))
        first, *others = unfinished
        for code in (other.expanded for other in others if "=" in other.head or "{" in other.head):
            items.append(Item(self._expander.file, Kind.UNKNOWN, code, without_literals(code), *call))
        draft.head = first.head + " " if first.head.strip() else ""
        draft.expanded, draft.members, draft.rest = first.expanded, first.members, self._position

    def _finish(self, head: Head, body: int | None = None) -> None:
        text, in_class = self._code(), self._place.in_class
        has_members = bool(self._draft.members)
        declared = head.declares(text.bare, has_body=body is not None, has_members=has_members, in_class=in_class)
        if spellings := self._expander.other_spellings(declared.names[0] if declared.names else "", self._span()[1]):
            is_class = declared.kind is Kind.CLASS  # perhaps `struct S FINAL {`
            declared = Declared(Kind.UNKNOWN) if is_class else declared._replace(names=(*declared.names, *spellings))
        is_local = "static" in head.words or ("inline" in head.words and not self._expander.file.is_header)
        self._add(declared, text, is_local and not in_class, None if self._text.call else body)

    def _add(self, declared: Declared, text: _Text, is_local: bool, body: int | None = None) -> None:
        draft, place = self._draft, self._place
        item = Item(self._expander.file, declared.kind, text.code, text.bare, *self._span(), draft.head, body)
        item.names, item.owner, item.members = declared.names, declared.owner, draft.members
        item.scope = declared.owner if declared.owner in self._expander.program.namespaces else place.scope
        item.is_local = place.is_local or is_local
        item.has_c_linkage = place.has_c_linkage or text.code.startswith('extern "C"')
        place.items.append(item)
        draft.head = ""

    def _span(self) -> Span:
        return self._text.call or (self._draft.start, self._position)

    def _code(self) -> _Text:
        """Of the draft, as far as it is read."""
        start, expanded = self._draft.rest, self._draft.expanded
        code, bare = self._text.code[start : self._position], self._text.bare[start : self._position]
        return _Text(f"{expanded} {code}", f"{without_literals(expanded)} {bare}") if expanded else _Text(code, bare)
