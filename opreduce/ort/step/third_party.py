"""Finds the third-party libraries of which no kept file includes a header."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from opreduce.cmake.description import HEADER_SUFFIXES, Target
from opreduce.core.closure import closure
from opreduce.core.files import read_source
from opreduce.ort.step.analysis import Analysis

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
        linked = {one for product in build.products for one in build.linked_by(product)} - set(build.own)
        self._libraries = [one for one in build.targets.values() if one in linked and one.is_archive]
        self._by_stem: dict[str, list[Target]] = {}
        for library in self._libraries:
            for path in library.files:
                self._by_stem.setdefault(os.path.splitext(path)[0], []).append(library)
        sharing = Counter(one.properties["SOURCE_DIR"] for one in self._libraries)
        # Libraries that share a folder are told apart by the headers that they list.
        self._by_folder = [
            (os.path.join(os.path.commonpath([os.path.dirname(path) for path in one.sources]), ""), one)
            for one in self._libraries
            if one.sources and (sharing[one.properties["SOURCE_DIR"]] == 1 or not _lists_headers(one))
        ]

    def unused(self) -> dict[Target, list[str]]:
        """The source files that need no compiling, by library."""
        build, seen = self._analysis.build, 0
        for file in self._analysis.reach.kept:
            seen |= file.sees
        files = [file for file in self._analysis.program.files.values() if file.bit & seen]
        self._unused_words = {
            word for word in _OPTIONAL_INCLUDES.values() if not any(word in one.bare for one in files)
        }
        roots: list[str | Target] = [
            path
            for file in files
            for directive, header in file.includes
            if not header
            for path in self._resolve(directive.rest[1:-1], file.path)
        ]
        # Other programs, such as code generators, were not analysed.
        unread = [one for one in self._libraries if not _is_traceable(one)]
        unread += [one for one in build.targets.values() if one.is_linked and one not in build.products]
        roots += [
            library
            for one in unread
            if one.is_archive or one in build.own or one.name.endswith(("protoc", "flatc"))
            for library in build.linked_by(one)
            if library in self._libraries
        ]
        needed = closure(roots, self._needed_by)
        absent = {name for name in _OPTIONAL_PARTS if needed.keys().isdisjoint(self._resolve(name, ""))}
        unused = {
            library: [path for path in library.sources if library not in needed or set() < _part_of(path) <= absent]
            for library in self._libraries
            if library not in roots
        }
        return {library: paths for library, paths in unused.items() if paths}

    def _needed_by(self, user: str | Target) -> Iterator[str | Target]:
        if isinstance(user, Target):
            sources = (path for path in user.sources if not _is_generated(path, user) and os.path.isfile(path))
            yield from (path for path in sources if not _part_of(path))
            return
        yield from self._by_stem.get(os.path.splitext(user)[0], ())
        yield from (library for folder, library in self._by_folder if user.startswith(folder))
        self._analysis.read_paths.add(user)
        for name in _INCLUDE.findall(read_source(user)):
            if _OPTIONAL_INCLUDES.get((os.path.basename(user), name)) not in self._unused_words:
                yield from self._resolve(name, user)

    def _resolve(self, name: str, includer: str) -> list[str]:
        """Every file that the name may mean: the order of a target's include folders is not known."""
        if name not in self._found:
            paths = (os.path.join(folder, name) for folder in self._analysis.build.include_folders)
            self._found[name] = [os.path.normpath(path) for path in paths if os.path.isfile(path)]
        beside = os.path.join(os.path.dirname(includer), name)
        return [*self._found[name], os.path.normpath(beside)] if os.path.isfile(beside) else self._found[name]


def _part_of(path: str) -> set[str]:
    """The headers of optional parts that a source file implements."""
    is_candidate = "flatbuffers" in path.lower() and os.path.isfile(path)
    return _OPTIONAL_PARTS.intersection(_INCLUDE.findall(read_source(path))) if is_candidate else set()


def _is_traceable(library: Target) -> bool:
    """Whether its headers lie beside its sources, so that including one shows, and what it includes can be read."""
    if any(_is_generated(path, library) or not os.path.isfile(path) for path in library.sources):
        return False
    return _lists_headers(library) or any(os.path.isfile(os.path.splitext(path)[0] + ".h") for path in library.sources)


def _is_generated(path: str, library: Target) -> bool:
    return path.startswith(os.path.join(os.path.normpath(library.properties["BINARY_DIR"]), ""))


def _lists_headers(library: Target) -> bool:
    return any(path.endswith(HEADER_SUFFIXES) for path in library.files)
