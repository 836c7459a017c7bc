"""The names that a piece of code mentions, also through its macros."""

import re

from opreduce.core.closure import closure
from opreduce.cpp.macros import DEPTH_LIMIT
from opreduce.cpp.program import File, Program
from opreduce.cpp.tokens import arguments, without_literals

WORD = re.compile(r"[A-Za-z_]\w*")
_MENTION = re.compile(r"(?:\.|->)?[A-Za-z_]\w*")
_PASTES = re.compile(r"\w\s*##\s*\w")
_EXPANSION_LIMIT = 100_000  # calls for each piece of code


class Mentions:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._bodies: dict[str, set[str]] = {}
        self._behind: dict[tuple[str, int], set[str]] = {}
        self._budget = 0
        self._as_members = {access + name: name for name in program.macro_names for access in (".", "->")}
        users: dict[str, list[str]] = {}
        pasting = []
        for macro in program.every_macro():
            for word in self._words_of(macro.body) & program.macro_names:
                users.setdefault(word, []).append(macro.name)
            if "##" in macro.body and _PASTES.search(macro.body):
                pasting.append(macro.name)
        self._pasting = set(closure(pasting, lambda name: users.get(name, ())))

    def of(self, bare: str, file: File) -> set[str]:
        self._budget = _EXPANSION_LIMIT
        return self._of(bare, file, 0)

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

    def _words_of(self, body: str) -> set[str]:
        if body not in self._bodies:
            self._bodies[body] = set(_MENTION.findall(without_literals(body)))
        return self._bodies[body]

    def _words_behind(self, name: str, file: File) -> set[str]:
        if (name, file.bit) not in self._behind:
            words: set[str] = set()

            def macros_in(outer: str) -> set[str]:
                inner = set().union(*(self._words_of(macro.body) for macro in self._program.macros(outer, file)))
                words.update(inner)
                return inner & self._program.macro_names

            closure([name], macros_in)
            self._behind[name, file.bit] = words
        return self._behind[name, file.bit]

    def _expansions(self, name: str, bare: str, file: File) -> set[str]:
        """A pasted name shows only in the expansion."""
        bodies: set[str | None] = set()
        position = bare.find(name)
        while position >= 0 and self._budget > 0:
            self._budget -= 1
            after = position + len(name)
            opening = after + 40 - len(bare[after : after + 40].ljust(40, "x").lstrip())
            call = arguments(bare, opening) if bare.startswith("(", opening) else None
            for macro in self._program.macros(name, file):
                if call or macro.parameters is None:
                    bodies.add(macro.substitute(call[0] if call and macro.parameters is not None else []))
            position = bare.find(name, after)
        return {without_literals(body) for body in bodies if body and name not in WORD.findall(body)}
