"""Which types a template is used with, so that its specializations for other types need not be reached."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from opreduce.core.closure import closure
from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind, without_declared
from opreduce.cpp.members import class_code
from opreduce.cpp.mentions import Mentions
from opreduce.cpp.tokens import WORD

# No two of these are one type under two names.
_DISTINCT = re.compile(r"float|double|bool|u?int(?:8|16|32|64)_t|MLFloat16|BFloat16|Eigen::half")
_DISTINCT_ARGUMENT = re.compile(rf"<\s*(?:{_DISTINCT.pattern})")
_FIRST_ARGUMENT = r"\s*<\s*([\w:]+)\s*[,>]"
_FIRST_PARAMETER = re.compile(r"\s*template\s*<\s*(?:typename|class)\s+(\w+)\s*[,>]")

# Where a template's first argument comes from: a distinct type, another template that passes its own on, or None
# if it may be any type.
_Origin = str | None


class Instance(NamedTuple):
    template: str
    argument: str  # its first


def specialized_for(item: Item) -> Instance | None:
    """Of `f<double>`, or of a member of `X<double>`."""
    if item.kind not in (Kind.FUNCTION, Kind.INSTANTIATION) or not item.names:
        return None
    if "<" not in item.head or not _DISTINCT_ARGUMENT.search(item.head):
        return None
    template = _template_of(item)
    argument = _declared_argument(item, template)
    return Instance(template, argument) if _DISTINCT.fullmatch(argument) else None


def needed_classes(index: Index) -> dict[Item, Item]:
    """Each function's specialization for a class that only its own source file knows, with that class."""
    needed: dict[Item, Item] = {}
    for items in (items for file, items in index.items.items() if not file.is_header):
        classes = {item.name: item for item in items if item.kind is Kind.CLASS and not item.is_template}
        private = {name for name in classes if len(index.named.get(name, ())) <= 1}
        for item in items:
            is_explicit = item.head.startswith("template") and not item.is_template
            if is_explicit and item.kind is Kind.FUNCTION and not item.owner:
                needed.update((item, classes[word]) for word in WORD.findall(item.head) if word in private)
    return needed


class Uses:
    """`users` has the reached items that mention each item."""

    def __init__(
        self,
        index: Index,
        mentions: Mentions,
        users: Mapping[Item, list[Item | None]],
        name_of_call: Callable[[Item], str | None],
    ) -> None:
        self._index, self._mentions, self._users, self._name_of_call = index, mentions, users, name_of_call
        self._origins: dict[str, set[_Origin]] = {}

    def include(self, template: str, argument: str) -> bool:
        start: list[_Origin] = [template]
        origins = closure(start, self._origins_of)
        return None in origins or argument in origins

    def rule_out(self, templates: Iterable[str], user: Item) -> bool:
        """Whether the item names some of the templates, and only with types that nothing else gives them."""
        spelt = [
            (name, one) for name in templates for one in re.findall(rf"\b{re.escape(name)}\s*<([^<>]*)", user.bare)
        ]
        return bool(spelt) and all(_DISTINCT.fullmatch(one) and not self.include(name, one) for name, one in spelt)

    def _origins_of(self, template: _Origin) -> set[_Origin]:
        if template is None or _DISTINCT.fullmatch(template):
            return set()
        if template not in self._origins:
            self._origins[template] = self._find_origins(template)
        return self._origins[template]

    def _find_origins(self, template: str) -> set[_Origin]:
        declarations = self._index.named.get(template, [])
        classes = [item for item in declarations if item.kind is Kind.CLASS]
        if not classes and (not declarations or self._index.files_with_member[template]):
            return {None}  # an unknown template, or a member, may be used anywhere
        inside = {*classes, *self._index.defined_outside.get(template, ())}
        inside.update(member for item in classes for member in item.members)
        origins: set[_Origin] = set()
        for user in {user for item in declarations for user in self._users.get(item, ())}:
            if user is None or self._mentions.is_indirect(template, user):
                return {None}
            for argument in self._arguments_given(template, user, is_inside=user in inside):
                origins.add(argument if _DISTINCT.fullmatch(argument) else _forwarding_template(user, argument))
        return origins

    def _arguments_given(self, template: str, user: Item, is_inside: bool) -> list[str]:
        """The first argument at each mention of the template. It is empty where it is deduced, or is no plain name."""
        code = class_code(user) if user.kind is Kind.CLASS else user.bare
        if user.kind is Kind.CALL and self._name_of_call(user):
            code = code.partition(",")[2]  # the first argument is only pasted
        if template in (user.owner, user.name):
            code = without_declared(template, code)
        if is_inside:  # there, a class's name alone means the class as it is
            code = re.sub(rf"(?<!::)\b{template}\b(?!\s*<)", " ", code)
        return re.findall(rf"(?<![\w.])(?<!->){re.escape(template)}\b(?:{_FIRST_ARGUMENT})?", code)


def _template_of(item: Item) -> str:
    return item.owner if item.owner and item.owner != item.scope else item.name


def _declared_argument(item: Item, template: str) -> str:
    """The `T` of a definition of `f<T>` or `X<T>::f`; empty if the head mentions the template elsewhere too."""
    found = re.findall(rf"\b{re.escape(template)}\b(?:{_FIRST_ARGUMENT})?", item.head.partition("(")[0])
    is_constructor = item.name.lstrip("~") == item.owner
    expected = 2 if is_constructor else 1
    return str(found[0]) if len(found) == expected else ""


def _forwarding_template(user: Item, argument: str) -> _Origin:
    """The user's template, if the argument is that template's own first one."""
    parameter = _FIRST_PARAMETER.match(user.head)
    if not parameter or parameter[1] != argument or user.kind not in (Kind.FUNCTION, Kind.CLASS) or not user.names:
        return None
    template = _template_of(user)
    if template == user.owner:
        return template if _declared_argument(user, template) == argument else None
    is_partial = re.search(rf"\b{re.escape(template)}\s*<", user.head.partition("(")[0].partition(" : ")[0])
    return None if is_partial else template
