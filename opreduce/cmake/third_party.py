"""Finds the third-party libraries of which no kept file includes a header."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import permutations

from opreduce.cmake.analysis import Analysis
from opreduce.cmake.description import HEADER_SUFFIXES, Target, plain_folders
from opreduce.core.closure import closure
from opreduce.core.files import is_file, read_source
from opreduce.cpp.file import File, seen_by

_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+\.\w+)[">]')
# Abseil's hash tables include this for overloads that only a holder of a Cord can call.
_OPTIONAL_INCLUDES = {("hash_function_defaults.h", "absl/strings/cord.h"): "Cord"}

# A source file that includes one of these serves only code that includes it too.
_OPTIONAL_PARTS = {"flatbuffers/idl.h", "flatbuffers/reflection.h"}


class ThirdParty:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, build = analysis, analysis.build
        self._found: dict[str, list[str]] = {}
        self._unused_words: set[str] = set()
        linked = {one for product in build.products for one in build.linked_by(product)} - {*build.own, *build.core}
        self.libraries = [one for one in build.targets.values() if one in linked and one.is_archive]
        self._by_stem: dict[str, list[Target]] = {}
        for library in self.libraries:
            for path in library.files:
                self._by_stem.setdefault(os.path.splitext(path)[0], []).append(library)
        sharing = Counter(one.properties["SOURCE_DIR"] for one in self.libraries)
        self._by_folder = [
            (os.path.join(folder, ""), one)
            for one in self.libraries
            for folder in _folders_of(one, is_shared=sharing[one.properties["SOURCE_DIR"]] > 1)
        ]
        self._includes: dict[str, list[str]] = {}

    def unused(self) -> dict[Target, list[str]]:
        """The source files that need no compiling, by library."""
        build, seen = self._analysis.build, seen_by(self._analysis.reach.kept)
        files = [file for file in self._analysis.program.files.values() if file.bit & seen]
        self._unused_words = {
            word for word in _OPTIONAL_INCLUDES.values() if not any(word in one.bare for one in files)
        }
        roots: list[str | Target] = [*self._included_by(files), *filter(self._is_kept, self.libraries)]
        # Other programs, such as code generators, were not analysed.
        unread = [one for one in self.libraries if not _is_traceable(one)]
        unread += [one for one in build.targets.values() if one.is_linked and one not in build.products]
        unread += [one for one in self._analysis.project.apart if one.is_linked]
        roots += [
            library
            for one in unread
            if one.is_archive or one in build.own or one.name.endswith(("protoc", "flatc"))
            for library in build.linked_by(one)
            if library in self.libraries
        ]
        needed = closure(roots, self._needed_by)
        absent = {name for name in _OPTIONAL_PARTS if needed.keys().isdisjoint(self._resolve(name, ""))}
        unused = {
            library: [path for path in library.sources if library not in needed or set() < _part_of(path) <= absent]
            for library in self.libraries
            if library not in roots
        }
        return {library: paths for library, paths in unused.items() if paths}

    def repeated(self) -> dict[Target, list[str]]:
        """The generated sources that a library need not compile, since the linker also reads one that does."""
        build, found = self._analysis.build, {}
        for earlier, later in permutations(self.libraries, 2):
            shared = [path for path in earlier.sources if earlier.is_generated(path) and path in later.files]
            users = [build.linked_by(one) for one in build.targets.values() if one.is_linked] if shared else []
            both = [linked for linked in users if earlier in linked]
            is_all_of_later = len(shared) == len(later.sources) < len(earlier.sources)
            if build.library and is_all_of_later and all(later in linked for linked in both):
                found[earlier] = shared
        return found

    def texts_included_by(self, files: Iterable[File]) -> Iterator[str]:
        return map(read_source, closure(self._included_by(files), self._headers_in))

    def _included_by(self, files: Iterable[File]) -> list[str]:
        return [
            path
            for file in files
            for directive, header in file.includes
            if not header
            for path in self._resolve(directive.rest[1:-1], file.path)
        ]

    def _is_kept(self, library: Target) -> bool:
        """Whether the user names one of its files, or it may define a symbol that is kept."""
        kept = self._analysis.kept
        if any(map(kept.has_file, library.sources)):
            return True
        texts = map(read_source, filter(os.path.isfile, library.sources)) if kept.symbols else ()
        return any(symbol.name in text and symbol.owner in text for text in texts for symbol in kept.symbols)

    def _needed_by(self, user: str | Target) -> Iterator[str | Target]:
        if isinstance(user, Target):
            sources = (path for path in user.sources if not user.is_generated(path) and os.path.isfile(path))
            yield from (path for path in sources if not _part_of(path))
            return
        yield from self._by_stem.get(os.path.splitext(user)[0], ())
        yield from (library for folder, library in self._by_folder if user.startswith(folder))
        yield from self._headers_in(user)

    def _headers_in(self, path: str) -> Iterator[str]:
        if path not in self._includes:
            self._includes[path] = _INCLUDE.findall(read_source(path))
        for name in self._includes[path]:
            if _OPTIONAL_INCLUDES.get((os.path.basename(path), name)) not in self._unused_words:
                yield from self._resolve(name, path)

    def _resolve(self, name: str, includer: str) -> list[str]:
        """Every file that the name may mean: the order of a target's include folders is not known."""
        if name not in self._found:
            paths = (os.path.join(folder, name) for folder in self._analysis.build.include_folders)
            self._found[name] = [os.path.normpath(path) for path in paths if is_file(path)]
        beside = os.path.join(os.path.dirname(includer), name)
        return [*self._found[name], os.path.normpath(beside)] if os.path.isfile(beside) else self._found[name]


def _folders_of(library: Target, *, is_shared: bool) -> list[str]:
    """Where a header, once included, may need the library. Those that share a folder are told apart by their lists."""
    own = library.properties["SOURCE_DIR"]
    if is_shared and _lists_its_headers(library):
        return []
    public = plain_folders(library.listed("INTERFACE_INCLUDE_DIRECTORIES"))
    # A folder above its own serves other libraries too.
    return [own, *(folder for folder in public if not own.startswith(os.path.join(folder, "")))]


def _part_of(path: str) -> set[str]:
    """The headers of optional parts that a source file implements."""
    is_candidate = "flatbuffers" in path.lower() and os.path.isfile(path)
    return _OPTIONAL_PARTS.intersection(_INCLUDE.findall(read_source(path))) if is_candidate else set()


def _is_traceable(library: Target) -> bool:
    """Whether its sources can be read before the build."""
    return not any(library.is_generated(path) or not os.path.isfile(path) for path in library.sources)


def _lists_its_headers(library: Target) -> bool:
    """Whether most of its sources have a header of their name in its list, as Abseil's do."""
    stems = {os.path.splitext(path)[0] for path in library.files if path.endswith(HEADER_SUFFIXES)}
    return 2 * sum(os.path.splitext(path)[0] in stems for path in library.sources) >= len(library.sources)
