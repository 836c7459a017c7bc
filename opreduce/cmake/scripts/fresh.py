"""Runs before each build: `fresh.py FOLDER [COMMAND...]`. It has CMake configure again if the reduction is stale.

Timestamps cannot tell: a file may be saved while CMake runs, or replaced by an older one.
"""

import hashlib
import json
import os
import subprocess
import sys

CACHE = "cache.json"
STAMP = "fresh.stamp"


def is_fresh(path: str, key: str | None = None) -> bool:
    """Whether each recorded path has the same content, or is still absent. Size and time are only a short cut."""
    try:
        with open(path, encoding="utf-8") as file:
            cache = json.load(file)
        return key in (None, cache["key"]) and all(
            status_of(name) == status or digest_of(name) == digest for name, (status, digest) in cache["files"].items()
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return False


def status_of(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def digest_of(path: str) -> str:
    """Of a file's bytes or a folder's names; empty if there is neither."""
    if os.path.isdir(path):
        return digest(os.fsencode("/".join(sorted(os.listdir(path)))))
    if not os.path.isfile(path):
        return ""
    hashed = hashlib.sha1(usedforsecurity=False)
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


def digest(content: bytes) -> str:
    return hashlib.sha1(content, usedforsecurity=False).hexdigest()


def main(folder: str, *configure: str) -> int:
    """Ninja configures again when the stamp changes. Other generators give the command that does it."""
    stamp = os.path.join(folder, STAMP)
    if is_fresh(os.path.join(folder, CACHE)) and os.path.exists(stamp):
        return 0
    with open(stamp, "wb"):
        os.utime(stamp)
    return subprocess.call(configure) if configure else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
