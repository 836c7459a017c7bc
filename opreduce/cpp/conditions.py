"""`#if` conditions in three-valued logic: true, false, or None for not known."""

import re
from collections.abc import Callable
from functools import reduce

from opreduce.cpp.tokens import Directive

Truth = bool | None
# A macro's value: its text, True if only its being defined is known, False if it is not defined, or else None.
Value = str | bool | None

_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_INNERMOST = re.compile(r"(\w*)\s*\(([^()]*)\)")
_ATOM = re.compile(r"(!*)(\w+)")
_SPELLING = {True: "1", False: "0", None: "?"}
_LENGTH_LIMIT = 4096


def negated(one: Truth) -> Truth:
    return None if one is None else not one


def both(one: Truth, other: Truth) -> Truth:
    return False if one is False or other is False else one and other


def either(one: Truth, other: Truth) -> Truth:
    return negated(both(negated(one), negated(other)))


def holds(directive: Directive, value_of: Callable[[str], Value]) -> Truth:
    """Whether the branch that the directive opens is taken, given that no earlier one was."""
    if directive.keyword == "else":
        return True
    condition = directive.rest
    if directive.keyword.endswith("ndef"):
        condition = "!defined " + condition
    elif directive.keyword.endswith("def"):
        condition = "defined " + condition
    if len(condition) > _LENGTH_LIMIT:
        return None

    def is_defined(match: re.Match[str]) -> str:
        value = value_of(match[1] or match[2])
        return _SPELLING[None if value is None else value is not False]

    def group(match: re.Match[str]) -> str:
        is_call = bool(match[1])
        return _SPELLING[None if is_call else _without_parentheses(match[2], value_of)]

    condition, groups = _DEFINED.sub(is_defined, condition), 1
    while groups:
        condition, groups = _INNERMOST.subn(group, condition)
    return _without_parentheses(condition, value_of)


def _without_parentheses(condition: str, value_of: Callable[[str], Value]) -> Truth:
    if ":" in condition:  # `?:` binds less tightly than `||`
        return None
    terms = [reduce(both, [_atom(atom, value_of) for atom in term.split("&&")]) for term in condition.split("||")]
    return reduce(either, terms)


def _atom(text: str, value_of: Callable[[str], Value]) -> Truth:
    """A number or a macro, with any `!` before it. Arithmetic and comparisons are not known."""
    match = _ATOM.fullmatch("".join(text.split()))
    if match is None:
        return None
    negations, word = match.groups()
    value = word if word.isdecimal() else value_of(word)
    number = "0" if value is False else value
    if not isinstance(number, str) or not number.isdecimal():
        return None
    is_zero = not number.strip("0")
    return is_zero if len(negations) % 2 else not is_zero
