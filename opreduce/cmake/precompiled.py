"""Chooses the precompiled headers: at most one for each library, which other libraries may use too."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from opreduce.cmake.analysis import Analysis
from opreduce.cmake.description import Build, Target, is_on
from opreduce.cmake.units import Unit, has_own_flags, only_includes_first
from opreduce.cpp.file import File
from opreduce.cpp.program import CXX_SUFFIXES

# Making a precompiled header costs about as much as reading its text this many times.
_COST = 4
_COMPILER_CACHE = re.compile(r"ccache|buildcache")
_SILENCED = re.compile(r'pragma\s+GCC\s+diagnostic\s+ignored\s+"-W([\w+-]+)"')


class Precompiled(NamedTuple):
    header: File
    owner: Target
    users: list[Unit]


def reason_to_skip(build: Build) -> str:
    if build.why_no_launchers or not build.toolchain.is_gnu:
        return ", since a compile that they broke could not be repaired"
    launchers = [target.properties["CXX_COMPILER_LAUNCHER"] for target in build.core]
    launchers += (build.variables["RULE_LAUNCH_COMPILE"], os.path.realpath(build.variables["CMAKE_CXX_COMPILER"]))
    if _COMPILER_CACHE.search(" ".join(launchers)):
        return ", since they would defeat the compiler's cache"
    is_disabled = is_on(build.variables["CMAKE_DISABLE_PRECOMPILE_HEADERS"])
    return ", since CMAKE_DISABLE_PRECOMPILE_HEADERS is on" if is_disabled else ""


def choose(analysis: Analysis, units: list[Unit]) -> list[Precompiled]:
    """A header goes only to files that include it anyway, so no file sees a name that it did not see before."""
    candidates, shares = _candidates(analysis), _can_share(analysis.build)
    # The choice ignores the models, so a new op does not recompile every file.
    offers = [(header, one) for one in analysis.build.core if (header := _best(candidates, _files_of(analysis, one)))]
    chosen, waiting = [], [unit for unit in units if _can_use(analysis, unit.target, unit.members)]
    for header, owner in sorted(offers, key=lambda offer: -offer[0].sees.bit_count()):
        users = [unit for unit in waiting if unit.sees & header.bit and (shares or unit.target is owner)]
        if len(users) > _COST and any(unit.target is owner for unit in users):
            chosen.append(Precompiled(header, owner, users))
            waiting = [unit for unit in waiting if unit not in users]
    return chosen


def silenced_warnings(texts: Iterable[str]) -> list[str]:
    """GCC forgets the pragmas in a precompiled header, and then warns of the templates that they covered."""
    return sorted({name for text in texts if "diagnostic" in text for name in _SILENCED.findall(text)})


def _can_share(build: Build) -> bool:
    """GCC reads the header itself if the flags do not match, and Ninja knows of files across targets."""
    is_ninja = build.variables["CMAKE_GENERATOR"] == "Ninja"
    return build.is_gcc and is_ninja and build.variables["CMAKE_INTERMEDIATE_DIR_STRATEGY"] != "SHORT"


def _best(candidates: list[File], files: list[File]) -> File | None:
    def saving(header: File) -> float:
        return (sum(bool(file.sees & header.bit) for file in files) - _COST) * header.sees.bit_count()

    best = max(candidates, key=saving, default=None)
    return best if best and saving(best) > 0 else None


def _files_of(analysis: Analysis, target: Target) -> list[File]:
    files = [analysis.program.files[path] for path in target.sources if analysis.target_of.get(path) is target]
    return [file for file in files if _can_use(analysis, target, [file])]


def _can_use(analysis: Analysis, target: Target, files: Iterable[File]) -> bool:
    if target.properties["PRECOMPILE_HEADERS"] or target.properties["UNITY_BUILD"]:
        return False
    return all(
        file.path.endswith(CXX_SUFFIXES)
        and file not in analysis.untouched
        and not has_own_flags(target, file.path)
        and only_includes_first(file)
        and not analysis.needs_its_include_order(file)
        for file in files
    )


def _candidates(analysis: Analysis) -> list[File]:
    """The headers that some source file includes before any other, and that no reduction changes."""
    files = analysis.program.files.values()
    generated = set(map(os.path.basename, analysis.project.generated))
    changing = sum(file.bit for file in files if os.path.basename(file.path) in generated)
    firsts = {file.includes[0][1] for file in files if file.includes and not file.is_header}
    return sorted((one for one in firsts if one and not one.sees & changing), key=lambda header: header.path)
