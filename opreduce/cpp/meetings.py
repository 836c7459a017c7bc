"""Whether two source files mean the same when they are compiled as one. It errs towards keeping them apart.

Together, each file sees what the other declares or includes. They "meet" if that could change what one of them names.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from opreduce.cpp.branches import Branches
from opreduce.cpp.file import File
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import WORD, without_literals

_QUALIFIED = re.compile(r"(\w+)\s*::\s*(?=(\w+))")
_UNQUALIFIED = re.compile(r"(?<![\w.])(?<!->)(?<!\w::)(?<!>::)[A-Za-z_]\w*")
_DIRECTIVE = re.compile(r"\s*using\s+namespace\s+(?:[\w\s]*::\s*)*(\w+)")
_IMPORT = re.compile(r"\s*using\s+(?!namespace\b)(?:\w*\s*::\s*)*?(\w*)\s*::\s*(\w+)\s*$")
_NAMESPACE_ALIAS = re.compile(r"\s*namespace\s+(\w+)\s*=(.*)", re.DOTALL)
_TYPE_ALIAS = re.compile(r"\s*using\s+(\w+)\s*=\s*((?:\w*::)+\w+)\s*;")
_ENUM = re.compile(r"\s*enum\s+(class\s+|struct\s+)?(\w*)[^{]*\{(.*)", re.DOTALL)
_HARMLESS_PRAGMA = re.compile(r"once|warning|region|endregion|message|\w+\s+diagnostic|p(?:ush|op)_macro|omp|unroll")
_CONSTANT = re.compile(r"\b(?:const|constexpr)\b")
_FUNCTIONS = (Kind.FUNCTION, Kind.PROTOTYPE)


class _Declaration(NamedTuple):
    file: File
    scope: str
    is_function: bool
    is_local: bool
    imported_from: str | None = None  # for a using-declaration, or an alias of a namespace or a qualified type


class _Spelling(NamedTuple):
    """The names that a file's code and directives spell, also through macros."""

    words: set[str]
    unqualified: set[str]
    qualified: set[tuple[str, str]]


