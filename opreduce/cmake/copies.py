"""Makes the copies that carry the changes. The checkout itself is never edited.

A compiler finds a header beside the file that includes it, whatever the flags say. So each file that includes a changed
header is copied too, and names the header's copy by its path.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from opreduce.cmake import script
from opreduce.cmake.analysis import Analysis
from opreduce.cmake.scripts.fresh import digest
from opreduce.core.files import is_file
from opreduce.cpp.file import File, seen_by
from opreduce.cpp.rewrite import Change, rewritten
from opreduce.cpp.tokens import Source

_INCLUDED = re.compile(r'"([^"\n]+)"|<([^>\n]+)>')
# Taking code out leaves the helpers that it used.
_UNUSED = ("function", "variable", "const-variable", "but-set-variable", "parameter", "local-typedefs")
_CLANG_WARNINGS = ("unneeded-internal-declaration", "unneeded-member-function", "unused-private-field")
_QUIET = (
    "#ifdef __GNUC__\n#pragma GCC diagnostic push\n"
    + "".join(f'#pragma GCC diagnostic ignored "-Wunused-{name}"\n' for name in _UNUSED)
    + "#endif\n#ifdef __clang__\n"
    + "".join(f'#pragma clang diagnostic ignored "-W{name}"\n' for name in _CLANG_WARNINGS)
    + "#endif\n"
)
_END_OF_QUIET = "\n\n#ifdef __GNUC__\n#pragma GCC diagnostic pop\n#endif\n"
# MSVC reports an unused function at the end of the file, so nothing turns these on again.
_QUIET_MSVC = _QUIET.replace("__GNUC__", "__clang__") + "#pragma warning(disable : 4100 4101 4189 4505 5245 5264)\n"


class Copies:
    def __init__(self, analysis: Analysis, changes: Iterable[Change], compiled: list[File], folder: str) -> None:
        self._analysis, self._folder = analysis, folder
        self.changes: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            self.changes[change.source.path].append(change)
        self._sources = {path: listed[0].source for path, listed in self.changes.items()}
        self._sources.update((file.path, file.source) for file in self._including_changed_headers(compiled))

    def path_of(self, path: str) -> str:
        """The file to compile or include for this one."""
        if path not in self._sources:
            return path
        if path in self._analysis.program.files:
            return os.path.join(self._folder, *self._analysis.relative(path).split("/"))
        return os.path.join(self._folder, "third_party", digest(os.fsencode(path))[:8], os.path.basename(path))

    def texts(self) -> Iterator[tuple[str, str]]:
        for path, source in self._sources.items():
            if not source.text:  # the build has yet to make it, so only something can be put before it
                source = Source(path, f"#include {include_name(path)}\n")
            text = rewritten(source, [*self.changes.get(path, ()), *self._includes(self._sources[path])])
            if path in self.changes and path in self._analysis.target_of:
                text = _QUIET + text + _END_OF_QUIET if self._analysis.build.toolchain.is_gnu else _QUIET_MSVC + text
            yield self.path_of(path), text

    def _including_changed_headers(self, compiled: list[File]) -> list[File]:
        analysis, files = self._analysis, self._analysis.program.files
        changed = sum(files[path].bit for path in self.changes if path in files and files[path].is_header)
        if foreign := self.changes.keys() - files.keys():
            changed |= sum(file.bit for file in files.values() if not foreign.isdisjoint(self._included(file.source)))
        outside = (file for file in analysis.outside if file.path in self.changes)
        used = seen_by([*filter(analysis.can_copy, compiled), *outside])
        return [file for file in files.values() if file.bit & used and file.sees & changed]

    def _included(self, source: Source) -> Iterator[str]:
        return (path for path, _ in self._resolved(source))

    def _includes(self, source: Source) -> Iterator[Change]:
        """The copy lies elsewhere, so it names the copies that it includes, and the headers beside its original."""
        for path, match in self._resolved(source):
            if path in self._sources or (match[1] and is_file(os.path.join(os.path.dirname(source.path), match[1]))):
                yield Change(source, *match.span(), include_name(self.path_of(path)))

    def _resolved(self, source: Source) -> Iterator[tuple[str, re.Match[str]]]:
        for directive in source.directives:
            if directive.keyword in ("include", "import") and directive.rest.startswith(('"', "<")):
                match = _INCLUDED.search(source.uncommented, directive.start, directive.end)
                includer = source.path if match and match[1] else ""
                if match and (path := self._analysis.program.resolve(match[1] or match[2], includer)):
                    yield path, match


def include_name(path: str) -> str:
    """A path as an #include spells it, one character per byte. It has no escapes."""
    return '"' + os.fsencode(script.path(path)).decode("latin-1") + '"'
