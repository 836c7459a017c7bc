"""Tells a function's overloads apart by the number of arguments, and by arguments of an enum type."""

import re
from functools import lru_cache

from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.mentions import Mentions
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import WORD, arguments

_FUNCTIONS = (Kind.FUNCTION, Kind.PROTOTYPE)
# A comma here may belong to a template, a lambda's capture or a parameter pack.
_UNCOUNTABLE = re.compile(r"<[^<>;()]*,|\[[^\]]*,|\.\.\.")
_INTEGERS = ("size_t ", "int ", "bool ")


def may_be_called(target: Item, caller: Item, index: Index, mentions: Mentions) -> bool:
    """A mention whose arguments cannot be counted may mean any overload."""
    name = target.name
    if target.kind not in _FUNCTIONS:
        return True
    overloads = [one for one in index.named.get(name, ()) if one.kind in _FUNCTIONS]
    if len(overloads) < 3:  # one function has a prototype and a definition
        return True
    calls = _argument_lists(caller, name, index.program)
    if caller.name == name:
        calls = calls[1:]  # the first list has its own parameters
    parameters, others = _parameters(target, index), [_parameters(one, index) for one in overloads]
    if parameters is None or not calls or None in calls or None in others or mentions.is_indirect(name, caller):
        return True
    # Default arguments may stand in the target's prototype, which has as many parameters.
    alike = {
        one: other for one, other in zip(overloads, others, strict=True) if other and len(other) == len(parameters)
    }
    defaults = max((sum("=" in parameter for parameter in other) for other in alike.values()), default=0)
    fitting = [call for call in calls if call is not None and 0 <= len(parameters) - len(call) <= defaults]
    rivals = [other for one, other in alike.items() if one.scope == target.scope and _is_declared_for(one, caller)]
    return any(not any(_fits_better(one, parameters, call, caller, index) for one in rivals) for call in fitting)


def _is_declared_for(function: Item, caller: Item) -> bool:
    if function.file is caller.file:
        return function.start <= caller.start
    return bool(function.file.bit & caller.file.sees)


def _fits_better(rival: list[str], parameters: list[str], call: list[str], caller: Item, index: Index) -> bool:
    """Whether an argument is of an enum type that the rival takes, where the other wants a built-in integer."""
    for theirs, ours, value in zip(rival, parameters, call, strict=False):
        their_type = WORD.search(theirs.replace("const ", ""))
        if (
            their_type
            and ours.replace("const ", "").startswith(_INTEGERS)
            and _is_of_enum(value, their_type[0], caller, index)
        ):
            return True
    return False


def _is_of_enum(value: str, enum: str, caller: Item, index: Index) -> bool:
    """Whether the value is an enumerator, a `?:` between two, or a variable that the caller declares as the enum."""
    enumerators = {name for one in index.named.get(enum, ()) if "enum" in one.head for name in one.names}
    if {result.strip() for result in value.rpartition("?")[2].split(":")} <= enumerators:
        return True
    return bool(enumerators and value.isidentifier() and re.search(rf"\b{enum}\s+{value}\b", caller.bare))


def _parameters(function: Item, index: Index) -> list[str] | None:
    lists = _argument_lists(function, function.name, index.program)
    return lists[0] if lists else None


@lru_cache(maxsize=4096)
def _argument_lists(item: Item, name: str, program: Program) -> list[list[str] | None]:
    """The arguments at each mention of the name; None where it is no plain call."""
    lists: list[list[str] | None] = []
    for match in re.finditer(rf"\b{name}\b\s*(\()?", item.bare):
        call = arguments(item.bare, match.end() - 1, macro=False) if match[1] else None
        if call is None or not _is_countable(item.piece(match.start(), call[1]), program):
            lists.append(None)
        else:
            lists.append([] if call[0] in ([""], ["void"]) else call[0])
    return lists


def _is_countable(call: Item, program: Program) -> bool:
    """A macro, or the branches of an `#if`, may stand for any number of arguments."""
    has_macro = not program.macro_names.isdisjoint(WORD.findall(call.bare))
    has_directive = any(map(call.holds, call.file.source.directives))
    return not (has_macro or has_directive or _UNCOUNTABLE.search(call.bare))
