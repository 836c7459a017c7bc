"""Which items of a program its roots can reach, judged by names. It errs towards reachable.

A reached item reaches whatever the names in its code may stand for (lookup.py, scopes.py, overloads.py). Its source
file is kept, and with it the items there and in its headers that need no name (unnamed.py). A reached class reaches
its members (members.py).
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from opreduce.cpp.file import File
from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind, without_declared
from opreduce.cpp.linkage import quoted_names, undeclared_names
from opreduce.cpp.lookup import Lookup
from opreduce.cpp.members import Members, class_code
from opreduce.cpp.mentions import Mentions
from opreduce.cpp.overloads import may_be_called
from opreduce.cpp.program import Program
from opreduce.cpp.scopes import Scopes
from opreduce.cpp.specializations import Uses, needed_classes
from opreduce.cpp.startup import Startup
from opreduce.cpp.tokens import WORD, without_spans
from opreduce.cpp.type_names import TypeNames
from opreduce.cpp.unnamed import always_used, operators_without_class, used_unnamed
from opreduce.cpp.worklist import Worklist

_DECLARATIONS = (Kind.PROTOTYPE, Kind.FORWARD, Kind.VARIABLE, Kind.FUNCTION)
_CXX_DIALECTS = (".mm", ".cu", ".cuh")
_PASTED_IN_ASSEMBLY = re.compile(r"\w+\\")


class Part(NamedTuple):
    """A piece of an item that counts only once a trigger is mentioned: a table's entry, or a store to a field."""

    item: Item
    triggers: tuple[str, ...]
    whole: Item


class Rules(NamedTuple):
    parts_of: Callable[[Item], list[Part]] = lambda item: []
    name_of_call: Callable[[Item], str | None] = lambda item: None  # what an unexpanded macro call defines
    tells_overloads_apart: Callable[[Item], bool] = lambda item: False
    may_go_uncalled: Callable[[Item, Item], bool] = lambda owner, virtual: False  # no unseen code calls it
    whole_files: bool = False  # the linker takes or leaves each object whole
    tells_classes_apart: Callable[[File], bool] = lambda file: False  # by namespace, for the members defined there


