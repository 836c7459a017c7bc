"""Tells a function's overloads apart by the number of arguments, and by arguments of an enum type."""

import re
from collections.abc import Mapping
from functools import lru_cache

from opreduce.cpp.mentions import WORD
from opreduce.cpp.outline import Item, Kind
from opreduce.cpp.tokens import arguments

_FUNCTIONS = (Kind.FUNCTION, Kind.PROTOTYPE)
# A comma here may belong to a template, a lambda's capture or a parameter pack.
_UNCOUNTABLE = re.compile(r"<[^<>;()]*,|\[[^\]]*,|\.\.\.")


def may_be_called(target: Item, caller: Item, named: Mapping[str, list[Item]]) -> bool:
    name = target.names[0] if target.kind in _FUNCTIONS else ""
    overloads = [one for one in named.get(name, ()) if one.kind in _FUNCTIONS]
    if len(overloads) < 3:
        return True
    calls = _argument_lists(caller.bare, name)[caller.names[:1] == (name,) :]
    parameters, *others = (next(iter(_argument_lists(one.bare, name)), None) for one in (target, *overloads))
    if parameters is None or not calls or None in calls or None in others:
        return True
    rivals = [other for other in others if other and len(other) == len(parameters)]
    defaults = max((sum("=" in parameter for parameter in rival) for rival in rivals), default=0)
    return any(
        len(parameters) - defaults <= len(call) <= len(parameters)
        and not any(_fits_better(rival, parameters, call, caller, named) for rival in rivals)
        for call in calls
        if call is not None
    )


def _fits_better(
    rival: list[str], parameters: list[str], call: list[str], caller: Item, named: Mapping[str, list[Item]]
) -> bool:
    """Whether an argument is of an enum type that the rival takes, where the other wants a built-in integer."""
    for theirs, ours, value in zip(rival, parameters, call, strict=False):
        kind, *_ = *WORD.findall(theirs.replace("const ", "")), ""
        enumerators = {name for one in named.get(kind, ()) if "enum" in one.head for name in one.names}
        if enumerators and ours.replace("const ", "").startswith(("size_t ", "int ", "bool ")):
            results = {part.strip() for part in value.rpartition("?")[2].split(":")}
            if results <= enumerators or (value.isidentifier() and re.search(rf"\b{kind}\s+{value}\b", caller.bare)):
                return True
    return False


@lru_cache(maxsize=4096)
def _argument_lists(bare: str, name: str) -> list[list[str] | None]:
    """The arguments at each mention of the name; None where it is no plain call."""
    lists: list[list[str] | None] = []
    for match in re.finditer(rf"\b{name}\b\s*(\()?", bare):
        call = arguments(bare, match.end() - 1, macro=False) if match[1] else None
        if call is None or _UNCOUNTABLE.search(bare, match.end(), call[1]):
            lists.append(None)
        else:
            lists.append([] if call[0] in ([""], ["void"]) else call[0])
    return lists
