"""Records what a configure step learnt from files, so that an unchanged run does no analysis."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

import opreduce
from opreduce.cmake.scripts.fresh import digest, digest_of, status_of
from opreduce.core.files import Seen

_PACKAGE = os.path.dirname(opreduce.__file__)


def key_of(build_root: str) -> str:
    """A copied build folder, or another install of opreduce, does not use the cache."""
    return json.dumps([build_root, _PACKAGE, sys.executable])


def digests_now(paths: Iterable[str]) -> dict[str, str]:
    """For inputs that are not read whole, such as models. Take them before reading."""
    return {path: digest_of(path) for path in paths}


def package_files() -> list[str]:
    return [
        os.path.join(folder, name)
        for folder, _, names in os.walk(_PACKAGE)
        if "__pycache__" not in folder
        for name in names
    ]


def digests_of_seen(seen: Seen, build_root: str) -> dict[str, str]:
    """What is absent from the build folder does not count: the build itself makes files there."""
    digests = {path: digest(content) for path, content in seen.items() if content is not None}
    absent = (os.path.abspath(path) for path, content in seen.items() if content is None)
    folders: dict[str, bool] = {}
    for path in absent:
        if not path.startswith(build_root + os.sep):
            digests.setdefault(_first_absent(path, folders), "")
    return {path: found for path, found in digests.items() if found or not os.path.isdir(path)}


def _first_absent(path: str, is_folder: dict[str, bool]) -> str:
    """One absent folder stands for the many headers that were looked for below it."""
    while (parent := os.path.dirname(path)) != path:
        if parent not in is_folder:
            is_folder[parent] = os.path.lexists(parent)
        if is_folder[parent]:
            break
        path = parent
    return path


def earlier_times(path: str, written: Mapping[str, str]) -> dict[str, int]:
    """The times of the files that are again as the last configure step left them, so that none is compiled again.

    In between, a reduction that did not know the build may have written other text.
    """
    with suppress(OSError, ValueError, TypeError, KeyError, IndexError, AttributeError), open(path, "rb") as file:
        earlier = json.load(file)["files"].items()
        return {name: status[1] for name, (status, found) in earlier if status and written.get(name) == found}
    return {}


def record(build_root: str, digests: Mapping[str, str]) -> bytes:
    files = {}
    for path, expected in sorted(digests.items()):
        status = status_of(path)
        # A file that changed since it was read gets no short cut.
        files[path] = (status if digest_of(path) == expected else None, expected)
    return json.dumps({"key": key_of(build_root), "files": files}).encode()
