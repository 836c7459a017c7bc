"""Which items of a program its roots can reach, judged by names. It errs towards reachable.

A name reaches the items of that name which its file can see, and the definitions of those that are only declared.
A member is reached when its class is and its name is mentioned anywhere, or at once if it can be called unnamed.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from opreduce.cpp.hooks import is_found_by_argument, static_hooks
from opreduce.cpp.mentions import WORD, Mentions
from opreduce.cpp.outline import Item, Kind
from opreduce.cpp.overloads import may_be_called
from opreduce.cpp.program import File, Program
from opreduce.cpp.scopes import closed_scopes
from opreduce.cpp.specializations import Uses, specialized_for

_DECLARATIONS = (Kind.PROTOTYPE, Kind.FORWARD, Kind.VARIABLE, Kind.FUNCTION, Kind.CLASS)
_LINKED = (Kind.PROTOTYPE, Kind.VARIABLE, Kind.FUNCTION, Kind.CLASS)
_CXX_DIALECTS = (".mm", ".cu", ".cuh")
_PASTED = re.compile(r"\w+\\")
# `const T t = [] { T t; t.field = name; return t; }();`
_FILLED_IN = re.compile(r"\s*const\b[^=(]*=\s*\[\s*\]\s*(?:\(\s*\)\s*)?\{[^()]*\}\s*\(\s*\)\s*;")
_VIRTUAL = re.compile(r"\b(?:virtual|override|final)\b")
_CONSTANT = re.compile(r"\b(?:constexpr|extern)\b")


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


class Reach:
    def __init__(self, program: Program, items: dict[File, list[Item]], rules: Rules) -> None:
        self.items = items
        self.mentions = Mentions(program)
        self.reached: dict[Item, Item | None] = {}  # each with the item that first needed it
        self.users: dict[Item, list[Item | None]] = defaultdict(list)
        self.mentioned: set[str] = set()  # a member's name both with and without its `.` or `->`
        self.uncalled: list[Item] = []  # virtual functions that may need no body
        self.parts: list[Part] = []
        self.kept: dict[File, Item] = {}  # source files, each with its first reached item
        self._rules = rules
        self._files = list(program.files.values())
        self._active = 0
        self._queue: deque[Item] = deque()
        self._named: dict[str, list[Item]] = defaultdict(list)
        self._outside_class: dict[str, list[Item]] = defaultdict(list)  # members defined elsewhere, by class name
        self._with_file: dict[File, list[tuple[Item, Item | None]]] = defaultdict(list)
        self._with_name: dict[str, list[tuple[Item, Item | None]]] = defaultdict(list)
        self._with_class: dict[Item, list[tuple[Item, Item | None]]] = defaultdict(list)
        self._scopes: dict[tuple[int, str], set[str]] = {}
        self._closed: dict[str, int] = {}  # namespaces, with the files that open them
        self._open_to_calls: set[str] = set()
        self._program = program
        self._needs_class: dict[Item, Item] = {}
        self._held: dict[Item, tuple[tuple[str, str], Item]] = {}  # specializations, until their type is used
        self._context: dict[File, int] = {}
        self._meanings: dict[tuple[int, str], list[Item]] = {}
        self._files_with_member: dict[str, int] = defaultdict(int)
        self._virtual: dict[str, bool] = defaultdict(bool)  # whether the program itself introduces it
        self._index()

    def add_roots(self, items: Iterable[Item] = (), names: Iterable[str] = ()) -> None:
        """Follow these items, and whatever has one of these names, wherever it is."""
        for item in items:
            self._reach(item, None)
        for name in sorted(names):
            self._mention_anywhere(name, None)
        while self._queue or self._release_specializations():
            self._follow(self._queue.popleft())

    def words(self, item: Item) -> set[str]:
        """What the item mentions. A member's name keeps its `.` or `->`."""
        return self.mentions.of(item.bare, item.file)

    def _index(self) -> None:
        everything = [item for items in self.items.values() for item in items]
        nested = list(self._with_nested(everything))
        self._hooks = static_hooks(self._program, everything, [member for item in nested for member in item.members])
        classes = {name for item in nested if item.kind is Kind.CLASS for name in item.names}
        scopes = {item.scope for item in everything}
        primaries = {item.names[:1] for item in everything if item.kind is not Kind.CLASS or not _specializes(item)}
        for item in everything:
            if item.kind is Kind.CALL and (defined := self._rules.name_of_call(item)):
                self._with_name[defined].append((item, None))
                continue
            is_member = item.owner in classes
            if is_member:
                self._outside_class[item.owner].append(item)
            if item.owner in scopes and item.owner:
                item.scope = item.owner
            elif is_member:
                if (item.kind is Kind.VARIABLE and _runs_at_start(item)) or self._is_linked_whole(item):
                    self._with_file[item.file].append((item, None))
                continue
            elif item.owner and item.kind is not Kind.CLASS:
                item.kind = Kind.UNKNOWN  # a member of an alias, or of another library's class
            triggers = set(item.names)
            if triggers == {"operator"}:
                triggers = classes.intersection(WORD.findall(item.bare.partition("{")[0]))
            for name in triggers:
                self._named[name].append(item)
            unnamed = item.kind is Kind.FUNCTION and not triggers
            foreign = item.kind is Kind.CLASS and (not item.names or item.names[:1] not in primaries)
            if unnamed or foreign or is_found_by_argument(item) or _runs_at_start(item) or self._is_linked_whole(item):
                self._with_file[item.file].append((item, None))
        self._closed, self._open_to_calls = closed_scopes(self._program, everything)
        for file, items in self.items.items():
            if not file.is_header:
                self._tie_specializations(items)

    def _is_linked_whole(self, item: Item) -> bool:
        return self._rules.whole_files and not item.file.is_header and item.kind not in (Kind.FORWARD, Kind.OTHER)

    def _with_nested(self, items: list[Item]) -> Iterable[Item]:
        for item in items:
            yield item
            for member in item.members:
                for name in member.names:
                    self._files_with_member[name] |= item.file.bit
            if item.members:
                yield from self._with_nested(item.members)
            elif item.names and _VIRTUAL.search(item.head):
                self._virtual[item.names[0]] |= "virtual" in item.head and "override" not in item.head

    def _tie_specializations(self, items: list[Item]) -> None:
        """No other file can use a specialization for a class that this file defines."""
        own = {item.names[0]: item for item in items if item.kind is Kind.CLASS and item.names and not item.is_template}
        declared_elsewhere = {name for name in own if len(self._named[name]) > 1}
        for item in items if own else ():
            if (
                item.kind is Kind.FUNCTION
                and not item.owner
                and item.head.startswith("template")
                and not item.is_template
            ):
                names = [word for word in WORD.findall(item.head) if word in own and word not in declared_elsewhere]
                if names:
                    self._needs_class[item] = own[names[-1]]

    def _reach(self, item: Item, user: Item | None) -> None:
        self.users[item].append(user)
        if item in self.reached:
            return
        needed = self._needs_class.get(item)
        if needed and needed not in self.reached and not self._rules.whole_files:
            self._with_class[needed].append((item, user))
            return
        if not self._rules.whole_files and user and (use := specialized_for(item)):
            self._held.setdefault(item, (use, user))
            return
        self.reached[item] = user
        self._queue.append(item)

    def template_uses(self) -> Uses:
        """Among the items reached so far."""
        return Uses(self._users_of_template)

    def _release_specializations(self) -> bool:
        uses = self.template_uses()
        for item, (use, user) in list(self._held.items()):
            if item not in self.reached and uses.include(*use):
                self.reached[item] = user
                self._queue.append(item)
        return bool(self._queue)

    def _users_of_template(self, name: str) -> Iterator[tuple[Item, str] | None]:
        targets = self._named.get(name, [])
        classes = [item for item in targets if item.kind is Kind.CLASS]
        inside = {
            *classes,
            *(member for item in classes for member in item.members),
            *self._outside_class.get(name, ()),
        }
        users = dict.fromkeys(user for item in targets for user in self.users.get(item, ()))
        # An unknown template, or a member, may be used anywhere.
        for user in users if classes or (targets and not self._files_with_member[name]) else [None]:
            if user is None or name in self.mentions.of(re.sub(rf"\b{name}\b", " ", user.bare), user.file):
                yield None
                continue
            code = user.bare
            if user.kind is Kind.CALL and self._rules.name_of_call(user):
                code = code.partition(",")[2]  # the first argument is only pasted
            elif user.kind is Kind.CLASS:
                code = self._class_code(user)
            if user.owner == name or user.names[:1] == (name,):
                code = _without_own_name(code, name)
            # Inside a class, its name alone means the class as it is.
            yield user, re.sub(rf"(?<!::)\b{name}\b(?!\s*<)", " ", code) if user in inside else code

    def _follow(self, item: Item) -> None:
        file = item.file
        if not file.is_header and file not in self.kept:
            self.kept[file] = item
            self._activate(file.sees)
        for waiting, user in self._with_class.pop(item, ()):
            self._reach(waiting, user)
        is_cxx = file.is_cxx or file.path.endswith(_CXX_DIALECTS)
        if not is_cxx:
            # Assembly and C know only unmangled names. A name before a backslash is part of a pasted one.
            for name in WORD.findall(_PASTED.sub(" ", item.bare)):
                self._mention_anywhere(name, item, unmangled=True)
        else:
            self._mention(self._class_words(item) if item.kind is Kind.CLASS else self._own_words(item), item)
        if item.kind is Kind.UNKNOWN and len(item.bare) == len(file.bare) and is_cxx:
            # Its own declarations are not known, so any name in it may be one.
            for name in sorted(self.words(item) & self._named.keys()):
                self._mention_anywhere(name, item)
        if item.kind is Kind.CLASS:
            self._follow_members(item)

    def _mention(self, words: set[str], user: Item) -> None:
        for word in sorted(words - self.mentioned):
            self._note(word)
            self._note(word.lstrip(".->"))
        for name in sorted(words & self._named.keys()):
            for target in self.meaning(name, user.file):
                if target.scope in self._closed and not self._may_name(target, user, words):
                    continue
                if self._rules.tells_overloads_apart(target) and not may_be_called(target, user, self._named):
                    continue
                if target.file.bit & self._active or self._is_linked_to(target, name, user.file):
                    self._reach(target, user)
                else:
                    self._with_file[target.file].append((target, user))  # it counts only if a kept file has it

    def _may_name(self, target: Item, user: Item, words: set[str]) -> bool:
        if target.scope in self._open_to_calls and target.kind not in (Kind.CLASS, Kind.FORWARD, Kind.ALIAS):
            return True
        return target.scope in words or bool(self._closed[target.scope] & user.file.bit)

    def _note(self, name: str) -> None:
        self.mentioned.add(name)
        for waiting, owner in self._with_name.pop(name, ()):
            self._reach(waiting, owner)

    def _activate(self, files: int) -> None:
        new, self._active = files & ~self._active, self._active | files
        while new:
            file = self._files[new.bit_length() - 1]
            new ^= file.bit
            for item, user in self._with_file.pop(file, ()):
                self._reach(item, user)

    def _own_words(self, item: Item) -> set[str]:
        bare = item.bare
        for part in self._rules.parts_of(item):
            self.parts.append(part)
            offset = part.item.start - item.end + len(bare)
            bare = bare[:offset] + " " * len(part.item.bare) + bare[offset + len(part.item.bare) :]
            for trigger in part.triggers:
                self._when_mentioned(trigger, part.item, item)
        if item.kind in _DECLARATIONS and item.names:
            bare = _without_own_name(bare, item.names[0])
        return self.mentions.of(bare, item.file)

    def _class_words(self, item: Item) -> set[str]:
        return self.mentions.of(self._class_code(item), item.file)

    def _class_code(self, item: Item) -> str:
        opening, after = item.bare.find("{"), item.bare.rfind("}")
        texts = [item.bare[:opening], item.bare[after:]]
        for member in item.members:
            if not _is_conditional(member):
                texts.append(_without_own_name(member.bare, member.names[0]) if member.names else member.bare)
        return " ".join(texts)

    def _follow_members(self, owner: Item) -> None:
        elsewhere = [one for name in owner.names for one in self._outside_class.get(name, ())]
        for member in (*filter(_is_conditional, owner.members), *(one for one in elsewhere if _sees(one, owner))):
            name = member.names[0] if member.names else ""
            # The standard library calls lower-case members, such as begin and lock, from code that is not seen.
            is_named = name[:1].isupper() and name not in owner.names and member.kind is not Kind.CLASS
            is_named &= name not in self._hooks
            if is_named and name in self._virtual and member.kind is Kind.FUNCTION:
                is_named = self._virtual[name] and self._rules.may_go_uncalled(owner, member)
                self.uncalled += [member] * is_named
            if is_named:
                self._when_mentioned(name, member, owner)
            else:
                self._reach(member, owner)

    def _when_mentioned(self, name: str, item: Item, owner: Item) -> None:
        if name in self.mentioned:
            self._reach(item, owner)
        else:
            self._with_name[name].append((item, owner))

    def _mention_anywhere(self, name: str, user: Item | None, *, unmangled: bool = False) -> None:
        if not unmangled:
            self._note(name)
        for item in self._named.get(name, ()):
            if _has_symbol(item) and not item.file.is_header and not (unmangled and item.scope):
                self._reach(item, user)

    def meaning(self, name: str, file: File) -> list[Item]:
        """The items that a name may stand for in a file."""
        key = file.bit, name
        if key not in self._meanings:
            candidates = self._named.get(name, [])
            found = [item for item in candidates if item.file.bit & file.sees]
            declared = found or self._declared_by_includers(name, file)
            self._scopes[key] = {item.scope for item in declared if not item.is_local and item.kind in _LINKED}
            self._meanings[key] = found + [
                item
                for item in candidates
                if not item.file.bit & file.sees
                if self._is_linked_to(item, name, file) or self._may_be_meant(name, item, file, found)
            ]
        return self._meanings[key]

    def _declared_by_includers(self, name: str, file: File) -> list[Item]:
        """A header that is not self-contained relies on what its includers have declared."""
        if not file.is_header or self._is_member_name(name, file):
            return []
        if file not in self._context:
            self._context[file] = reduce(or_, (one.sees for one in self._files if one.sees & file.bit))
        return [item for item in self._named.get(name, ()) if item.file.bit & self._context[file]]

    def _is_linked_to(self, item: Item, name: str, file: File) -> bool:
        """Whether the item is the definition, in a source file, of something that the file declares."""
        scopes = self._scopes[file.bit, name]
        return (
            bool(scopes) and _has_symbol(item) and not item.file.is_header and (item.scope in scopes or not item.scope)
        )

    def _may_be_meant(self, name: str, item: Item, file: File, visible: list[Item]) -> bool:
        """Whether code may use an item that its file does not include."""
        declared = {one.kind for one in visible if one.scope == item.scope}
        if item.file.is_header and (Kind.FORWARD if item.kind is Kind.CLASS else Kind.PROTOTYPE) in declared:
            return True
        # A header's templates may use what is declared later, and so may a header that is not self-contained.
        is_later = file.is_header and (item.file.is_header or bool(item.file.sees & file.bit))
        is_undeclared = not visible and not self._is_member_name(name, file)
        return is_later and (is_undeclared or item.kind is Kind.FUNCTION or _specializes(item))

    def _is_member_name(self, name: str, file: File) -> bool:
        return bool(self._files_with_member[name] & file.sees)


