"""Expansion of a file's own macros. `#if` is not evaluated: a macro defined in several branches has variants."""

import re
from collections.abc import Callable, Container, Iterable
from functools import cached_property

from opreduce.cpp.tokens import Directive, arguments, words_in

DEPTH_LIMIT = 64
SIZE_LIMIT = 4 << 20  # characters produced by one expansion
FILE_LIMIT = 16 << 20  # by all the expansions in a file

_DEFINE = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_BODY_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\s*##\s*|#\s*\w+|\w+|[{}]')
_NAME = re.compile(r'"(?:[^"\\]|\\.)*"|\w+')
OPENING = re.compile(r"\s*\(")


class ExpansionLimitError(Exception):
    """A macro nests deeper, or grows larger, than any real one."""


class Macro:
    def __init__(self, definition: str) -> None:
        match = _DEFINE.match(definition)
        name, parameters, body = match.groups() if match else ("", None, "")
        self.name: str = name
        self.body: str = body.strip()
        self.parameters = None if parameters is None else [part.strip() for part in parameters.split(",")]

    @cached_property
    def words(self) -> set[str]:
        return set(words_in(self.body))

    @cached_property
    def _template(self) -> str:
        """The body as a format string, with one field per parameter."""
        names = ["__VA_ARGS__" if name == "..." else name for name in self.parameters or ()]
        fields = {name: f"{{{position}}}" for position, name in enumerate(names)}
        fields |= {"#" + name: f'"{field}"' for name, field in fields.items()} | {"{": "{{", "}": "}}", "##": ""}

        def convert(match: re.Match[str]) -> str:
            token = match[0]
            if token[0] == '"':
                return token.replace("{", "{{").replace("}", "}}")
            return fields.get("".join(token.split()), token)

        return _BODY_TOKEN.sub(convert, self.body)

    def substitute(self, values: list[str]) -> str | None:
        """The body with these arguments; None if their number is wrong."""
        count = len(self.parameters or ())
        if self.parameters and self.parameters[-1] == "..." and len(values) >= count - 1:
            values = [*values[: count - 1], ", ".join(values[count - 1 :])]
        if len(values) != count:
            return None
        if self._template.count("{") * max(map(len, values), default=0) > SIZE_LIMIT * 16:
            raise ExpansionLimitError
        return self._template.format(*values)


def words_behind(name: str, macro_names: Container[str], words_in_body: Callable[[str], set[str]]) -> set[str]:
    """A macro's name, the words in its body, and those in the bodies of the macros that it uses."""
    words, pending = {name}, [name]
    while pending:
        new = words_in_body(pending.pop()) - words
        words |= new
        pending += [word for word in new if word in macro_names]
    return words


class Macros:
    """The macros in force at a point of a file. `is_opaque` names those that are never expanded."""

    def __init__(self, is_opaque: Callable[[str], object] = lambda name: False) -> None:
        self.variants: dict[str, list[Macro]] = {}
        self._is_opaque = is_opaque
        self._words: dict[str, set[str]] = {}
        self._budget = self._produced = 0
        self._variant = self._variants_seen = 0

    def copy(self) -> "Macros":
        other = Macros(self._is_opaque)
        other.variants = dict(self.variants)
        return other

    def apply(self, directives: Iterable[Directive]) -> None:
        for directive in directives:
            if directive.keyword == "undef":
                self._words = {}
                self.variants.pop(directive.rest, None)
            elif directive.keyword == "define":
                self._words = {}
                macro = Macro(directive.rest)
                if not self._is_opaque(macro.name):
                    self.variants[macro.name] = [*self.variants.get(macro.name, ()), macro]

    def words_behind(self, name: str) -> set[str]:
        if name not in self._words:
            self._words[name] = words_behind(name, self.variants, self._words_in)
        return self._words[name]

    def _words_in(self, name: str) -> set[str]:
        return set().union(*(macro.words for macro in self.variants.get(name, ())))

    def expansions(self, code: str) -> list[str]:
        """The code fully expanded, once for each variant of the macros that it uses."""
        results: list[str] = []
        self._variants_seen, self._budget = 1, SIZE_LIMIT
        while len(results) < self._variants_seen:
            self._variant = len(results)
            results.append(self._expand(code, ()))
        return list(dict.fromkeys(results))

    def _expand(self, code: str, active: tuple[str, ...]) -> str:
        remaining = sum(map(self.variants.__contains__, words_in(code)))
        if not remaining:
            return code
        if len(active) > DEPTH_LIMIT:
            raise ExpansionLimitError
        parts, done, position = [], 0, 0
        while remaining and (match := _NAME.search(code, position)):
            position, name = match.end(), match[0]
            remaining -= name in self.variants
            if name in self.variants and name not in active and (call := self._call(name, code, position, active)):
                parts += [code[done : match.start()], call[0]]
                done = position = call[1]
        return "".join([*parts, code[done:]])

    def _call(self, name: str, code: str, end: int, active: tuple[str, ...]) -> tuple[str, int] | None:
        variants = self.variants[name]
        self._variants_seen = max(self._variants_seen, len(variants))
        macro = variants[min(self._variant, len(variants) - 1)]
        values: list[str] = []
        if macro.parameters is not None:
            opening = OPENING.match(code, end)
            found = opening and arguments(code, opening.end() - 1)
            if not found:
                return None
            values, end = found
            if not self.variants.keys().isdisjoint(words_in(" ".join(values))):
                values = [self._expand(value, (*active, "")) for value in values]
        body = macro.substitute(values)
        if body is None:
            return None
        self._budget -= len(body) + 16
        self._produced += len(body) + 16
        if self._budget < 0 or self._produced > FILE_LIMIT:
            raise ExpansionLimitError
        return self._expand(body, (*active, name)), end
