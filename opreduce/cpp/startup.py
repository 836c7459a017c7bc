"""The code that may run when a file is loaded, with no caller. Only what is provably plain data does not count."""

import re
from functools import reduce
from operator import or_

from opreduce.cpp.heads import Head
from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind, with_members, without_declared
from opreduce.cpp.macros import DEPTH_LIMIT
from opreduce.cpp.mentions import Mentions
from opreduce.cpp.tokens import WORD
from opreduce.cpp.type_names import TypeNames, types_named_by

_SCALAR = re.compile(
    r"(?:std::)?(?:bool|char|short|int|long|signed|unsigned|float|double|wchar_t|char\d+_t|byte"
    r"|u?int(?:\d+|ptr|max)_t|s?size_t|ptrdiff_t)"
)
_ATTRIBUTE = r"(?:__attribute__\s*\(|__declspec|\[\[)[^;{}]{0,200}?\b_*"
# With the first, linking a definition has an effect. With the second, the loader may look it up by name.
_EFFECTIVE = re.compile(_ATTRIBUTE + r"(?:constructor|destructor|used|retain|weak|section)_*\b")
_EXPORTING = re.compile(_ATTRIBUTE + r"""(?:dllexport_*\b|visibility_*\s*\(\s*"default)""")
_MARKING_MACROS = {"EMSCRIPTEN_KEEPALIVE"}  # a system header makes it such an attribute
_EFFECT = re.compile(
    r"[\w>\])]\s*[({]"  # a call, or a temporary object
    r"|\bnew\b|\+\+|--|(?<![=!<>])=(?!=)"
)
_HARMLESS = re.compile(r"\bsizeof\s*\(|\.\w+\s*=(?!=)")  # `.field =` in braces
# `[] { T t; t.field = name; return t; }();`
_FILLED_IN = re.compile(
    r"\s*\[\s*\]\s*(?:\(\s*\)\s*)?\{\s*(?P<type>\w+)\s+(\w+)\s*(?:\{\s*\})?;"
    r"(?:\s*(?:\2\.\w+\s*=[^;(){}=]*|static_assert\b[^;]*);)*\s*return\s+\2\s*;\s*\}\s*\(\s*\)\s*;"
)
_INITIALIZER = re.compile(r"=|(?=\{)")
_PARAMETERS = re.compile(r"[^(]*\(\s*(?:\)|const\b|(?!new\b|not\b|sizeof\b)[\w:]+\s+\w)")  # `f()`, `f(int x`


