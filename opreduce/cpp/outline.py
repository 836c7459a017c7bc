"""Splits a file into its namespace-scope items, and each class into its members. Bodies are not parsed."""

import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from itertools import accumulate

from opreduce.cpp.macros import DEPTH_LIMIT, FILE_LIMIT, Macro
from opreduce.cpp.mentions import WORD
from opreduce.cpp.program import File, Program
from opreduce.cpp.tokens import arguments, without_literals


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


class Item:
    """`start` and `end` are in the file; an item that a macro made has the span of the macro's call."""

    def __init__(self, file: File, kind: Kind, code: str, bare: str, start: int, end: int) -> None:
        self.file, self.kind, self.code, self.bare, self.start, self.end = file, kind, code, bare, start, end
        self.head = ""  # what precedes the body, with each pair of brackets emptied
        self.body: int | None = None  # the offset of a function's body, if no macro made it
        self.names: tuple[str, ...] = ()
        self.owner = ""  # the X of X::name
        self.scope = ""  # the innermost named namespace
        self.is_local = False  # to its translation unit
        self.members: list[Item] = []

    @property
    def is_template(self) -> bool:
        return "template" in self.head and bool(_PRIMARY_TEMPLATE.search(self.head))

    @property
    def is_extern(self) -> bool:
        """Whether a variable is only declared here."""
        return "extern" in self.head and "=" not in self.head and "{" not in self.head

    @property
    def is_balanced(self) -> bool:
        """Whether each bracket inside closes. Where both branches of an `#if` open one, some do not."""
        for opening, brackets in _BRACKETS.items():
            depths = list(accumulate((1 if one == opening else -1 for one in brackets.findall(self.bare)), initial=0))
            if depths[-1] or min(depths):
                return False
        return True

    def piece(self, start: int, end: int) -> "Item":
        """A stretch of the item's code, as an item of its own. The stretch must not come from a macro."""
        shift = self.end - len(self.bare)
        return Item(self.file, Kind.OTHER, self.code[start:end], self.bare[start:end], start + shift, end + shift)

    def __str__(self) -> str:
        name = "::".join(filter(None, (self.owner, *self.names[:1])))
        return name or " ".join(self.bare[:200].split())[:60]


class UnbalancedError(Exception):
    """Brackets do not pair up, as when both branches of an `#if` open one."""


_SPACE = re.compile(r"[\s;]*(?:(?:public|private|protected)\s*:(?!:)[\s;]*)*")
_STOP = re.compile(r"[({;}]")
_STOP_OR_CLOSE = re.compile(r"[(){};]")
_BRACKETS = {"(": re.compile(r"[()]"), "{": re.compile(r"[{}]")}
_PASTED_FORWARD = re.compile(r"class\s+\w+\s*\(\)\s*")
_HANDLER = re.compile(r"\s*catch\s*\([^{};]*\{")  # of a function whose whole body is a try block
_TRY = re.compile(r"\btry\s*$")
_LAST_WORD = re.compile(r"\b([A-Za-z_]\w*)\s*$")
_ANGLES = re.compile(r"<[^<>]*>")
_NOISE = re.compile(
    r"\[\[.{0,200}?\]\]|\b(?:__attribute__|__declspec|decltype|alignas|noexcept|_Pragma|__pragma|_[A-Z]\w+_)\s*\(\)",
    re.DOTALL,
)
_OPERATOR = re.compile(r"\boperator\b\s*(?:\(\)\s*)?[^(]{0,200}(?=\(\))")
_PRIMARY_TEMPLATE = re.compile(r"\btemplate\s*<\s*[^\s>]")
_NAMESPACE = re.compile(r"\s*(?:(?:inline\s+)?namespace\b\s*([\w:\s]*?)|(extern))\s*$")
_CALLED = re.compile(r"(?:(\w+)\s*::\s*)?(~?\s*\w+)\s*\(\)")
_CLASS = re.compile(r"\b(?:(enum)|class|struct|union)\b((?:[\w\s]|::|\(\))*?)(?:\bfinal\s*)?(?::(?!:).*)?$", re.DOTALL)
_DECLARATOR = re.compile(r"(?:(\w+)\s*::\s*)?(\w+)\s*(?:\[[^\]]*\]\s*)*(?:=|\{\}|:(?!:)|$)")
_MEMBER_INITIALIZER = re.compile(r"\)[^:]*:(?!:).*[\w>]\s*$", re.DOTALL)
_MACRO_LIKE = re.compile(r"\s*[A-Z][A-Z0-9]*_[A-Z0-9_]+\s*")
_DEFINES_NOTHING = re.compile(r"\s*(?:static_assert|using\s+namespace|using\s+[\w:\s]+$|namespace\s|friend\b|$)")
_POINTER_NAME = re.compile(r"\(\s*\w*\s*[*&]?\s*(\w+)\s*\)\s*[(\[]")
_POINTER_TO_FUNCTION = re.compile(r"[\w\s:*&]*\(\s*\w*\s*\*\s*(\w+)\s*\)\s*\(")
_HEAD_LIMIT = 10_000  # characters before an item's body


