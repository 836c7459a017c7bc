"""Groups source files that can be compiled as one, so that their headers are read once."""

import re
from collections.abc import Callable

from opreduce.cmake.copies import include_name
from opreduce.cmake.scripts.compile import APART_MACRO
from opreduce.cmake.units import configures_its_headers, start_of_code
from opreduce.cpp.branches import Branches
from opreduce.cpp.file import File
from opreduce.cpp.macros import Macro
from opreduce.cpp.meetings import Meetings

# Characters of code in one unit. It bounds a step's time and memory, and leaves work for many cores.
_UNIT_LIMIT = 160_000
_HEAD = """\
// Written by opreduce: these files are compiled as one.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
"""
# protobuf's port_def.inc defines macros, and refuses to be read again before port_undef.inc.
_MACRO_SCOPE = re.compile(r"_(un)?def\.inc")


def groups(meetings: Meetings, files: list[File], kind_of: Callable[[File], str | None]) -> list[tuple[File, ...]]:
    """Each file joins the first group of its kind that has room, and that it does not meet. Of no kind, it is alone."""
    kinds = {file: kind_of(file) for file in files}
    mergeable = [one for one in files if kinds[one] is not None and not configures_its_headers(one)]
    sizes = {file: len("".join(file.bare.split())) for file in mergeable if not meetings.must_be_alone(file)}
    found: list[list[File]] = []
    # A file's using-directives last to the end of the unit, so those with few come first.
    for file in sorted(sizes, key=lambda one: (len(meetings.opened(one)), one.path)):
        for group in found:
            has_room = sum(map(sizes.__getitem__, (*group, file))) <= _UNIT_LIMIT
            if has_room and kinds[group[0]] == kinds[file] and not any(meetings.between(one, file) for one in group):
                group.append(file)
                break
        else:
            found.append([file])
    return [*((file,) for file in files if file not in sizes), *map(tuple, found)]


def text_of(meetings: Meetings, members: tuple[File, ...], path_of: Callable[[str], str]) -> str:
    """The headers come first, so that no source file can change them."""
    headers = [[f"#include {include_name(path_of(one.path))}" for one in _headers(meetings, file)] for file in members]
    sources = [_source_lines(file, path_of(file.path)) for file in members]
    blocks = (*enumerate(headers), *enumerate(sources))
    return _HEAD + "".join("\n".join([f"#ifndef {APART_MACRO}{at}", *lines, "#endif\n"]) for at, lines in blocks)


def _headers(meetings: Meetings, file: File) -> list[File]:
    """Those that the file includes in any case, before its code, and that can be included again."""
    branches, code = Branches(file.source), start_of_code(file)
    found = (header for one, header in file.includes if header and one.start < code and not branches.at(one.start))
    return list(filter(meetings.is_guarded, found))


def _source_lines(file: File, path: str) -> list[str]:
    """The file's own macros end with it."""
    own = (one for one in file.source.directives if one.keyword in ("define", "undef"))
    macros = sorted({Macro(directive.rest).name for directive in own})
    scopes = [one.rest for one, _ in file.includes if _MACRO_SCOPE.search(one.rest)]
    is_open = bool(scopes) and "undef" not in scopes[-1]
    return [
        *(f'#pragma push_macro("{name}")' for name in macros),
        f"#include {include_name(path)}",
        *([f"#include {_MACRO_SCOPE.sub('_undef.inc', scopes[-1])}"] if is_open else []),
        *(f'#pragma pop_macro("{name}")' for name in macros),
    ]
