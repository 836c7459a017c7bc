"""Chooses the precompiled headers: at most one for each library, which other libraries may use too."""

import os
from typing import NamedTuple

from opreduce.cmake.description import Build, Target
from opreduce.cpp.program import CXX_SUFFIXES, File
from opreduce.ort.step.analysis import Analysis
from opreduce.ort.upstream import OVERRIDES

# Making a precompiled header costs about as much as reading its text this many times.
_COST = 2.5


class Precompiled(NamedTuple):
    header: File
    owner: Target
    users: list[File]


def choose(analysis: Analysis) -> list[Precompiled]:
    """A header goes only to files that include it anyway, so no file sees a name that it did not see before."""
    build, kept = analysis.build, analysis.reach.kept
    if build.variables["CMAKE_DISABLE_PRECOMPILE_HEADERS"]:
        return []
    files = {target: _possible_users(analysis, target) for target in build.core}
    candidates, shares = _candidates(analysis), _can_share(build)
    # The choice ignores the config, so a new op does not recompile every file.
    offers = [(header, target) for target in files if (header := _best(candidates, files[target]))]
    chosen, waiting = [], {file: target for target in files for file in files[target] if file in kept}
    for header, owner in sorted(offers, key=lambda offer: -offer[0].sees.bit_count()):
        users = [file for file, target in waiting.items() if file.sees & header.bit and (shares or target is owner)]
        if len(users) > _COST and any(waiting[file] is owner for file in users):
            chosen.append(Precompiled(header, owner, users))
            for file in users:
                del waiting[file]
    return chosen


def _can_share(build: Build) -> bool:
    """GCC reads the header itself if the flags do not match, and Ninja knows of files across targets."""
    is_gcc_with_ninja = (build.variables["CMAKE_CXX_COMPILER_ID"], build.variables["CMAKE_GENERATOR"]) == (
        "GNU",
        "Ninja",
    )
    return is_gcc_with_ninja and build.variables["CMAKE_INTERMEDIATE_DIR_STRATEGY"] != "SHORT"


def _best(candidates: list[File], files: list[File]) -> File | None:
    def saving(header: File) -> float:
        return (sum(bool(file.sees & header.bit) for file in files) - _COST) * header.sees.bit_count()

    best = max(candidates, key=saving, default=None)
    return best if best and saving(best) > 0 else None


def _possible_users(analysis: Analysis, target: Target) -> list[File]:
    if target.properties["PRECOMPILE_HEADERS"] or target.properties["UNITY_BUILD"]:
        return []
    paths = [path for path in target.sources if analysis.target_of.get(path) is target and path.endswith(CXX_SUFFIXES)]
    files = [analysis.program.files[path] for path in paths if target.files[path] not in target.source_settings]
    return list(filter(_only_includes_first, files))


def _candidates(analysis: Analysis) -> list[File]:
    """The headers that some source file includes before any other, and that no config changes."""
    files = analysis.program.files.values()
    overrides = sum(file.bit for file in files if os.path.basename(file.path) == os.path.basename(OVERRIDES))
    firsts = {file.includes[0][1] for file in files if file.includes and not file.is_header}
    return sorted((one for one in firsts if one and not one.sees & overrides), key=lambda header: header.path)


def _only_includes_first(file: File) -> bool:
    """Whether the file says nothing that could change what its headers mean."""
    end = max((directive.start for directive, header in file.includes if header), default=0)
    early = (one for one in file.source.directives if one.start < end and not file.is_hidden(one.start))
    return not file.code[:end].strip() and all(one.keyword not in ("define", "undef") for one in early)
