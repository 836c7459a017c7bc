"""Follows `#if`, `#else` and `#endif`: which branches enclose a place, and which the compiler cannot take."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.cpp.conditions import Truth, both, either, negated
from opreduce.cpp.tokens import Directive, Source, Span, without_spans

NESTING_LIMIT = 256


class _Branch(NamedTuple):
    openings: tuple[Directive, ...]  # of the enclosing branches, and last its own
    taken: Truth  # this branch, and all that enclose it
    decided: Truth  # whether its condition holds, or that of an earlier branch of the same `#if`


class BranchWalk:
    """Yields a file's directives in order. `holds` judges each condition as it comes, unless it cannot matter."""

    def __init__(self, source: Source, holds: Callable[[Directive], Truth]) -> None:
        self._source, self._holds = source, holds
        self._open = [_Branch((), taken=True, decided=False)]  # the file itself comes first
        self.hidden: list[Span] = []  # the stretches so far that cannot be taken

    @property
    def branch(self) -> _Branch:
        """The innermost one, just after the current directive."""
        return self._open[-1]

    def __iter__(self) -> Iterator[Directive]:
        hidden_from = None
        for directive in self._source.directives:
            if directive.keyword.startswith("if"):
                self._enter(directive, earlier=False)
            elif directive.keyword.startswith("el"):
                self._enter(directive, earlier=self._leave().decided)
            elif directive.keyword == "endif":
                self._leave()
            is_hidden = self.branch.taken is False
            if is_hidden and hidden_from is None:
                hidden_from = directive.end
            elif not is_hidden and hidden_from is not None:
                self.hidden.append((hidden_from, directive.start))
                hidden_from = None
            yield directive

    def _enter(self, opening: Directive, earlier: Truth) -> None:
        if len(self._open) > NESTING_LIMIT:
            raise InputError(self._source.where(opening.start), f"#if nests over {NESTING_LIMIT} deep. Add the #endif.")
        is_possible = both(self.branch.taken, negated(earlier))
        holds = False if is_possible is False else self._holds(opening)
        self._open.append(_Branch((*self.branch.openings, opening), both(is_possible, holds), either(earlier, holds)))

    def _leave(self) -> _Branch:
        return self._open.pop() if len(self._open) > 1 else self.branch


class Branches:
    """The branches of a file, with no condition judged."""

    def __init__(self, source: Source) -> None:
        walk = BranchWalk(source, lambda directive: None)
        self._offsets = [0, *(directive.start for directive in source.directives)]
        self._openings = [(), *(walk.branch.openings for _ in walk)]

    def at(self, offset: int) -> tuple[Directive, ...]:
        """The directive that opens each enclosing branch, outermost first."""
        return self._openings[bisect_right(self._offsets, offset) - 1]


def live_code(source: Source) -> tuple[str, list[Directive]]:
    """The code and the directives outside `#if 0`. No other condition is evaluated."""
    walk = BranchWalk(source, lambda opening: False if (opening.keyword, opening.rest) == ("if", "0") else None)
    directives = [directive for directive in walk if walk.branch.taken is not False]
    return without_spans(source.code, walk.hidden), directives
