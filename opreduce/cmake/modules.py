"""A library that is loaded at run time, such as CUDA's, is a program of its own, with its own macros and names."""

import os
import re
import sys
from collections.abc import Iterator

from opreduce.cmake.analysis import Analysis, Project
from opreduce.cmake.description import Build, Target
from opreduce.cmake.settings import Settings
from opreduce.cpp.program import CXX_SUFFIXES

_FLAGS = ("DIRECTORY_DEFINITIONS", "COMPILE_DEFINITIONS", "COMPILE_OPTIONS", "COMPILE_FLAGS")
_OF_CUDA_COMPILER = ("__CUDACC__", "__NVCC__")
_BYTES = re.compile(r"0x[0-9a-fA-Fx,\s]{4096,},")
_UNQUOTABLE = re.compile(r'[$`"<]')  # in the rule that launches CUDA's linker


class Module(Analysis):
    """The project's optional libraries make up the module. It has no core."""

    _cxx_suffixes = (*CXX_SUFFIXES, ".cu")

    def _core(self) -> list[Target]:
        return []

    def _users(self) -> list[Target]:
        return _linking(self.build, self.project.optional[0])

    def _read(self, path: str) -> str:
        """Compiled kernels, spelt as arrays, would take most of the time. No copy is made from this text."""
        return _BYTES.sub("0,", super()._read(path))


def goes_with_core(build: Build, library: Target) -> bool:
    """Whether it is linked with the core, by the build or by the user."""
    is_in_product = any(_links_core(build, user) for user in _linking(build, library))
    return library.properties["TYPE"] == "STATIC_LIBRARY" or (library.is_archive and is_in_product)


def apart_from_core(module: Project) -> list[Target]:
    """The module's targets, unless it takes objects from the core."""
    targets = [*_linking(module.build, module.optional[0]), *module.optional]
    return [] if any(_links_core(module.build, one) for one in targets) else targets


def _links_core(build: Build, target: Target) -> bool:
    """A target may also name a core library only to take its include folders and macros."""
    others = (one for one in build.linked_by(target) if one not in build.core)
    names = {name for one in others for name in one.listed("LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES", "LINKS_TO")}
    return any(one.name in names for one in build.core)


def module_projects(project: Project, unknown: tuple[str, ...]) -> Iterator[Project]:
    """One for each optional library that does not go with the core. Only a module may define the `unknown` macros."""
    build = project.build
    for library in project.optional:
        users = _linking(build, library)
        if goes_with_core(build, library) or not users:
            continue
        linked = (one for user in users for one in build.linked_by(user) if one in build.own and one not in build.core)
        parts = tuple(dict.fromkeys((library, *(one for one in linked if one.properties["TYPE"] == "OBJECT_LIBRARY"))))
        if all(_is_checked(build, one) for one in (*users, *parts)):
            settings = _settings(project, [*users, *parts], (*unknown, *_OF_CUDA_COMPILER))
            yield project._replace(optional=parts, settings=settings)


def _linking(build: Build, library: Target) -> list[Target]:
    return [one for one in build.targets.values() if one.is_linked and library in build.linked_by(one)]


def _is_checked(build: Build, target: Target) -> bool:
    """Whether a missing symbol would be seen, and repaired. One that only the device's linker misses is not."""
    paths = os.path.realpath(sys.executable) + target.properties["BINARY_DIR"]
    if target.properties["LINKER_LANGUAGE"] == "CUDA" and _UNQUOTABLE.search(paths):
        return False
    return target not in build.unchecked and not target.properties["CUDA_SEPARABLE_COMPILATION"]


def _settings(project: Project, targets: list[Target], unknown: tuple[str, ...]) -> Settings:
    """What is known of the core's macros, as far as it holds for these targets too."""
    build = project.build
    flags = [flag for one in targets for flag in (*one.listed(*_FLAGS), *one.source_settings.values())]
    text = " ".join([build.variables["CMAKE_CUDA_FLAGS"], *flags])
    differing = {
        name
        for defined in map(build.definitions_of, targets)
        for name, value in build.definitions.items()
        if defined.get(name) != value
    }
    differing.update(name for name, value in project.settings.items() if value is False and name in text)
    return {name: value for name, value in project.settings.items() if name not in differing and name not in unknown}
