"""Merges third-party sources. Libraries that are compiled with the same flags, as Abseil's many are, count as one."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from opreduce.cmake import merging
from opreduce.cmake.analysis import Analysis
from opreduce.cmake.description import Target, plain_folders
from opreduce.cmake.units import has_own_flags
from opreduce.core.files import read_source
from opreduce.cpp.file import File
from opreduce.cpp.meetings import Meetings
from opreduce.cpp.outline import outline
from opreduce.cpp.program import CXX_SUFFIXES, Program
from opreduce.cpp.reach import Reach, Rules
from opreduce.cpp.tokens import blank

_FLAGS = ("DIRECTORY_DEFINITIONS", "COMPILE_DEFINITIONS", "COMPILE_OPTIONS", "COMPILE_FLAGS", "INCLUDE_DIRECTORIES")
_FEWEST_FILES = 8  # fewer do not repay the reading
# Such as ABSL_NAMESPACE_BEGIN, which would pass for the start of a declaration.
_MACRO_ON_ITS_OWN = re.compile(r"(?m)^[A-Z][A-Z0-9]*_[A-Z0-9_]+(?=[ \t]*(?://.*)?\r?$)")


class Family(NamedTuple):
    libraries: dict[Target, list[str]]  # each with the sources that the first library now compiles
    meetings: Meetings
    groups: list[tuple[File, ...]]


def families(analysis: Analysis, compiled: Mapping[Target, list[str]]) -> Iterator[Family]:
    """`compiled` has the sources that each third-party library still compiles."""
    alike: dict[object, dict[Target, list[str]]] = {}
    for library, paths in compiled.items():
        movable = [path for path in paths if _is_movable(analysis, library, path)]
        if movable and not library.properties["PRECOMPILE_HEADERS"] and not analysis.build.is_linked_whole(library):
            flags = tuple(library.properties[name] for name in _FLAGS)
            # The user of a static build may link only some of the libraries.
            is_alone = analysis.build.library is None or not library.properties["INCLUDE_DIRECTORIES"]
            alike.setdefault(library if is_alone else flags, {})[library] = movable
    for libraries in alike.values():
        paths = list(dict.fromkeys(path for listed in libraries.values() for path in listed))
        if len(paths) >= _FEWEST_FILES:
            yield _family(analysis, libraries, paths)


def _is_movable(analysis: Analysis, library: Target, path: str) -> bool:
    is_plain = path.endswith(CXX_SUFFIXES) and not has_own_flags(library, path) and not library.is_generated(path)
    return is_plain and os.path.isfile(path) and not analysis.kept.has_file(path) and not analysis.kept.files_defining


def _family(analysis: Analysis, libraries: dict[Target, list[str]], paths: list[str]) -> Family:
    top = os.path.join(os.path.commonpath([os.path.dirname(path) for path in paths]), "")
    folders = plain_folders(next(iter(libraries)).listed("INCLUDE_DIRECTORIES"))
    platform = {name: value for name, value in analysis.project.settings.items() if name.startswith("_")}
    program = Program(paths, folders, platform, _read, lambda path: path.startswith(top))
    items = {file: outline(file, program, lambda macro: False) for file in program.files.values()}
    meetings, reach = Meetings(program, items), Reach(program, items, Rules())
    files = [program.files[path] for path in paths]
    apart = {file for file in files if file.is_header or reach.acts_when_linked(file)}
    return Family(libraries, meetings, merging.groups(meetings, files, lambda file: None if file in apart else ""))


def _read(path: str) -> str:
    return _MACRO_ON_ITS_OWN.sub(lambda match: blank(match[0]), read_source(path))
