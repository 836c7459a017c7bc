"""Reads what an item declares from its head, in which each pair of brackets is empty: `static int f() `."""

import re
from typing import NamedTuple

from opreduce.cpp.item import Kind
from opreduce.cpp.tokens import WORD

MACRO_LIKE = re.compile(r"\s*[A-Z][A-Z0-9]*_[A-Z0-9_]+\s*")

_ANGLES = re.compile(r"<[^<>]*>")
_ATTRIBUTE = re.compile(
    r"\[\[.{0,200}?\]\]|\b(?:__attribute__|__declspec|decltype|alignas|noexcept|explicit|requires|_Pragma|__pragma|_[A-Z]\w+_"
    r"|__launch_bounds__|__align__)\s*\(\)",
    re.DOTALL,
)
_OPERATOR = re.compile(r"\boperator\b\s*(?:\(\)\s*)?[^(]{0,200}(?=\(\))")
_CLASS = re.compile(  # `struct A::B final : C`
    r"\b(?:(?P<enum>enum)|class|struct|union)\b(?P<name>(?:[\w\s]|::|\(\))*?)(?:\bfinal\s*)?(?::(?!:).*)?$", re.DOTALL
)
_PASTED_FORWARD = re.compile(r"class\s+\w+\s*\(\)\s*")  # `class NAME_OF()`
_FUNCTION = re.compile(r"(?:\b(?P<owner>\w+)\s*::\s*)?(?P<name>~?\s*\b\w+)\s*\(\)")  # `A::f()`
_VARIABLE = re.compile(
    r"\b(?:(?P<owner>\w+)\s*::\s*)?(?P<name>\w+)\s*(?:\[[^\]]*\]\s*)*(?:=|\{\}|:(?!:)|$)"
)  # `A::x[] =`
_MEMBER_INITIALIZER = re.compile(r"\)[^:]*:(?!:).*[\w>]\s*$", re.DOTALL)  # `A() : x`, before `{1}`
_DEFINES_NOTHING = re.compile(r"\s*(?:static_assert|using\s+namespace|using\s+[\w:\s]+$|namespace\s|friend\b|$)")
_NAME_IN_PARENTHESES = re.compile(r"\(\s*\w*\s*[*&]?\s*(\w+)\s*\)\s*[(\[]")  # `(CALL *Name)(`
_POINTER_TO_FUNCTION = re.compile(r"[\w\s:*&]*\(\s*\w*\s*\*\s*(\w+)\s*\)\s*\(")  # `void (*name)(`
_KEYWORD = re.compile(r"void|bool|char|short|int|long|unsigned|float|double|auto|const|_*typeof_*")
_INSTANTIATION = re.compile(r"template(?!\s*<)")


class Declared(NamedTuple):
    kind: Kind
    names: tuple[str, ...] = ()
    owner: str = ""


