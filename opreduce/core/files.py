"""Reading input files, within a size limit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opreduce.core.errors import InputError
from opreduce.core.file_kinds import refuse_foreign

StrPath = str | os.PathLike[str]

MIB = 1 << 20
TEXT_LIMIT = 64 * MIB

# The bytes of each file that was read, or None for one that was looked for and not found.
Seen = dict[str, bytes | None]
_recordings: list[Seen] = []


@contextmanager
def recording() -> Iterator[Seen]:
    """Notes what the enclosed code learns from files, so that a cache can depend on exactly that."""
    seen: Seen = {}
    _recordings.append(seen)
    try:
        yield seen
    finally:
        _recordings.pop()


def folders_around() -> Iterator[str]:
    """The current folder, and then each one above it."""
    folder = os.getcwd()
    yield folder
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        yield folder


def is_file(path: str) -> bool:
    found = os.path.isfile(path)
    if not found:
        _note(path, None)
    return found


def _note(path: StrPath, content: bytes | None) -> None:
    for seen in _recordings:
        seen.setdefault(os.fspath(path), content)


def read_bytes(path: StrPath, limit: int = TEXT_LIMIT) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            content = _read(descriptor, limit)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise InputError(os.fspath(path), f"cannot be read ({error.strerror}). Check the path.") from None
    if content is None:
        raise InputError(os.fspath(path), f"is larger than the limit of {limit // MIB} MiB. Is it the right file?")
    _note(path, content)
    return content


def _read(descriptor: int, limit: int) -> bytes | None:
    """A run reads hundreds of small files, and a file object would double the cost. A pipe has no size."""
    size, total = os.fstat(descriptor).st_size, 0
    blocks: list[bytes] = []
    while max(size, total) <= limit:
        block = os.read(descriptor, max(size - total, 1 << 16))
        if not block:
            return b"".join(blocks)
        blocks.append(block)
        total += len(block)
    return None


def read_text(path: StrPath, limit: int = TEXT_LIMIT) -> str:
    """A file that people write: UTF-8, with or without a BOM."""
    refuse_foreign(path)
    text = read_bytes(path, limit).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{os.fspath(path)}:1", "is not UTF-8 text (UTF-16, or a binary file). Save it as UTF-8.")
    return text


def read_source(path: StrPath) -> str:
    """A source file, one character per byte, so that `source_bytes` gives back exactly what was read."""
    return read_bytes(path).decode("latin-1")


def source_bytes(text: str) -> bytes:
    return text.encode("latin-1")