def outline(file: File, program: Program, is_opaque: Callable[[str], object]) -> list[Item]:
    """The items of a file. A call of an opaque macro is one item."""
    for bare in (file.bare, None):
        items: list[Item] = []
        bare = bare or _with_one_branch_of_brackets(file)
        with suppress(UnbalancedError):
            if (
                not _Splitter(file, program, is_opaque)
                .split(file.code, bare, 0, len(bare), _Place(items), None, 0)[0]
                .strip()
            ):
                return items
    return [whole(file)]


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


def whole(file: File) -> Item:
    return Item(file, Kind.UNKNOWN, file.code, file.bare, 0, len(file.code))


def closing(bare: str, opening: int) -> int:
    """The offset after the bracket that closes the one at `opening`."""
    kind, depth = bare[opening], 0
    for match in _BRACKETS[kind].finditer(bare, opening):
        depth += 1 if match[0] == kind else -1
        if not depth:
            return match.end()
    raise UnbalancedError


class _Place:
    __slots__ = ("in_class", "is_local", "items", "scope")

    def __init__(self, items: list[Item], scope: str = "", is_local: bool = False, in_class: bool = False) -> None:
        self.items, self.scope, self.is_local, self.in_class = items, scope, is_local, in_class


class _Splitter:
    def __init__(self, file: File, program: Program, is_opaque: Callable[[str], object]) -> None:
        self._file, self._program, self._is_opaque = file, program, is_opaque
        self._budget = FILE_LIMIT

    def split(
        self, code: str, bare: str, position: int, end: int, place: _Place, call: tuple[int, int] | None, depth: int
    ) -> tuple[str, str]:
        """Add the items of a stretch of code. Returns the head and the code of an item left unfinished."""
        if depth > DEPTH_LIMIT:
            raise UnbalancedError
        head = carried = ""  # `carried` is the part of the item's code that a macro made
        start = own = position
        members: list[Item] = []
        while True:
            if not head:
                space = _SPACE.match(bare, position, end)
                start = own = position = space.end() if space else position
                carried, members = "", []
            stop = _STOP.search(bare, position, end)
            if stop is None:
                return head + bare[position:end], carried + code[own:end]
            at, mark, piece = stop.start(), stop[0], bare[position : stop.start()]
            if mark == "}" or len(head) > _HEAD_LIMIT:
                raise UnbalancedError
            position = at + 1 if mark == ";" else closing(bare, at)
            kind = None
            if mark == "(":
                word = _LAST_WORD.search(piece, max(len(piece) - 100, 0))
                name, first = (word[1], not (head + piece[: word.start()]).strip()) if word else ("", False)
                span = call or (start, position)
                if word and (macros := self._macros(name, span[1])) and "=" not in head + piece:
                    before = carried + code[own : at - len(piece) + word.start()]
                    head, carried = self._expand(macros, before, code, at, place, span, depth)
                    head, own = head.strip() and head + " ", position
                    continue
                head += piece + "()"
                if not first or not _MACRO_LIKE.fullmatch(name) or (place.in_class and not self._is_opaque(name)):
                    continue
                if bare[position : position + 80].lstrip().startswith(("{", ".")):
                    continue
                kind = Kind.CALL
            elif mark == "{":
                head += piece
                if namespace := _NAMESPACE.match(head):
                    name = (namespace[1] or "").rpartition(":")[2].strip()
                    inner = _Place(place.items, name or place.scope, place.is_local or not (name or namespace[2]))
                    self._split_block(code, bare, at, position, inner, call, depth)
                    head = ""
                    continue
                plain = _plain(head)
                if _class_match(plain) and "enum" not in plain.split():
                    inner = _Place(members, place.scope, place.is_local, in_class=True)
                    self._split_block(code, bare, at, position, inner, call, depth)
                elif "()" in plain and "=" not in plain and not _MEMBER_INITIALIZER.search(plain):
                    kind = Kind.FUNCTION
                    while handler := _HANDLER.match(bare, position, end):
                        position = closing(bare, handler.end() - 1)
                    at -= len(piece) - len(piece.rstrip().removesuffix("try")) if _TRY.search(piece) else 0
                if kind is None:
                    head += "{}"
                    continue
            else:
                head += piece
            text, bare_text = code[own:position], bare[own:position]
            if carried:
                text, bare_text = f"{carried} {text}", f"{without_literals(carried)} {bare_text}"
            item = Item(self._file, kind or Kind.UNKNOWN, text, bare_text, *(call or (start, position)))
            item.head, item.members, item.scope, item.is_local = head, members, place.scope, place.is_local
            item.body = at if kind is Kind.FUNCTION and not call else None
            if kind is not Kind.CALL:
                _classify(item, place.in_class)
            place.items.append(item)
            head = ""

    def _split_block(
        self, code: str, bare: str, opening: int, after: int, place: _Place, call: tuple[int, int] | None, depth: int
    ) -> None:
        _, rest = self.split(code, bare, opening + 1, after - 1, place, call, depth + 1)
        if rest.strip():
            kind = Kind.OTHER if place.in_class else Kind.UNKNOWN
            place.items.append(Item(self._file, kind, rest, without_literals(rest), *(call or (after - 1, after - 1))))

    def _macros(self, name: str, offset: int) -> list[Macro]:
        if name not in self._program.macro_names or self._is_opaque(name):
            return []
        return [macro for macro in self._program.macros(name, self._file, offset) if macro.parameters is not None]

    def _expand(
        self, macros: list[Macro], before: str, code: str, at: int, place: _Place, span: tuple[int, int], depth: int
    ) -> tuple[str, str]:
        values, _ = arguments(code, at) or ([], 0)
        bodies = [body for body in dict.fromkeys(macro.substitute(values) for macro in macros) if body is not None]
        self._budget -= sum(map(len, bodies)) + len(before) + 16
        if not bodies or self._budget < 0:
            raise UnbalancedError
        count, rests = len(place.items), []
        for text in (f"{before} {body}" for body in bodies):
            rests.append(self.split(text, without_literals(text), 0, len(text), place, span, depth + 1))
        if len(bodies) > 1 and len(place.items) > count:
            # The variants' items are all listed, so the call must not be rewritten from them.
            place.items.append(Item(self._file, Kind.OTHER, "", "", *span))
        return rests[0]


