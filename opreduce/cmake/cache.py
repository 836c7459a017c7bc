"""Remembers which files a result came from, so an unchanged run does no analysis."""

import hashlib
import json
import os

from opreduce.core.errors import InputError
from opreduce.core.files import read_bytes
from opreduce.core.plan import Edit


def is_fresh(path: str) -> bool:
    """Whether each recorded file has the same content. Size and time are only a short cut."""
    try:
        records = json.loads(read_bytes(path))
        return bool(records) and all(
            _status(name) == status or _digest(name) == digest for name, (status, digest) in records.items()
        )
    except (InputError, OSError, ValueError, TypeError, AttributeError, RecursionError):
        return False


def record(path: str, files: set[str]) -> Edit:
    return Edit(path, json.dumps({name: (_status(name), _digest(name)) for name in sorted(files)}).encode())


def _status(path: str) -> list[int]:
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _digest(path: str) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    if os.path.isdir(path):
        digest.update(os.fsencode("/".join(sorted(os.listdir(path)))))
    else:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
