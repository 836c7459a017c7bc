"""The names that a piece of code mentions, also through its macros."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from opreduce.core.closure import closure
from opreduce.cpp.file import File
from opreduce.cpp.index import Index, grouped
from opreduce.cpp.item import Item
from opreduce.cpp.lists import text_of
from opreduce.cpp.macros import DEPTH_LIMIT, OPENING, ExpansionLimitError, Macros, words_behind
from opreduce.cpp.tokens import WORD, arguments, without_literals

_MENTION = re.compile(r"(?:\.|->)?[A-Za-z_]\w*")
_PASTES = re.compile(r"\w\s*##\s*\w")
_EXPANSION_LIMIT = 100_000  # calls for each piece of code


class Mentions:
    def __init__(self, index: Index) -> None:
        self._program, self._included = index.program, index.included
        self._words_of_body = cache(lambda body: set(_MENTION.findall(without_literals(body))))
        self._words_behind = cache(self._find_words_behind)
        self._as_members = {access + name: name for name in self._program.macro_names for access in (".", "->")}
        self._macro_users = grouped(
            (word, macro.name)
            for macro in self._program.every_macro()
            for word in self._words_of_body(macro.body) & self._program.macro_names
        )
        self._pasting = self.macros_with(_PASTES.search)  # a pasted name shows only in the expansion
        self.is_indirect = cache(self._is_indirect)
        self._budget = 0

    def of(self, bare: str, file: File) -> set[str]:
        """A member's name keeps its `.` or `->`."""
        self._budget = _EXPANSION_LIMIT
        return self._of(bare, file, 0)

    def included_in(self, item: Item) -> set[str]:
        """What the files that the item includes mention, under the macros of the item's own file."""
        if item not in self._included:
            return set()
        return self.of(" ".join(text_of(file, self._program) for file in self._included[item]), item.file)

    def _is_indirect(self, name: str, user: Item) -> bool:
        """Whether the item mentions the name in a place that its own code does not show."""
        return name in self.of(re.sub(rf"\b{name}\b", " ", user.bare), user.file) | self.included_in(user)

    def macros_with(self, test: Callable[[str], object]) -> set[str]:
        """The macros whose body passes the test, and those that use them."""
        passing = [macro.name for macro in self._program.every_macro() if test(macro.body)]
        return set(closure(passing, lambda name: self._macro_users.get(name, ())))

    def _of(self, bare: str, file: File, depth: int) -> set[str]:
        words = set(_MENTION.findall(bare))
        # A member may be named by a macro.
        words.update(self._as_members[word] for word in words & self._as_members.keys())
        for name in words & self._program.macro_names:
            words |= self._words_behind(name, file)
            if name in self._pasting and depth < DEPTH_LIMIT:
                for expansion in self._expansions(name, bare, file):
                    words |= self._of(expansion, file, depth + 1)
        return words

    def _find_words_behind(self, name: str, file: File) -> set[str]:
        def words_in_bodies(macro: str) -> set[str]:
            return set().union(*(self._words_of_body(one.body) for one in self._program.macros(macro, file)))

        return words_behind(name, self._program.macro_names, words_in_bodies)

    def _expansions(self, name: str, bare: str, file: File) -> set[str]:
        """One step of expansion, for each use of the macro in the code and each of its definitions."""
        bodies: set[str | None] = set()
        macros, position = self._program.macros(name, file), bare.find(name)
        while position >= 0 and self._budget > 0:
            self._budget -= 1
            opening = OPENING.match(bare, position + len(name))
            call = opening and arguments(bare, opening.end() - 1)
            for macro in macros:
                if macro.parameters is None:
                    bodies.add(macro.substitute([]))
                elif call:
                    bodies.update(map(macro.substitute, self._as_given_and_expanded(call[0], file)))
            position = bare.find(name, position + len(name))
        return {without_literals(body) for body in bodies if body and name not in WORD.findall(body)}

    def _as_given_and_expanded(self, values: list[str], file: File) -> list[list[str]]:
        """A macro that passes its arguments on to a `##` expands them first, as in `JOIN(PREFIX, name)`."""
        used = {value.partition("(")[0].strip() for value in values} & self._program.macro_names
        if not used:
            return [values]
        macros = Macros()
        for name in set().union(*(self._words_behind(one, file) for one in used)) & self._program.macro_names:
            if variants := self._program.macros(name, file):
                macros.variants[name] = variants
        with suppress(ExpansionLimitError):
            calls = (arguments(code, 0) for code in macros.expansions(f"({','.join(values)})"))
            return [values, *(call[0] for call in calls if call)]
        return [values]
