"""Which of a runtime's source files, and which of their definitions, the products of a build can reach."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from opreduce.cmake.description import Build, Target
from opreduce.cmake.repair import Kept, Symbol, kept_for
from opreduce.cmake.settings import Settings
from opreduce.core.closure import chain
from opreduce.core.files import read_source
from opreduce.core.plan import Decision
from opreduce.cpp.file import File
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.meetings import Meetings
from opreduce.cpp.outline import outline, whole
from opreduce.cpp.program import CXX_SUFFIXES, Program
from opreduce.cpp.reach import Reach, Rules

_DECLARATIONS = (Kind.PROTOTYPE, Kind.FORWARD, Kind.OTHER)


class Project(NamedTuple):
    """A runtime's sources, as one build sees them."""

    build: Build
    root: str  # the checkout
    folders: tuple[str, ...]  # in the checkout: those with the runtime's own code
    settings: Settings
    generated: Mapping[str, str] = {}  # the text of each file that the reduction writes, by its path
    is_opaque: Callable[[str], object] = lambda macro: False  # the macros whose calls are not expanded
    optional: tuple[Target, ...] = ()  # libraries outside the core, whose files are left out or compiled as they are
    apart: tuple[Target, ...] = ()  # targets that use the core's headers and link none of it


class Analysis:
    """Reads the sources. `follow` then finds what they reach."""

    reach: Reach
    modules: Sequence["Analysis"] = ()  # the libraries that are programs of their own
    _cxx_suffixes: tuple[str, ...] = CXX_SUFFIXES

    def __init__(self, project: Project, kept: Kept, build_root: str) -> None:
        self.project, self.build, self.kept, self.build_root = project, project.build, kept, build_root
        self._folders = tuple(os.path.join(project.root, folder, "") for folder in project.folders)
        # Without --gc-sections, the linker takes or leaves each object whole.
        self.whole_files = not (self._core() and self.build.drops_unused_sections)
        self.target_of = {path: target for target in self._core() for path in self._existing(target)}
        users = dict.fromkeys((*self._users(), *project.optional))
        outside = [path for target in users for path in self._existing(target) if path not in self.target_of]
        paths, folders = [*self.target_of, *outside], self.build.include_folders
        self.program = Program(paths, folders, project.settings, self._read, self._is_own, self._cxx_suffixes)
        needed = {path for target in users if target not in project.optional for path in target.sources}
        optional = {path: target for target in project.optional for path in self._existing(target)}
        self.optional = {path: one for path, one in optional.items() if path not in {*needed, *self.target_of}}
        self._judged = self.target_of | self.optional
        self.outside = [self.program.files[path] for path in dict.fromkeys(outside)]
        for file in self.outside:
            file.is_header = False
        self.items = {file: self._outline(file) for file in self.program.files.values()}
        self.untouched = self._untouched_files()

    def follow(self, rules: Rules, names: list[str]) -> Reach:
        """What these names reach, with all that must stay in any case."""
        optional = [self.program.files[path] for path in self.optional]
        rules = rules._replace(tells_classes_apart=set(optional).__contains__)
        reach = Reach(self.program, self.items, rules._replace(whole_files=self.whole_files or rules.whole_files))
        reach.add_with_file(item for file in optional for item in self._defined_in(file))
        waiting = {item for file in optional for item in self.items[file] if reach.add_when_declared(item)}
        reach.add_roots(names=names)
        reach.add_roots(item for item in self._not_understood(rules) if item not in waiting)
        needed = [file for file in self.outside if file.path not in self.optional or self._must_stay(file)]
        reach.add_roots(item for file in (*needed, *self.untouched) for item in self._defined_in(file))
        reach.add_roots(item for file in optional for item in reach.exported(file))
        for symbol in self.kept.symbols:
            reach.add_roots(self.definitions_of(symbol), [symbol.name, *self._calls_named_in(symbol, rules)])
        self._keep_start_up_code(reach, rules, names, waiting)
        return reach

    def _must_stay(self, file: File) -> bool:
        """Whether an optional file is a reduced table, or has code from a file that was not read."""
        unread = (directive for directive, header in file.includes if not header and directive.rest.startswith('"'))
        is_inside_braces = (file.bare.count("{", 0, one.start) > file.bare.count("}", 0, one.start) for one in unread)
        return file.path in self.project.generated or any(is_inside_braces)

    @cached_property
    def left_out(self) -> dict[Target, list[str]]:
        """The files that need no compiling, for each optional library, those of the modules too."""
        found = {
            library: [path for path in library.sources if path in self.optional and not self.decision(path).kept]
            for library in self.project.optional
        }
        return found | {library: paths for module in self.modules for library, paths in module.left_out.items()}

    def decision(self, path: str, name_of: Callable[[Item], str] = str) -> Decision:
        """Whether a source file is compiled, with a chain of uses that keeps it."""
        file, name = self.program.files[path], self.relative(path)
        if file in self.reach.kept:
            return Decision(name, True, " > ".join(map(name_of, chain(self.reach.reached, self.reach.kept[file]))))
        if file.is_header:
            return Decision(name, True, "another file includes it")
        if path in self.optional and (self._must_stay(file) or file in self.untouched):
            return Decision(name, True, "what it defines is not known")
        return Decision(name, False, "nothing that is kept can reach it")

    def _keep_start_up_code(self, reach: Reach, rules: Rules, names: list[str], waiting: set[Item]) -> None:
        """A file's start-up code runs if the linker takes the file, even for a function that it then drops.

        No link fails without that code, so what would make the linker take the file stays.
        """
        sources = (self.program.files[path] for path in self._judged)
        running = ((file, reach.side_effects(file)) for file in sources if file not in reach.kept)
        effects = {file: items for file, items in running if not waiting.issuperset(items)}
        if not effects:
            return
        linked = Reach(self.program, self.items, Rules(name_of_call=rules.name_of_call, whole_files=True))
        linked.add_roots([item for item, user in reach.reached.items() if user is None], names)
        for file, items in effects.items():
            if self._judged[file.path].is_linked or self.build.is_linked_whole(self._judged[file.path]):
                reach.add_roots(items)
            elif file in linked.kept:
                reach.add_roots([*chain(linked.reached, linked.kept[file]), *items])

    def relative(self, path: str) -> str:
        """A file's name in reports: below the build folder or the checkout, where it is in one."""
        for root in (self.build_root, self.project.root):
            if path.startswith(os.path.join(root, "")):
                return os.path.relpath(path, root).replace(os.sep, "/")
        return os.path.basename(path)

    def can_copy(self, file: File) -> bool:
        """Whether a copy may be compiled in place of this source file."""
        return file.path in self.target_of and file.path.endswith(CXX_SUFFIXES) and file not in self.untouched

    def needs_its_include_order(self, file: File) -> bool:
        """Whether one of the file's headers configures another that it includes later."""
        return False

    def can_rewrite(self, file: File) -> bool:
        """Whether the file is a C++ source of the checkout that only the core compiles, and compiles by itself."""
        return self.can_copy(file) and not file.is_header and file.path.startswith(self._folders)

    @cached_property
    def meetings(self) -> Meetings:
        return Meetings(self.program, self.items)

    def unmatched(self, requested: Iterable[str]) -> list[str]:
        """Those of the user's symbols and files that the build does not have."""
        sources = [path for target in self.build.targets.values() for path in target.sources]

        def is_there(kept: Kept) -> bool:
            texts = (read_source(path) for path in sources if os.path.isfile(path))
            return any(map(kept.has_file, sources)) or any(one.name in text for one in kept.symbols for text in texts)

        return [name for name in requested if not is_there(kept_for([], (name,)))]

    def is_beyond_repair(self) -> bool:
        """Whether a missing symbol is the user's own: declared in the sources, and spelt nowhere else but in calls."""
        return any(
            one._is_never_defined(symbol) for one in (self, *self.modules) for symbol in self.kept.files_defining
        )

    def _is_never_defined(self, symbol: Symbol) -> bool:
        spelt = [file for file in self.items if symbol.name in file.source.text]
        items = [item for file in spelt for item in self.items[file] if symbol.name in item.names]
        if (
            not items
            or any(item.kind is not Kind.PROTOTYPE for item in items)
            or symbol.owner not in ("", items[0].scope)
        ):
            return False
        # A definition could hide in a branch that is judged wrongly, or in another library.
        is_hidden = any(file.source.code.count(symbol.name) > file.code.count(symbol.name) for file in spelt)
        is_hidden |= any(file.path.endswith(".cu") and not file.is_cxx for file in spelt)
        others = (path for one in self.build.targets.values() for path in one.sources if path not in self.program.files)
        return not is_hidden and not any(symbol.name in read_source(path) for path in filter(os.path.isfile, others))

    def definitions_of(self, symbol: Symbol) -> list[Item]:
        """For a class, as in `vtable for X`, its members too."""
        named = self._definitions.get(symbol.name, [])
        exact = [item for item in named if symbol.owner in (item.owner, item.scope) or item.owner == symbol.name]
        return exact or named

    @cached_property
    def _definitions(self) -> dict[str, list[Item]]:
        found: dict[str, list[Item]] = {}
        for file, items in self.items.items():
            for item in () if file.is_header else items:
                for name in () if item.kind in _DECLARATIONS else {*item.names, item.owner}:
                    found.setdefault(name, []).append(item)
        return found

    def _calls_named_in(self, symbol: Symbol, rules: Rules) -> set[str]:
        """A macro's call may define a specialization, such as `Create<Tag>`, for a tag of its own."""
        calls = (item for items in self.items.values() for item in items if item.kind is Kind.CALL)
        return {name for name in map(rules.name_of_call, calls) if name is not None and name in symbol.words}

    def _untouched_files(self) -> list[File]:
        """The source files that are compiled as they are, at the user's request or the linker's."""
        sources = [self.program.files[path] for path in self._judged]
        found = [file for file in sources if self.kept.has_file(file.path)]
        for symbol in self.kept.files_defining:
            defining = [item.file for item in self.definitions_of(symbol)]
            found += defining or [file for file in sources if symbol.name in file.source.text]
        return list(dict.fromkeys(found))

    def _defined_in(self, file: File) -> list[Item]:
        return [item for item in self.items[file] if item.kind is not Kind.FORWARD]

    def _not_understood(self, rules: Rules) -> Iterator[Item]:
        """Such an item may define anything."""
        for path in self._judged:
            for item in self.items[self.program.files[path]]:
                if item.kind is Kind.UNKNOWN or (item.kind is Kind.CALL and not rules.name_of_call(item)):
                    yield item

    def _core(self) -> list[Target]:
        return self.build.core

    def _users(self) -> list[Target]:
        """The targets outside the core that use it. Any of the project's may go with a static library."""
        build = self.build
        linked = [one for product in build.products for one in build.linked_by(product)]
        candidates = dict.fromkeys(linked if build.library else (*build.own, *linked))
        users = (one for one in candidates if one not in build.core and one not in self.project.apart)
        return [one for one in users if one in build.own or one.is_linked]

    def _outline(self, file: File) -> list[Item]:
        return outline(file, self.program, self.project.is_opaque) if file.is_cxx else [whole(file)]

    def _existing(self, target: Target) -> list[str]:
        return [path for path in target.sources if path in self.project.generated or os.path.isfile(path)]

    def _read(self, path: str) -> str:
        return self.project.generated[path] if path in self.project.generated else read_source(path)

    def _is_own(self, path: str) -> bool:
        is_configured = os.path.dirname(path) == self.build_root
        return path.startswith(self._folders) or path in self.project.generated or is_configured
