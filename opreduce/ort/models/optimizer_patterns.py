"""Which ops a graph must hold for an optimizer's code to reach a place, read from the `if`s on the way there.

Whatever is not understood asks for no op, so a pattern errs towards matching.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opreduce.cpp.tokens import arguments, without_literals
from opreduce.ort import upstream

Pattern = frozenset[frozenset[str]]  # it matches if the graph has one op of each set

_FUNCTION = re.compile(r"^(?:[A-Za-z][^\n;(){}]*?)?\b(\w+)\([^;{}]*\{\n.*?^\}", re.MULTILINE | re.DOTALL)
_IF = re.compile(r"^( +)if (?=\()", re.MULTILINE)
_LEAVES = re.compile(r"\s*(?:\{[^{}]*?)?(?<![^\s{;])(?:continue|return\b[^;{}]*);")
_OPERATOR = re.compile(r"[({]|[)}]|\|\||&&|\?")


class _Guard(NamedTuple):
    """A stretch of code that runs only if the pattern matches."""

    start: int
    end: int
    pattern: Pattern


class Guards:
    def __init__(self, code: str) -> None:
        """`code` has no comments, and is indented as the runtime's formatter does it."""
        self._code = code
        self._functions = list(_FUNCTION.finditer(code))
        self._guards = [guard for match in _IF.finditer(code) for guard in _guards_of(code, match)]

    def patterns_at(self, offset: int, callees: frozenset[str] = frozenset()) -> set[Pattern]:
        """One pattern for each way to the place, from a function that the file itself does not call."""
        own = frozenset(ops for one in self._guards if one.start <= offset < one.end for ops in one.pattern)
        name = self._function_at(offset)
        if name is None or name in callees:
            return {own}
        named = (match.end() for match in re.finditer(rf"^ .*\b{name}\b", self._code, re.MULTILINE))
        # Outside functions, a name with parentheses is only declared.
        uses = [end for end in named if self._function_at(end) or not self._code.startswith("(", end)]
        return {own | outer for use in uses for outer in self.patterns_at(use, callees | {name})} or {own}

    def _function_at(self, offset: int) -> str | None:
        return next((match[1] for match in self._functions if match.start() <= offset < match.end()), None)


def _guards_of(code: str, match: re.Match[str]) -> Iterator[_Guard]:
    call, indent = arguments(code, match.end()), len(match[1])
    if call is None:
        return
    condition, start = code[match.end() : call[1]], call[1]
    end = _next_line_within(code, start, indent)
    yield _Guard(start, end, _implied(condition, holds=True))
    # A body that only logs and leaves guards the rest of the enclosing block.
    if _LEAVES.fullmatch(code[start:end].rstrip()) and not re.search(r"\b(?:if|for|while)\b", code[start:end]):
        yield _Guard(end, _next_line_within(code, end, indent - 1), _implied(condition, holds=False))


def _next_line_within(code: str, start: int, indent: int) -> int:
    """Where the next line starts that is indented by no more than this."""
    line = re.compile(rf"\n {{0,{indent}}}\S").search(code, start)
    return line.start() if line else len(code)


def _implied(condition: str, *, holds: bool) -> Pattern:
    """What is known of the graph's ops when the condition holds, or when it fails."""
    condition = condition.strip()
    if len(_split(condition, "?")) > 1:
        return frozenset()
    for operator in ("||", "&&"):
        if len(parts := _split(condition, operator)) > 1:
            patterns = [_implied(part, holds=holds) for part in parts]
            is_known_of_each = holds == (operator == "&&")
            return frozenset().union(*patterns) if is_known_of_each else _any_of(patterns)
    if condition.startswith("!"):
        return _implied(condition[1:], holds=not holds)
    if condition.startswith("(") and (inner := arguments(condition, 0)) and inner[1] == len(condition):
        return _implied(condition[1:-1], holds=holds)
    test = (upstream.NODE_IS_OP if holds else upstream.NODE_IS_NOT_OP).fullmatch(condition)
    return frozenset({frozenset(filter(None, test.groups()))}) if test else frozenset()


def _any_of(patterns: list[Pattern]) -> Pattern:
    """A pattern that matches whenever one of these does."""
    if not all(patterns):
        return frozenset()
    return frozenset({frozenset(op for pattern in patterns for ops in pattern for op in ops)})


def _split(condition: str, operator: str) -> list[str]:
    """At each operator outside brackets."""
    parts, start, depth = [], 0, 0
    for match in _OPERATOR.finditer(without_literals(condition)):
        if match[0] in "({":
            depth += 1
        elif match[0] in ")}":
            depth -= 1
        elif match[0] == operator and depth == 0:
            parts.append(condition[start : match.start()])
            start = match.end()
    return [*parts, condition[start:]]
