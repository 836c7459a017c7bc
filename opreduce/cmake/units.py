"""What the compiler is given: one source file, its copy, or several merged."""

from typing import NamedTuple

from opreduce.cmake.description import Target
from opreduce.cpp.file import File, seen_by


class Unit(NamedTuple):
    target: Target
    members: tuple[File, ...]

    @property
    def sees(self) -> int:
        return seen_by(self.members)


def has_own_flags(target: Target, path: str) -> bool:
    return target.files[path] in target.source_settings


def start_of_code(file: File) -> int:
    return len(file.code) - len(file.code.lstrip())


def configures_its_headers(file: File) -> bool:
    """Whether the file defines a macro that could change what one of its headers means."""
    early = (one for one in file.source.directives if one.start < _last_include(file) and not file.is_hidden(one.start))
    return any(one.keyword in ("define", "undef") for one in early)


def only_includes_first(file: File) -> bool:
    return _last_include(file) <= start_of_code(file) and not configures_its_headers(file)


def _last_include(file: File) -> int:
    return max((directive.start for directive, header in file.includes if header), default=0)
