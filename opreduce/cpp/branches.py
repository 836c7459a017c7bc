"""Which `#if` branches enclose a place in a file."""

from bisect import bisect_right

from opreduce.core.errors import InputError
from opreduce.cpp.tokens import Directive, Source

NESTING_LIMIT = 256


class Branches:
    def __init__(self, source: Source) -> None:
        self._offsets = [0]
        self._open: list[tuple[Directive, ...]] = [()]
        for directive in source.directives:
            enclosing = self._open[-1]
            if directive.keyword.startswith("if"):
                enclosing = (*enclosing, directive)
            elif directive.keyword.startswith("el"):
                enclosing = (*enclosing[:-1], directive)
            elif directive.keyword == "endif":
                enclosing = enclosing[:-1]
            else:
                continue
            if len(enclosing) > NESTING_LIMIT:
                raise InputError(source.where(directive.start), f"#if nests over {NESTING_LIMIT} deep. Add the #endif.")
            self._offsets.append(directive.start)
            self._open.append(enclosing)

    def at(self, offset: int) -> tuple[Directive, ...]:
        """The directive that opens each enclosing branch, outermost first."""
        return self._open[bisect_right(self._offsets, offset) - 1]
