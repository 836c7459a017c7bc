"""Opens a model file without reading its weights into memory."""

import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath

Bytes = bytes | mmap.mmap

_LFS_POINTER = b"version https://git-lfs"
_HUGE_PAGE_BITS = 21
_HUGE_PAGES_HELD = 4


class Pages:
    """Keeps a reader's memory flat. Names lie between the weights, and the system maps a huge page around each."""

    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._touched: set[int] = set()

    def touch(self, position: int) -> None:
        self._touched.add(position >> _HUGE_PAGE_BITS)
        if len(self._touched) > _HUGE_PAGES_HELD:
            self._touched.clear()
            if isinstance(self._data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
                self._data.madvise(mmap.MADV_DONTNEED)


@contextmanager
def mapped_model(path: StrPath) -> Iterator[mmap.mmap]:
    """The file's bytes. An empty file and a Git LFS pointer are refused."""
    where = os.fspath(path)
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(where, "is not a regular file. Name the model's file.")
        if not status.st_size:
            raise InputError(where, "is empty (0 bytes). Export or download the model again.")
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise InputError(where, f"cannot be read ({error.strerror}). Check the path.") from None
    with data:
        if hasattr(mmap, "MADV_RANDOM"):
            data.madvise(mmap.MADV_RANDOM)  # reading ahead would fetch the weights
        if data[: len(_LFS_POINTER)] == _LFS_POINTER:
            raise InputError(where, "is a Git LFS pointer, not the model. Run 'git lfs pull'.")
        yield data