def _plain(head: str) -> str:
    """A head without template arguments, attributes and the symbols of an operator's name."""
    if "operator" in head:
        head = _OPERATOR.sub("operator", head)
    if "<" in head:
        head, count = head.replace("->", "  "), 1
        while count:
            head, count = _ANGLES.subn(" ", head)
    return _NOISE.sub(" ", head)


def _class_match(plain: str) -> re.Match[str] | None:
    match = _CLASS.search(plain)
    # `struct S f()` is a function.
    return match if match and "=" not in plain and not match[2].rstrip().endswith(")") else None


def _classify(item: Item, in_class: bool) -> None:
    plain = _plain(item.head)
    before_body, has_body, after_body = plain.partition("{}")
    declared = before_body.partition("=")[0]
    words = declared.split()
    is_inline = "inline" in words and not item.file.is_header
    item.is_local |= ("static" in words or is_inline) and not in_class
    if item.kind is not Kind.FUNCTION and _DEFINES_NOTHING.match(plain):
        item.kind = Kind.OTHER
    elif "typedef" in words or "using" in words or "concept" in words:
        item.kind = Kind.ALIAS
        item.names = (*WORD.findall(after_body if has_body else declared.partition("[")[0])[-1:],)
        item.names += (*_POINTER_NAME.findall(item.bare)[:1],) if "()" in declared else ()
        if item.members:  # typedef struct X {...} Y;
            item.kind, item.names = Kind.CLASS, (*item.names, *WORD.findall(before_body)[2:])
    elif _PASTED_FORWARD.fullmatch(plain):
        item.kind = Kind.FORWARD
    elif match := _class_match(before_body):
        _classify_class(item, match, bool(has_body), after_body)
    elif item.kind is not Kind.FUNCTION and (match := _POINTER_TO_FUNCTION.match(item.bare)):
        item.kind, item.names = Kind.VARIABLE, (match[1],)
    elif match := _CALLED.search(declared):
        item.owner, item.names = match[1] or "", ("".join(match[2].split()),)
        if item.kind is not Kind.FUNCTION:
            item.kind = Kind.INSTANTIATION if _is_instantiation(item.head) else Kind.PROTOTYPE
            if "=" in plain and not in_class and "delete" not in plain:  # `= default`, or a pointer to a function
                item.kind = Kind.FUNCTION if "default" in plain else Kind.UNKNOWN
        if _MACRO_LIKE.fullmatch(declared[: match.end() - 2]) and not in_class:
            item.kind, item.names = Kind.UNKNOWN, ()
    elif match := _DECLARATOR.search(plain):
        item.kind, item.owner, item.names = Kind.VARIABLE, match[1] or "", (match[2],)
        if "," in declared:
            item.names = tuple(found[2] for found in map(_DECLARATOR.search, plain.split(",")) if found)
    else:
        item.kind = Kind.UNKNOWN


def _classify_class(item: Item, match: re.Match[str], has_body: bool, after_body: str) -> None:
    *outer, last = match[2].split("::")
    item.names = (*WORD.findall(last)[-1:], *WORD.findall(after_body.partition("=")[0]))
    item.owner = "".join(WORD.findall(outer[-1])[-1:]) if outer else ""
    if match[1]:
        item.kind, item.names = Kind.ALIAS, tuple(WORD.findall(item.bare)[1:]) if has_body else ()
    elif has_body:
        item.kind = Kind.CLASS
    else:
        item.kind = Kind.INSTANTIATION if _is_instantiation(item.head) else Kind.FORWARD
        if len(WORD.findall(last)) > 1 and item.kind is Kind.FORWARD:  # struct S s;
            item.kind = Kind.VARIABLE


def _is_instantiation(head: str) -> bool:
    return head.startswith("template") and not head[8:].lstrip().startswith("<")
