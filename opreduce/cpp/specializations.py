"""Which element types a template is used with, so that its specializations for other types need not be reached."""

import re
from collections.abc import Callable, Iterable, Iterator

from opreduce.core.closure import closure
from opreduce.cpp.outline import Item, Kind

# No two of these are one type under two names.
_DISTINCT = re.compile(r"float|double|bool|u?int(?:8|16|32|64)_t|MLFloat16|BFloat16|Eigen::half")
_DISTINCT_ARGUMENT = re.compile(rf"<\s*(?:{_DISTINCT.pattern})")
_FIRST_ARGUMENT = r"\s*<\s*([\w:]+)\s*[,>]"
_FIRST_PARAMETER = re.compile(r"\s*template\s*<\s*(?:typename|class)\s+(\w+)\s*[,>]")
_ANY = ""


def specialized_for(item: Item) -> tuple[str, str] | None:
    """The template and its first argument, for `f<double>` or a member of `X<double>`."""
    if item.kind not in (Kind.FUNCTION, Kind.INSTANTIATION) or not item.names:
        return None
    if "<" not in item.head or not _DISTINCT_ARGUMENT.search(item.head):
        return None
    template = _template_of(item)
    argument = _declared_argument(item, template)
    return (template, argument) if argument and _DISTINCT.fullmatch(argument) else None


def _template_of(item: Item) -> str:
    return item.owner if item.owner and item.owner != item.scope else item.names[0]


def _declared_argument(item: Item, template: str) -> str | None:
    found = re.findall(rf"\b{re.escape(template)}\b(?:{_FIRST_ARGUMENT})?", item.head.partition("(")[0])
    is_constructor = item.owner and item.names[0].lstrip("~") == item.owner
    return found[0] or None if len(found) == 1 + bool(is_constructor) else None


class Uses:
    """`users` gives each item that mentions a template, with its code. That is None if a macro hides a mention."""

    def __init__(self, users: Callable[[str], Iterable[tuple[Item, str] | None]]) -> None:
        self._users = users
        self._passed: dict[str, set[str]] = {}

    def include(self, template: str, argument: str) -> bool:
        # The walk goes from a template to those that pass their own argument on to it, and ends at types.
        found = closure([template], self._passed_to)
        return _ANY in found or argument in found

    def rule_out(self, templates: Iterable[str], user: Item) -> bool:
        """Whether the item names some of the templates, and only with types that nothing else gives them."""
        spelt = [
            (name, one) for name in templates for one in re.findall(rf"\b{re.escape(name)}\s*<([^<>]*)", user.bare)
        ]
        return bool(spelt) and all(_DISTINCT.fullmatch(one) and not self.include(name, one) for name, one in spelt)

    def _passed_to(self, template: str) -> set[str]:
        if template not in self._passed:
            is_type = template == _ANY or _DISTINCT.fullmatch(template)
            users = () if is_type else self._users(template)
            self._passed[template] = {one for user in users for one in (_passed(template, *user) if user else [_ANY])}
        return self._passed[template]


def _passed(template: str, user: Item, code: str) -> Iterator[str]:
    for argument in re.findall(rf"(?<![\w.])(?<!->){re.escape(template)}\b(?:{_FIRST_ARGUMENT})?", code):
        yield argument if _DISTINCT.fullmatch(argument) else _forwarder(user, argument)


def _forwarder(user: Item, argument: str) -> str:
    """The user's template, if the argument is that template's own first one."""
    parameter = _FIRST_PARAMETER.match(user.head)
    if not parameter or parameter[1] != argument or user.kind not in (Kind.FUNCTION, Kind.CLASS) or not user.names:
        return _ANY
    template = _template_of(user)
    if template != user.names[0] or user.owner == template:
        return template if _declared_argument(user, template) == argument else _ANY
    is_partial = re.search(rf"\b{re.escape(template)}\s*<", user.head.partition("(")[0].partition(" : ")[0])
    return _ANY if is_partial else template
