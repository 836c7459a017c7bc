"""From a project file and a command's flags to the targets that are meant."""

import os
from collections.abc import Mapping
from typing import Any

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.project.syntax import ProjectFile, Settings, parse_project
from opreduce.ort.project.target import BuildTarget
from opreduce.ort.targets import target_named


def load_targets(file: str, name: str | None, flags: Mapping[str, Any]) -> list[BuildTarget]:
    """Every target, or those that `name` or the flags' build folder picks. `name` may also be a platform."""
    project = parse_project(file)
    if not project.targets:
        target_named(name or None)
        return [_target(file, project, "", {**flags, "platform": name} if name else flags)]
    as_written = [_target(file, project, each, {}) for each in project.targets]
    _refuse_shared_folders(as_written)
    chosen = _named(as_written, name) if name else _building_in(as_written, flags.get("cmake_build_dir"))
    return [_target(file, project, one.name, flags) for one in chosen]


def only_target(targets: list[BuildTarget], how: str = "--target NAME") -> BuildTarget:
    if len(targets) > 1:
        names = ", ".join(one.name for one in targets)
        raise InputError(targets[0].file, f"has several targets that could be meant: {names}. Choose with {how}.")
    return targets[0]


def _named(targets: list[BuildTarget], name: str) -> list[BuildTarget]:
    found = [one for one in targets if one.name == name] or [one for one in targets if one.options.target == name]
    if not found:
        names = [one.name for one in targets]
        hint = did_you_mean(name, names) or f" Add it, or use one of {', '.join(names)}."
        raise InputError(targets[0].file, f"has no target {excerpt(name)}.{hint}")
    return found


def _building_in(targets: list[BuildTarget], folder: str | None) -> list[BuildTarget]:
    real = folder and os.path.realpath(folder)
    return [one for one in targets if one.cmake_build_dir and os.path.realpath(one.cmake_build_dir) == real] or targets


def _refuse_shared_folders(targets: list[BuildTarget]) -> None:
    for key in ("cmake_build_dir", "converted"):
        owners: dict[str, str] = {}
        for one in targets:
            folder = getattr(one, key)
            if folder and (owner := owners.setdefault(os.path.realpath(folder), one.name)) != one.name:
                cause = f"the targets {owner} and {one.name} would overwrite each other in {folder}"
                raise InputError(one.places[folder], f"{cause}. Give each its own '{key}'.")


def _target(file: str, project: ProjectFile, name: str, flags: Mapping[str, Any]) -> BuildTarget:
    settings = _merged(project.shared, project.targets.get(name, {}), flags)
    given = {key: settings.pop(key) for key in Options._fields if key in settings}
    options = Options(**given, target=settings.pop("platform", None)).with_implied()
    if "build_kind" in settings:
        settings["build_kind"] = BuildKind(settings["build_kind"])
        if settings["build_kind"] is not BuildKind.BASIC:
            options = options._replace(is_extended_minimal_build_or_higher=True)
    return BuildTarget(file, name, options, flags, project.places, **settings)


def _merged(*layers: Mapping[str, Any]) -> Settings:
    """A later list adds to an earlier one. Any other value replaces it."""
    settings: Settings = {}
    for key, value in (pair for layer in layers for pair in layer.items()):
        is_list = isinstance(value, list | tuple)
        settings[key] = tuple(dict.fromkeys((*settings.get(key, ()), *value))) if is_list else value
    return settings
