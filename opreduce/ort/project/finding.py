"""Finds a project file. Every command imports this, so it does not load PyYAML."""

import os
import re
from typing import Any, NamedTuple

from opreduce.core.files import folders_around, read_text

PROJECT_FILE = "opreduce.yaml"

_NAMES = (PROJECT_FILE, "opreduce.yml")


class ProjectSource(NamedTuple):
    """What a build folder records of a project file, so that CMake can read it again from any folder."""

    file: str
    target: str
    flags: dict[str, Any]


def project_around() -> str | None:
    """The project file in the current folder, or in the nearest one above it."""
    paths = (os.path.join(folder, name) for folder in folders_around() for name in _NAMES)
    return next((os.path.relpath(path) for path in paths if os.path.isfile(path)), None)


def is_project_file(path: str) -> bool:
    """A config may be named .yaml, and so may a project file. Only a project file has a line that starts with a key."""
    if not path.lower().endswith((".yaml", ".yml")) or not os.path.isfile(path):
        return False
    if os.path.basename(path) in _NAMES:
        return True
    return re.search(r"""^[ {"']*\w+["']? *:""", read_text(path), re.MULTILINE) is not None
