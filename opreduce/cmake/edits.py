"""Collects the changes to a build's targets: files to write, CMake commands, and what the launchers must know."""

import os
from collections.abc import Callable

from opreduce.cmake import merging, script
from opreduce.cmake.description import Target
from opreduce.cmake.scripts.fresh import digest
from opreduce.cpp.file import File
from opreduce.cpp.meetings import Meetings
from opreduce.cpp.program import CXX_SUFFIXES


class Edits:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.texts: dict[str, str] = {}
        self.commands: list[str] = []
        self.stands_for: dict[str, list[tuple[str, str]]] = {}  # each new source's files: as compiled, and as they were
        self.left_out: list[str] = []
        self.targets: set[Target] = set()
        self._removed: dict[Target, int] = {}

    def call(self, command: str, *values: str) -> None:
        self.commands.append(script.call(command, *values))

    def leave_out(self, target: Target, paths: list[str]) -> None:
        self.left_out += paths
        self.remove(target, paths)

    def remove(self, target: Target, paths: list[str]) -> None:
        if not paths:
            return
        self.call("opreduce_leave_out", target.name, *map(target.files.__getitem__, paths))
        self.targets.add(target)
        self._removed[target] = self._removed.get(target, 0) + len(paths)
        if self._removed[target] == len(target.sources):
            # A library needs a source, and one of C++ keeps it a C++ library.
            is_cxx = any(path.endswith((*CXX_SUFFIXES, ".cu")) for path in target.sources)
            self.add(target, self.empty_source(".cc" if is_cxx else ".c"))

    def add(self, target: Target, path: str) -> None:
        self.call("target_sources", target.name, "PRIVATE", script.path(path))
        self.targets.add(target)

    def replace(self, target: Target, original: str, path: str) -> None:
        self.call("opreduce_replace", target.name, target.files[original], script.path(path))
        self.targets.add(target)

    def empty_source(self, suffix: str) -> str:
        path = os.path.join(self.folder, "empty" + suffix)
        self.texts[path] = "typedef int opreduce_empty;\n"
        return path

    def source_for(self, files: tuple[File, ...], meetings: Meetings, path_of: Callable[[str], str]) -> str:
        """What to compile for these files: the one file itself, its copy, or a new file that merges them."""
        path = path_of(files[0].path)
        if len(files) > 1:
            name = os.path.splitext(os.path.basename(path))[0]
            path = os.path.join(self.folder, "merged", f"{name}_{digest(os.fsencode(files[0].path))[:6]}.cc")
            self.texts[path] = merging.text_of(meetings, files, path_of)
        if path != files[0].path:
            self.stands_for[path] = [(path_of(file.path), file.path) for file in files]
        return path
