"""Finds the libraries of the other providers whose tables are reduced. Their files can be left out."""

import os

from opreduce.cmake.analysis import Project
from opreduce.cmake.description import Target
from opreduce.cmake.folder import BuildFolder
from opreduce.ort.tables.registry import Registry


def with_providers(project: Project, registry: Registry, build_root: str) -> Project:
    """The project, in which those libraries are optional, and have their reduced tables."""
    build, folder = project.build, BuildFolder(build_root)
    tables: dict[str, str] = {}
    for relative in (table.source.path for table in registry.files):
        generated = folder.generated_path(relative)
        if generated in project.generated:
            # A library lists the original if the runtime's own CMake does not swap it.
            paths = (generated, os.path.normpath(registry.checkout.path(relative)))
            tables |= dict.fromkeys(paths, project.generated[generated])
    libraries: list[Target] = [one for one in build.own if one not in build.core and tables.keys() & one.sources]
    listed = {path: tables[path] for library in libraries for path in library.sources if path in tables}
    return project._replace(generated={**project.generated, **listed}, optional=tuple(libraries))