class Meetings:
    def __init__(self, program: Program, items: Mapping[File, list[Item]]) -> None:
        self._program, self._items = program, items
        self._spellings: dict[File, _Spelling] = {}
        self._disturbers: dict[File, int] = {}
        self._opened: dict[File, set[str]] = {}

    def between(self, earlier: File, later: File) -> bool:
        if self._disturbers_of(later) & earlier.sees or self._disturbers_of(earlier) & later.sees:
            return True
        # A using-directive lasts to the end of the unit, and the later file's headers come first.
        if not self.opened(earlier) <= self.opened(later) or not self._opened_by_headers(later) <= self.opened(earlier):
            return True
        if any(_may_hide(user, hider, earlier.sees, later.sees) for user, hider in self._hidden_types):
            return True
        return self._share_a_header_badly(earlier, later) or any(
            self._specializes_for(one, other) for one, other in ((earlier, later), (later, earlier))
        )

    def must_be_alone(self, file: File) -> bool:
        """Whether the file has something whose reach cannot be told from names."""
        pragmas = (
            one.rest for one in file.source.directives if one.keyword == "pragma" and not file.is_hidden(one.start)
        )
        return not all(map(_HARMLESS_PRAGMA.match, pragmas)) or any(
            item.kind is Kind.UNKNOWN or (item.is_local and item.names == ("operator",) and not item.owner)
            for item in self._items[file]
        )

    def opened(self, file: File) -> set[str]:
        """The namespaces that a using-directive opens for the file's code."""
        if file not in self._opened:
            self._opened[file] = self._opened_by_headers(file) | self._directives.get(file, set())
        return self._opened[file]

    def is_guarded(self, header: File) -> bool:
        return not header.bit & self._unguarded

    def _opened_by_headers(self, file: File) -> set[str]:
        return set().union(
            *(names for one, names in self._directives.items() if one.bit & file.sees and one is not file)
        )

    def _disturbers_of(self, file: File) -> int:
        """The files that this one does not include, and that give a name in it another meaning."""
        if file not in self._disturbers:
            spelling, found = self._spelling(file), 0
            for name in spelling.words & self._declarations.keys():
                seen = [one for one in self._declarations[name] if one.file.bit & file.sees]
                for other in self._declarations[name]:
                    is_new = not other.file.bit & (file.sees | found)
                    if is_new and self._is_found(name, other, file) and self._differs(name, other, seen):
                        found |= other.file.bit
            for name in spelling.words & self._macros.keys():
                if not self._macros[name] & file.sees & ~file.bit:
                    found |= self._macros[name]
            self._disturbers[file] = found & ~file.sees
        return self._disturbers[file]

    def _is_found(self, name: str, declaration: _Declaration, file: File) -> bool:
        """Whether the file's mention of the name could be looked up in the declaration's namespace."""
        spelling, scope = self._spelling(file), declaration.scope
        is_open = not scope or scope in spelling.words or scope in self.opened(file)
        return (is_open and name in spelling.unqualified) or (scope, name) in spelling.qualified

    def _differs(self, name: str, other: _Declaration, seen: list[_Declaration]) -> bool:
        """Whether `other` is something new to a file that sees those declarations of the name."""
        if other.imported_from is not None:
            origins = {self._origin(name, one) for one in seen}
            return origins != {self._origin(name, other)} if seen else not other.file.is_header
        in_scope = [one for one in seen if one.scope == other.scope]
        if other.file.is_header:
            # Where the file sees none, its name is a member or a variable, which the lookup finds first.
            return bool(seen) and (other.is_function or not in_scope or any(one.is_local for one in in_scope))
        is_in_header = any(one.file.is_header and one.scope == other.scope for one in self._declarations[name])
        return other.is_local or not is_in_header or any(one.is_local for one in seen)

    def _origin(self, name: str, declaration: _Declaration) -> str:
        """The namespace that really declares the name, which a header may have imported once before."""
        if declaration.imported_from is None:
            return declaration.scope
        there = (one for one in self._declarations[name] if one.scope == declaration.imported_from)
        return next((one.imported_from for one in there if one.imported_from), declaration.imported_from)

    def _share_a_header_badly(self, first: File, second: File) -> bool:
        """A header without a guard would be read twice, and two copies of a header's variable would become one."""
        shared, either = first.sees & second.sees, first.sees | second.sees
        if shared & self._with_own_variables:
            return True
        return any(
            bit & shared and (includers & either).bit_count() > 1
            for bit, includers in self._unguarded_includers.items()
        )

    def _specializes_for(self, file: File, other: File) -> bool:
        """A specialization must come before each use, so the file that has one stays apart from the users."""
        names = self._specialized.get(file)
        users = (one for one in self._items if one.bit & other.sees & ~file.sees) if names else ()
        return any(not self._spelling(user).words.isdisjoint(names or ()) for user in users)

    def _spelling(self, file: File) -> _Spelling:
        if file not in self._spellings:
            directives = [one.rest for one in file.source.directives if one.keyword not in ("include", "pragma")]
            text = " ".join([file.bare, without_literals(" ".join(directives))])
            used, pending = set(), set(WORD.findall(text)) & self._program.macro_names
            while pending:
                used |= pending
                bodies = " ".join(macro.body for name in pending for macro in self._program.macros(name, file))
                text += " " + without_literals(bodies)
                pending = set(WORD.findall(bodies)) & self._program.macro_names - used
            self._spellings[file] = _Spelling(
                set(WORD.findall(text)), set(_UNQUALIFIED.findall(text)), set(_QUALIFIED.findall(text))
            )
        return self._spellings[file]

    @cached_property
    def _declarations(self) -> dict[str, list[_Declaration]]:
        found: dict[str, list[_Declaration]] = defaultdict(list)
        for items in self._items.values():
            for item in items:
                for name, declaration in _declared_by(item):
                    found[name].append(declaration)
        return {name: list(dict.fromkeys(listed)) for name, listed in found.items()}

    @cached_property
    def _hidden_types(self) -> set[tuple[int, int]]:
        """Pairs of headers. The first uses a class of an outer namespace, which one of the second's would hide."""
        inside: dict[str, list[Item]] = defaultdict(list)
        classes: dict[str, set[tuple[str, File]]] = defaultdict(set)
        for item in (item for file, items in self._items.items() if file.is_header for item in items):
            inside[item.scope].append(item)
            if item.kind in (Kind.CLASS, Kind.FORWARD, Kind.ALIAS) and not item.owner and not _is_explicit(item):
                for name in _names_of(item)[:1]:
                    classes[name].add((item.scope, item.file))
        found: set[tuple[int, int]] = set()
        for name, places in classes.items():
            for scope, hider in places if len({scope for scope, _ in places}) > 1 else ():
                own = sum({file.bit for other, file in places if other == scope})
                outer = sum({file.bit for other, file in places if other != scope})
                users = (one for one in inside[scope] if one.file.sees & outer and not one.file.sees & own)
                naming = (one for one in users if name in one.bare and name in _UNQUALIFIED.findall(one.bare))
                found.update((item.file.bit, hider.bit) for item in naming)
        return found

    @cached_property
    def _directives(self) -> dict[File, set[str]]:
        found: dict[File, set[str]] = defaultdict(set)
        for file, items in self._items.items():
            for item in items:
                if item.kind is Kind.OTHER and (match := _DIRECTIVE.match(item.head)):
                    found[file].add(match[1])
        return dict(found)

    @cached_property
    def _macros(self) -> dict[str, int]:
        """Each macro, with the headers that leave it defined."""
        found: dict[str, int] = defaultdict(int)
        for file in self._items:
            for directive in file.source.directives if file.is_header else ():
                name = WORD.match(directive.rest) if directive.keyword in ("define", "undef") else None
                if name and not file.is_hidden(directive.start):
                    is_defined = directive.keyword == "define"
                    found[name[0]] = found[name[0]] | file.bit if is_defined else found[name[0]] & ~file.bit
        return dict(found)

    @cached_property
    def _specialized(self) -> dict[File, set[str]]:
        found: dict[File, set[str]] = defaultdict(set)
        for file, items in self._items.items():
            for item in () if file.is_header else items:
                if _is_explicit(item) and item.names:
                    found[file].add(item.owner if f"{item.owner}<" in item.head and item.owner else item.names[0])
        return dict(found)

    @cached_property
    def _unguarded(self) -> int:
        return sum(file.bit for file in self._items if file.is_header and not _has_guard(file))

    @cached_property
    def _unguarded_includers(self) -> dict[int, int]:
        found: dict[int, int] = defaultdict(int)
        for file in self._items:
            for _, header in file.includes:
                if header and header.bit & self._unguarded and any(map(_is_definition, self._items[header])):
                    found[header.bit] |= file.bit
        return dict(found)

    @cached_property
    def _with_own_variables(self) -> int:
        """The headers that give each source file a variable of its own."""
        return sum(
            file.bit
            for file, items in self._items.items()
            if file.is_header
            and any(one.kind is Kind.VARIABLE and one.is_local and not _CONSTANT.search(one.head) for one in items)
        )


