"""One file of a program. A set of files is an integer, with one bit for each file."""

from collections.abc import Iterable
from functools import cached_property, reduce
from operator import or_

from opreduce.cpp.tokens import Directive, Source, Span, without_literals, without_spans


class File:
    def __init__(self, source: Source, bit: int) -> None:
        self.source = source
        self.path = source.path
        self.bit = bit
        self.sees = bit  # itself, and all that it includes
        self.includes: list[tuple[Directive, File | None]] = []  # None: not part of the program
        self.hidden: list[Span] = []  # the `#if` branches that cannot be taken
        self.is_header = False  # another file includes it
        self.is_cxx = False  # a header is in the language of the files that include it

    @cached_property
    def code(self) -> str:
        """The code of the branches that may be taken."""
        return without_spans(self.source.code, self.hidden)

    @cached_property
    def bare(self) -> str:
        """That code, without its string and character literals."""
        return without_literals(self.code)

    def is_hidden(self, offset: int) -> bool:
        return any(start <= offset < end for start, end in self.hidden)


def seen_by(files: Iterable[File]) -> int:
    """The set of these files and of all that they include."""
    return reduce(or_, (file.sees for file in files), 0)
