"""Chooses a precompiled header for each library."""

from typing import NamedTuple

from opreduce.cpp.program import CXX_SUFFIXES, File
from opreduce.ort.build.analysis import Analysis
from opreduce.ort.build.description import Target

# Making a precompiled header costs about as much as reading its text this many times.
_COST = 2.5
_THIRD_PARTY_HEADER = 10  # how many of the runtime's own headers one of them weighs


class Precompiled(NamedTuple):
    header: File
    users: list[File]


def choose(analysis: Analysis, target: Target) -> Precompiled | None:
    """A header goes only to files that include it anyway, so no file sees a name that it did not see before."""
    if target.properties["PRECOMPILE_HEADERS"] or target.properties["UNITY_BUILD"]:
        return None
    files = [analysis.program.files[path] for path in target.sources if analysis.target_of.get(path) is target]
    files = [file for file in files if file.path.endswith(CXX_SUFFIXES) and _only_includes_first(file)]
    files = [file for file in files if target.files[file.path] not in target.source_settings]
    kept = [file for file in files if file in analysis.reach.kept]

    def saving(header: File, among: list[File]) -> float:
        return (sum(bool(file.sees & header.bit) for file in among) - _COST) * _weight(header, analysis)

    # The choice ignores the config, so a new op does not recompile every file.
    candidates = sorted(_self_contained(analysis), key=lambda header: header.path)
    best = max(candidates, key=lambda header: saving(header, files), default=None)
    if best is None or saving(best, kept) <= 0:
        return None
    return Precompiled(best, [file for file in kept if file.sees & best.bit])


def _weight(header: File, analysis: Analysis) -> int:
    return header.sees.bit_count()


def _self_contained(analysis: Analysis) -> set[File]:
    """The headers that some source file includes before any other."""
    firsts = (file.includes[0][1] for file in analysis.program.files.values() if file.includes and not file.is_header)
    return {header for header in firsts if header}


def _only_includes_first(file: File) -> bool:
    """Whether the file says nothing that could change what its headers mean."""
    end = max((directive.start for directive, header in file.includes if header), default=0)
    early = (one for one in file.source.directives if one.start < end and not file.is_hidden(one.start))
    return not file.code[:end].strip() and all(one.keyword not in ("define", "undef") for one in early)
