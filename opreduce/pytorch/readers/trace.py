"""Traces of `torch.profiler`: the ops that ran, also those that other ops called. Events are read one at a time."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from opreduce.core.errors import InputError
from opreduce.core.files import MIB
from opreduce.core.needs import Needs, Origin
from opreduce.pytorch.ops import EVERY_OVERLOAD, OP_NAME, Selection, op_need, within_op_limit

SIZE_LIMIT = 1024 * MIB
EVENT_LIMIT = 10_000_000
EVENT_SIZE_LIMIT = MIB

_CATEGORIES = ("cpu_op", "Operator")  # the second is from before PyTorch 1.10
_BARE_LIST = re.compile(r"\s*\[")
_LIST_START = re.compile(r'"traceEvents"\s{0,200}:\s{0,200}\[')
_SEPARATOR = re.compile(r"[\s,]+")


def read_trace(file: BinaryIO, where: str) -> Selection:
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    try:
        with io.TextIOWrapper(gzip.GzipFile(fileobj=file) if packed else file, "utf-8-sig", "replace") as text:
            ops = list(within_op_limit(_ops(_Events(text, where)), where))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(where, "is a cut off or damaged gzip file. Record or copy it again.") from None
    if not ops:
        raise InputError(where, "has no 'cpu_op' events. Record a run with torch.profiler and ProfilerActivity.CPU.")
    return Selection(Needs(op_need(name, Origin(where)) for name in ops), frozenset(["trace"]))


def _ops(events: "_Events") -> Iterator[str]:
    seen = set()
    for event in events:
        if isinstance(event, dict) and event.get("cat") in _CATEGORIES:
            name = str(event.get("name")).strip()
            # Autograd's nodes are in the same category, and are not ops.
            if name not in seen and OP_NAME.fullmatch(name):
                seen.add(name)
                yield name if "." in name else name + EVERY_OVERLOAD


class _Events:
    """The items of each `traceEvents` list, from a window of text that always holds a whole event."""

    def __init__(self, file: io.TextIOBase, where: str) -> None:
        self._file = file
        self._where = where
        self._window = ""
        self._size = self._lines_passed = 0
        self._has_more = True

    def __iter__(self) -> Iterator[Any]:
        decode = json.JSONDecoder(strict=False).raw_decode
        position, count = self._slide(0), 0
        in_list = False
        if start := _BARE_LIST.match(self._window):
            position, in_list = start.end(), True
        while in_list or self._has_more or position < len(self._window):
            window = self._window
            if self._has_more and len(window) - position < EVENT_SIZE_LIMIT:
                position = self._slide(position)
            elif not in_list:
                start = _LIST_START.search(window, position)
                in_list = bool(start)
                position = start.end() if start else len(window) - self._has_more * EVENT_SIZE_LIMIT // 2
            elif separator := _SEPARATOR.match(window, position):
                position = separator.end()
            elif window.startswith("]", position):
                in_list = False
            else:
                try:
                    event, position = decode(window, position)
                except (ValueError, RecursionError) as error:
                    raise self._not_an_event(error, position) from None
                if (count := count + 1) > EVENT_LIMIT:
                    raise InputError(self._where, f"has over {EVENT_LIMIT:,} events. Record fewer steps.")
                yield event

    def _slide(self, position: int) -> int:
        """Drops the text before `position`, which becomes 0, and reads more."""
        more = self._file.read(2 * EVENT_SIZE_LIMIT)
        self._size += len(more)
        if self._size > SIZE_LIMIT:
            raise InputError(self._where, f"is over {SIZE_LIMIT // MIB} MiB when unpacked. Record fewer steps.")
        self._lines_passed += self._window.count("\n", 0, position)
        self._window, self._has_more = self._window[position:] + more, bool(more)
        return 0

    def _not_an_event(self, error: Exception, position: int) -> InputError:
        line = self._lines_passed + self._window.count("\n", 0, getattr(error, "pos", position)) + 1
        cause = getattr(error, "msg", "too deep a nest, or too long a number")
        size = f", or has an event of over {EVENT_SIZE_LIMIT // MIB} MiB" if self._has_more else ""
        return InputError(f"{self._where}:{line}", f"is cut off or not JSON ({cause}){size}. Record the trace again.")