def _has_symbol(item: Item) -> bool:
    is_definition = item.kind in (Kind.FUNCTION, Kind.INSTANTIATION) or (
        item.kind is Kind.VARIABLE and not item.is_extern
    )
    return is_definition and not item.is_local


def _sees(member: Item, owner: Item) -> bool:
    return bool(member.file.sees & owner.file.bit) or member.file.is_header


def _is_conditional(member: Item) -> bool:
    return member.kind in (Kind.FUNCTION, Kind.PROTOTYPE, Kind.CLASS) and "friend" not in member.head


def _specializes(item: Item) -> bool:
    return bool(item.names) and "template" in item.head and f" {item.names[0]}<" in item.head.partition(" : ")[0]


def _runs_at_start(item: Item) -> bool:
    """Whether the item may have a static initializer, which runs whenever its file is linked."""
    if item.kind is Kind.VARIABLE:
        is_plain_data = "=" in item.head and (
            "(" not in item.bare.replace("sizeof(", "") or _FILLED_IN.match(item.bare)
        )
        return not (is_plain_data or (_CONSTANT.search(item.head) and "(" not in item.bare) or "constexpr" in item.head)
    # `static T t(x);` looks like a prototype.
    is_variable = item.kind is Kind.PROTOTYPE and not item.file.is_header and "template" not in item.head
    return is_variable or item.kind in (Kind.UNKNOWN, Kind.CALL)


def _without_own_name(bare: str, name: str) -> str:
    """Declaring a name does not mention it."""
    at = bare.find(name)
    while (
        at >= 0
        and (bare[at - 1 : at] + "_" + bare[at + len(name) : at + len(name) + 1]).strip(" \n\t\r();:*&<>{=[,") != "_"
    ):
        at = bare.find(name, at + 1)
    return bare if at < 0 else bare[:at] + bare[at + len(name) :]