def _may_hide(user: int, hider: int, earlier: int, later: int) -> bool:
    """Whether the hiding header could come before the using one, where neither file alone has that order."""
    if hider & earlier and user & later and not user & earlier:
        return True
    return bool(hider & later and user & earlier and not hider & earlier and not user & later)


def _declared_by(item: Item) -> Iterator[tuple[str, _Declaration]]:
    """The names that the item adds to its namespace."""
    is_local = item.is_local and not item.file.is_header
    if item.kind is Kind.OTHER:
        if match := _IMPORT.match(item.head):
            yield match[2], _Declaration(item.file, item.scope, False, is_local, match[1])
        elif match := _NAMESPACE_ALIAS.match(item.head):
            yield match[1], _Declaration(item.file, item.scope, False, is_local, match[2].strip())
    elif not item.file.is_header and (match := _TYPE_ALIAS.match(item.bare)):
        # Two files may give a type the same other name.
        yield (
            match[1],
            _Declaration(item.file, item.scope, False, is_local, item.scope + "=" + "".join(match[2].split())),
        )
    elif not item.owner and not _is_explicit(item):
        for name in _names_of(item):
            yield name, _Declaration(item.file, item.scope, item.kind in _FUNCTIONS, is_local)


def _names_of(item: Item) -> list[str]:
    enum = _ENUM.match(item.bare) if item.kind is Kind.ALIAS else None
    if enum is None:
        return [name for name in item.names if name != "operator"]
    is_scoped, name, enumerators = enum.groups()
    return [name] if is_scoped else [name, *re.findall(r"(?:^|,)\s*(\w+)", enumerators)]


def _is_explicit(item: Item) -> bool:
    """Whether it is an explicit specialization or instantiation."""
    return item.head.lstrip().startswith("template") and not item.is_template


def _is_definition(item: Item) -> bool:
    return item.kind not in (Kind.PROTOTYPE, Kind.FORWARD, Kind.OTHER)


def _has_guard(header: File) -> bool:
    directives = header.source.directives
    if any(one.keyword == "pragma" and one.rest == "once" for one in directives):
        return True
    if [one.keyword for one in directives[:2]] not in (["ifndef", "define"], ["if", "define"]):
        return False
    # A header may also begin by giving one macro a default.
    branches = Branches(header.source)
    return all(branches.at(one.start) for one in directives if one.keyword in ("define", "include"))