class Head:
    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = _plain(text)
        self._before_braces, self._braces, self._after_braces = self.plain.partition("{}")
        self.declaration = self._before_braces.partition("=")[0]  # without an initializer
        self.words = self.declaration.split()

    @property
    def opens_class(self) -> bool:
        """Whether a brace after this head opens the members of a class."""
        return bool(_class_in(self.plain)) and "enum" not in self.plain.split()

    @property
    def opens_function(self) -> bool:
        if self.plain.rstrip().endswith(" requires") or _MEMBER_INITIALIZER.search(self.plain):
            return False
        return "()" in self.plain and "=" not in self.plain

    def declares(self, bare: str, *, has_body: bool, has_members: bool, in_class: bool) -> Declared:
        """`bare` is the whole item, and `has_body` says that it ends with a function's body."""
        if not has_body and _DEFINES_NOTHING.match(self.plain):
            return Declared(Kind.OTHER)
        if "typedef" in self.words or "using" in self.words or "concept" in self.words:
            return self._alias(bare, has_members)
        if _PASTED_FORWARD.fullmatch(self.plain):
            return Declared(Kind.FORWARD)
        if match := _class_in(self._before_braces):
            return self._class_or_enum(match, bare)
        if not has_body and (match := _POINTER_TO_FUNCTION.match(bare)):
            return Declared(Kind.VARIABLE, (match[1],))
        if match := _FUNCTION.search(self.declaration):
            return self._function(match, has_body, in_class)
        return Declared(Kind.UNKNOWN) if has_body else self._variables()

    def _alias(self, bare: str, has_members: bool) -> Declared:
        names = WORD.findall(self._after_braces if self._braces else self.declaration.partition("[")[0])[-1:]
        if "()" in self.declaration:
            names += _NAME_IN_PARENTHESES.findall(bare)[:1]
        if has_members:  # `typedef struct X {...} Y;`
            return Declared(Kind.CLASS, (*names, *WORD.findall(self._before_braces)[2:]))
        return Declared(Kind.ALIAS, tuple(names))

    def _class_or_enum(self, match: re.Match[str], bare: str) -> Declared:
        qualifier, _, last = match["name"].rpartition("::")
        owner = "".join(WORD.findall(qualifier.rpartition("::")[2])[-1:])
        if match["enum"]:  # its enumerators are among its names
            return Declared(Kind.ALIAS, tuple(WORD.findall(bare)[1:]) if self._braces else (), owner)
        words, variables = WORD.findall(last), WORD.findall(self._after_braces.partition("=")[0])
        if self._braces:
            kind = Kind.CLASS
        elif _INSTANTIATION.match(self.text):
            kind = Kind.INSTANTIATION
        else:
            kind = Kind.VARIABLE if len(words) > 1 else Kind.FORWARD  # `struct S s;` or `struct S;`
        return Declared(kind, (*words[-1:], *variables), owner)

    def _function(self, match: re.Match[str], has_body: bool, in_class: bool) -> Declared:
        owner = match["owner"] or ""
        if self._is_no_name(match, in_class):
            return Declared(Kind.UNKNOWN, (), owner)
        if has_body:
            kind = Kind.FUNCTION
        elif "=" in self.plain and not in_class and "delete" not in self.plain:
            kind = Kind.FUNCTION if "default" in self.plain else Kind.UNKNOWN  # perhaps a pointer to a function
        else:
            kind = Kind.INSTANTIATION if _INSTANTIATION.match(self.text) else Kind.PROTOTYPE
        return Declared(kind, ("".join(match["name"].split()),), owner)

    def _is_no_name(self, match: re.Match[str], in_class: bool) -> bool:
        """Whether the word before the first parenthesis is not the name of a function."""
        if _KEYWORD.fullmatch(match["name"].strip()):  # `void (*f())(int)`
            return True
        if in_class or match["owner"]:
            return False
        if _FUNCTION.match(self.declaration[match.end() :].lstrip()):  # `void SOME_MACRO() f()`
            return bool(MACRO_LIKE.fullmatch(match["name"]))
        return bool(MACRO_LIKE.fullmatch(self.declaration[: match.end("name")]))  # `SOME_MACRO() {...}`

    def _variables(self) -> Declared:
        first = _VARIABLE.search(self.plain)
        if first is None:
            return Declared(Kind.UNKNOWN)
        matches = map(_VARIABLE.search, self.plain.split(",")) if "," in self.declaration else [first]
        return Declared(Kind.VARIABLE, tuple(match["name"] for match in matches if match), first["owner"] or "")


def _plain(head: str) -> str:
    """A head without template arguments, attributes and the symbols of an operator's name."""
    if "operator" in head:
        head = _OPERATOR.sub("operator", head)
    if "<" in head:
        head, count = head.replace("->", "  "), 1
        while count:
            head, count = _ANGLES.subn(" ", head)
    return _ATTRIBUTE.sub(" ", head) if "()" in head or "[[" in head else head


def _class_in(plain: str) -> re.Match[str] | None:
    if "=" in plain or not ("class" in plain or "struct" in plain or "enum" in plain or "union" in plain):
        return None
    match = _CLASS.search(plain)
    is_function = match and match["name"].rstrip().endswith(")")  # `struct S f()`
    return None if is_function else match