class Reach:
    def __init__(self, program: Program, items: dict[File, list[Item]], rules: Rules) -> None:
        self._rules, self._index = rules, Index(program, items)
        self._mentions = Mentions(self._index)
        self._lookup, self._scopes, types = Lookup(self._index), Scopes(self._index), TypeNames(self._index)
        self._members, self._startup = Members(self._index, types), Startup(self._index, self._mentions, types)
        classes = {} if rules.whole_files else needed_classes(self._index)
        self._work = Worklist(classes, waits_for_types=not rules.whole_files)
        self._compiled = 0  # the kept files, and all that they include
        self.items = items
        self.reached = self._work.reached  # each with the item that first needed it
        self.users = self._work.users
        self.mentioned: set[str] = set()  # a member's name both with and without its `.` or `->`
        self.uncalled: list[Item] = []  # virtual functions that need no body unless they are reached
        self.parts: list[Part] = []
        self.kept: dict[File, Item] = {}  # source files, each with its first reached item
        for item in used_unnamed(self._index, self._startup, rules.whole_files):
            name = rules.name_of_call(item) if item.kind is Kind.CALL else None
            self._work.add_after(name or item.file, item, None)
        for cause, item in operators_without_class(self._index):
            self._work.add_after(cause, item, None)
        for item in always_used(self._index):
            self._work.add(item, None)

    def add_roots(self, items: Iterable[Item] = (), names: Iterable[str] = ()) -> None:
        """Follow these items, and whatever has one of these names, wherever it is."""
        for item in items:
            self._work.add(item, None)
        for name in sorted(names):
            self._mention_anywhere(name, None)
        while True:
            if not self._work.queue:
                self._work.release_specializations(self.template_uses())
            if not self._work.queue:
                return
            self._follow(self._work.queue.popleft())

    def add_with_file(self, items: Iterable[Item]) -> None:
        """Follow each item once its source file is kept. This must come before the roots."""
        for item in items:
            self._work.add_after(item.file, item, None)

    def add_when_declared(self, piece: Item) -> bool:
        """Follow an `#include` of definitions once a declaration of one is reached. False if it may do more."""
        included = self._index.included.get(piece, []) if piece.kind is Kind.UNKNOWN and not piece.code else []
        if not included or any(map(self.side_effects, included)):
            return False
        for item in (one for file in included for one in self.items[file] if one.is_definition and not one.is_local):
            for declaration in self._index.declarations_of(item):
                self._work.add_after(declaration, piece, declaration)
        return True

    def exported(self, file: File) -> list[Item]:
        """The file's definitions that a loader, JavaScript or C code could look up by name."""
        linkable = (item for item in self.items[file] if self._index.is_linkable(item) and "template" not in item.head)
        free = [item for item in linkable if not self._index.is_member(item) and not self._is_own_constant(item)]
        return [item for item in free if self._index.is_global(item) or self._startup.is_marked(item)]

    def _is_own_constant(self, item: Item) -> bool:
        """A constant has no symbol for other files, unless a declaration says `extern`."""
        is_constant = item.kind is Kind.VARIABLE and "constexpr" in item.head.split() and not item.has_c_linkage
        return is_constant and not any("extern" in one.head for one in self._index.named.get(item.name, ()))

    def words(self, item: Item) -> set[str]:
        """What the item mentions. A member's name keeps its `.` or `->`."""
        return self._mentions.of(item.bare, item.file) | self._mentions.included_in(item)

    def meaning(self, name: str, file: File) -> list[Item]:
        """The items that a name may stand for in a file."""
        return self._lookup.meaning(name, file).items

    def template_uses(self) -> Uses:
        """Among the items reached so far."""
        return Uses(self._index, self._mentions, self.users, self._rules.name_of_call)

    def side_effects(self, file: File) -> list[Item]:
        """The file's items that may run at the start, and that no code names: they exist only for their effect."""
        items = [item for item in self.items[file] if not (item.kind is Kind.CALL and self._rules.name_of_call(item))]
        return self._startup.side_effects(items)

    def acts_when_linked(self, file: File) -> bool:
        """Whether linking the file may do more than offer its exported functions."""
        return not all(map(self._startup.is_only_exported, self.side_effects(file)))

    def _follow(self, item: Item) -> None:
        source = self._index.source_of(item)
        if source and source not in self.kept:
            self._keep(source, item)
        self._work.release(item)
        if item.file.is_cxx or item.file.path.endswith(_CXX_DIALECTS):
            self._follow_cxx(item)
            self._follow_symbols(quoted_names(item), item)
        else:
            self._follow_symbols(WORD.findall(_PASTED_IN_ASSEMBLY.sub(" ", item.bare)), item)

    def _keep(self, source: File, first: Item) -> None:
        self.kept[source] = first
        new = source.sees & ~self._compiled
        self._compiled |= new
        for file in self._index.program.files_in(new):
            self._work.release(file)

    def _follow_cxx(self, item: Item) -> None:
        words = self._mentions.of(class_code(item) if item.kind is Kind.CLASS else self._own_code(item), item.file)
        # The declarations of these names are not known, so each may be linked to any definition.
        undeclared = words if item.is_whole_file else self._mentions.included_in(item) | undeclared_names(item)
        words |= undeclared
        for word in sorted(words - self.mentioned):
            self._note(word)
            self._note(word.lstrip(".->"))
        for name in sorted(words & self._index.named.keys()):
            self._follow_name(name, item, words)
        for name in sorted(undeclared & self._index.named.keys()):
            self._mention_anywhere(name, item)
        if item.kind is Kind.CLASS:
            self._follow_members(item)

    def _follow_symbols(self, names: list[str], user: Item) -> None:
        """C, assembly and `dlsym` know only names without a namespace."""
        for name in names:
            for target in self._index.named.get(name, ()):
                if name in target.names and self._index.is_linkable(target) and self._index.is_global(target):
                    self._work.add(target, user)

    def _own_code(self, item: Item) -> str:
        """The item's code without its own name, and without its parts, which now wait for their triggers."""
        bare, shift = item.bare, item.end - len(item.bare)
        for part in self._rules.parts_of(item):
            self.parts.append(part)
            bare = without_spans(bare, [(part.item.start - shift, part.item.end - shift)])
            for trigger in part.triggers:
                self._add_when_mentioned(trigger, part.item, item)
        return without_declared(item.name, bare) if item.kind in _DECLARATIONS else bare

    def _follow_name(self, name: str, user: Item, words: set[str]) -> None:
        targets, linked = self._lookup.meaning(name, user.file)
        for target in targets:
            if not self._scopes.can_name(target, user, words):
                continue
            is_told_apart = self._rules.tells_overloads_apart(target)
            if is_told_apart and not may_be_called(target, user, self._index, self._mentions):
                continue
            if target.file.bit & self._compiled or target in linked:
                self._work.add(target, user)
            else:
                self._work.add_after(target.file, target, user)

    def _follow_members(self, owner: Item) -> None:
        for member in self._members.of(owner):
            if self._rules.tells_classes_apart(member.file) and self._index.is_of_namesake(member, owner):
                continue
            if self._members.is_used_unnamed(owner, member) or self._startup.is_marked(member):
                self._work.add(member, owner)
            elif not self._members.is_virtual(member):
                self._add_when_mentioned(member.name, member, owner)
            elif self._rules.may_go_uncalled(owner, member):
                self.uncalled.append(member)
                self._add_when_mentioned(member.name, member, owner)
            else:
                self._work.add(member, owner)  # the class's table of virtual functions refers to it

    def _add_when_mentioned(self, name: str, item: Item, user: Item) -> None:
        if name in self.mentioned:
            self._work.add(item, user)
        else:
            self._work.add_after(name, item, user)

    def _mention_anywhere(self, name: str, user: Item | None) -> None:
        """Reaches each definition of the name that the linker could find, with no need of a declaration."""
        self._note(name)
        for target in self._index.named.get(name, ()):
            if self._index.is_linkable(target):
                self._work.add(target, user)

    def _note(self, name: str) -> None:
        self.mentioned.add(name)
        self._work.release(name)
