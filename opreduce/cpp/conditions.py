"""`#if` conditions in three-valued logic: true, false, or None for not known."""

import re
from collections.abc import Callable

from opreduce.cpp.tokens import Directive

# A macro's value: its text, False if it is not defined, None if that is not known.
Lookup = Callable[[str], str | bool | None]

_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_INNERMOST = re.compile(r"(\w*)\s*\(([^()]*)\)")
_ATOM = re.compile(r"(!*)(\w+|\?)")
_LENGTH_LIMIT = 4096


def holds(directive: Directive, lookup: Lookup) -> bool | None:
    """Whether the branch that the directive opens is taken, given that no earlier one was."""
    if directive.keyword == "else":
        return True
    condition = directive.rest
    if directive.keyword.endswith("def"):
        condition = "!" * directive.keyword.endswith("ndef") + "defined " + condition
    if len(condition) > _LENGTH_LIMIT:
        return None

    def is_defined(match: re.Match[str]) -> str:
        value = lookup(match[1] or match[2])
        return "?" if value is None else "0" if value is False else "1"

    def group(match: re.Match[str]) -> str:
        return "?" if match[1] else _flat(match[2], lookup)

    condition, groups = _DEFINED.sub(is_defined, condition), 1
    while groups:
        condition, groups = _INNERMOST.subn(group, condition)
    return {"1": True, "0": False}.get(_flat(condition, lookup))


def _flat(condition: str, lookup: Lookup) -> str:
    """A condition without parentheses, as 1, 0 or ?."""
    if ":" in condition:
        return "?"
    terms = [{_atom(atom, lookup) for atom in term.split("&&")} for term in condition.split("||")]
    values = {"0" if "0" in term else "?" if "?" in term else "1" for term in terms}
    return "1" if "1" in values else "?" if "?" in values else "0"


def _atom(text: str, lookup: Lookup) -> str:
    match = _ATOM.fullmatch("".join(text.split()))
    if match is None:
        return "?"
    value = match[2] if match[2].isdecimal() or match[2] == "?" else lookup(match[2])
    value = "0" if value is False else value
    if not isinstance(value, str) or not value.isdecimal():
        return "?"
    return str(int(bool(value.strip("0")) != bool(len(match[1]) % 2)))