class Startup:
    def __init__(self, index: Index, mentions: Mentions, types: TypeNames) -> None:
        self._index, self._mentions, self._types = index, mentions, types
        self._macros_with_effect = mentions.macros_with(_has_effect)
        self._plain: dict[Item, bool] = {}
        self._depth = 0
        self._effective = self._names_with(_EFFECTIVE, _MARKING_MACROS)
        self._marked = self._effective | self._names_with(_EXPORTING, set())

    def running(self, item: Item) -> list[Item]:
        """The item if it may run code at the start, and those of a class's members that may."""
        if item.kind is not Kind.CLASS:
            return [item] if self._runs(item) else []
        members = [one for one in with_members(item.members) if self.is_marked(one) or self._is_running_member(one)]
        has_instance = len(item.names) > 1 and "typedef" not in item.head  # `struct S {...} s;`
        is_plain = not has_instance or (self._is_plain(item) and self._is_constant(item.bare.rpartition("}")[2], item))
        return members if is_plain else [item, *members]

    def side_effects(self, items: list[Item]) -> list[Item]:
        """What may run at the start among these items, and has a name that no code mentions."""
        running = (one for item in items for one in self.running(item))
        return [one for one in running if one.kind is Kind.UNKNOWN or not self._is_mentioned(one)]

    def is_marked(self, item: Item) -> bool:
        """Whether an attribute such as `constructor` or `used` hands the definition to the loader."""
        return item.is_definition and item.name in self._marked

    def is_only_exported(self, item: Item) -> bool:
        """Whether it is a function that does nothing until another program calls it."""
        return item.kind is Kind.FUNCTION and item.name not in self._effective

    def _names_with(self, attribute: re.Pattern[str], known_macros: set[str]) -> set[str]:
        """An attribute on one declaration counts for all of that name."""
        macros = self._mentions.macros_with(attribute.search) | known_macros
        return {one.name for one in (*self._index.top_level, *self._index.members) if _has(attribute, one, macros)}

    def _runs(self, item: Item) -> bool:
        if item.kind in (Kind.UNKNOWN, Kind.CALL) or self.is_marked(item):
            return True
        if item.kind is Kind.PROTOTYPE:
            return self._may_be_variable(item)
        if item.kind is not Kind.VARIABLE or item.is_extern or "constexpr" in item.head:
            return False
        return not self._is_plain(item)

    def _is_running_member(self, member: Item) -> bool:
        return member.kind is Kind.VARIABLE and "inline" in member.head.split() and self._runs(member)

    def _may_be_variable(self, prototype: Item) -> bool:
        """`static T t(x);` looks like a prototype."""
        may_define = not prototype.file.is_header or prototype.is_local or "inline" in prototype.head
        if not may_define or "template" in prototype.head or _PARAMETERS.match(prototype.code):
            return False
        return all(one.kind is not Kind.FUNCTION for one in self._index.named.get(prototype.name, ()))

    def _is_plain(self, item: Item) -> bool:
        """Whether no code runs to make this variable, or to make and destroy a value of this type."""
        if item not in self._plain and self._depth < DEPTH_LIMIT:
            self._plain[item] = False  # should it depend on itself
            self._depth += 1
            if item.kind is Kind.CLASS:
                self._plain[item] = self._is_plain_class(item)
            else:
                self._plain[item] = self._has_plain_type(item) and self._has_constant_value(item)
            self._depth -= 1
        return self._plain.get(item, False)

    def _is_plain_class(self, owner: Item) -> bool:
        for member in owner.members:
            is_field = member.kind in (Kind.VARIABLE, Kind.CLASS) and "static" not in member.head.split()
            is_special = member.name.lstrip("~") in owner.names  # a constructor or a destructor
            if is_special or member.kind in (Kind.UNKNOWN, Kind.CALL) or (is_field and not self._is_plain(member)):
                return False
        is_understood = owner not in self._index.included
        return is_understood and all(self._is_plain_type(base, owner) for base in types_named_by(owner))

    def _has_plain_type(self, item: Item) -> bool:
        head = Head(item.head)
        declaration = head.plain if item.kind is Kind.ALIAS else head.declaration
        is_pointer = "()" in declaration or all("*" in declarator for declarator in declaration.split(","))
        if is_pointer or "enum" in head.words:
            return True
        # Beside a type, a macro stands for a specifier.
        types = [name for name in types_named_by(item) if name not in self._index.program.macro_names]
        return bool(types) and all(self._is_plain_type(name, item) for name in types)

    def _is_plain_type(self, name: str, user: Item) -> bool:
        if _SCALAR.fullmatch(name):
            return True
        definitions = self._types.find(name, user)
        return bool(definitions) and all(map(self._is_plain, definitions))

    def _has_constant_value(self, item: Item) -> bool:
        start = _INITIALIZER.search(item.bare)
        if item.kind is not Kind.VARIABLE or start is None:
            return True
        value = item.bare[start.end() :]
        if filled := _FILLED_IN.match(value):
            return self._is_plain_type(filled["type"], item) and self._macros_with_effect.isdisjoint(
                WORD.findall(value)
            )
        return item not in self._index.included and self._is_constant(value, item)

    def _is_constant(self, value: str, user: Item) -> bool:
        """An object among the operands may bring an operator or a conversion with it."""
        words = set(WORD.findall(value))
        if _has_effect(value) or not self._macros_with_effect.isdisjoint(words):
            return False
        operands = (one for word in words for one in self._index.named.get(word, ()) if one.file.bit & user.file.sees)
        return all(self._has_plain_type(one) for one in operands if one.kind is Kind.VARIABLE)

    def _is_mentioned(self, item: Item) -> bool:
        """Whether code in the item's own file, or in one that sees a declaration of it, has one of its names."""
        for name in item.names[1:] if item.kind is Kind.CLASS else item.names:
            others = [] if item.is_local else self._index.named.get(name, [])
            declaring = reduce(or_, (one.file.bit for one in others if not one.is_definition), item.file.bit)
            files = [file for file in self._index.items if file.sees & declaring and name in file.bare]
            if any(self._mentions_name(user, name) for file in files for user in self._index.items[file]):
                return True
        return False

    def _mentions_name(self, user: Item, name: str) -> bool:
        if name not in user.bare:
            return False
        declares = any(name in one.names for one in with_members([user]))
        return name in self._mentions.of(without_declared(name, user.bare) if declares else user.bare, user.file)


def _has_effect(value: str) -> bool:
    return bool(_EFFECT.search(_HARMLESS.sub(" ", value)))


def _has(attribute: re.Pattern[str], item: Item, macros: set[str]) -> bool:
    """`macros` are those that stand for such an attribute."""
    if item.kind not in (Kind.FUNCTION, Kind.PROTOTYPE, Kind.VARIABLE):
        return False
    has_attribute = "__" in item.head or "[[" in item.head
    if has_attribute and attribute.search(item.code.partition("{")[0]):
        return True
    return not macros.isdisjoint(item.head.split())
