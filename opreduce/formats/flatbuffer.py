"""Reads the tables of a flatbuffer in place. Every offset is checked, and a field is named by its slot.

A field's slot is its position in the schema's table, from 0. Deprecated fields count, and a union takes two
slots: its tag (format "B"), then its table.
"""

import struct
from collections.abc import Iterator
from typing import Any

from opreduce.core.errors import InputError
from opreduce.formats.mapped import Bytes, Pages

_U32 = struct.Struct("<I").unpack_from
_I32 = struct.Struct("<i").unpack_from
_U16 = struct.Struct("<H").unpack_from

# Offsets may alias, so a small file can describe a huge tree. Each read is charged the least that its data
# takes in a file, and a reader may go over the whole file only this many times.
_PASSES = 8
_TABLE_BYTES = 8


class Flatbuffer:
    """`where` and `fix` go into the InputError for a damaged file."""

    def __init__(self, data: Bytes, where: str, fix: str = "Export or copy it again.") -> None:
        self.data = data
        self._size = len(data)
        self._where = where
        self._fix = fix
        self._budget = _PASSES * self._size
        self._strings: dict[int, str] = {}
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._pages = Pages(data)

    def identifier_at(self, start: int) -> bytes:
        return self.data[start + 4 : start + 8]

    @property
    def identifier(self) -> bytes:
        return self.identifier_at(0)

    def root(self, start: int = 0) -> "Table":
        """`start` is where a nested flatbuffer begins."""
        self._check(start, 4)
        return self._table(start + _U32(self.data, start)[0])

    def damaged(self, cause: str) -> InputError:
        return InputError(self._where, f"is cut off or damaged ({cause}). {self._fix}")

    def _check(self, start: int, length: int) -> None:
        if start < 0 or start + length > self._size:
            raise self.damaged(f"it points to byte {start + length:,} and has {self._size:,}")

    def _charge(self, length: int) -> None:
        self._budget -= length
        if self._budget < 0:
            raise self.damaged("its parts overlap")

    def _table(self, start: int) -> "Table":
        self._check(start, 4)
        self._charge(_TABLE_BYTES)
        vtable = start - _I32(self.data, start)[0]
        offsets = self._vtables.get(vtable)
        if offsets is None:
            self._check(vtable, 4)
            length = _U16(self.data, vtable)[0]
            if length < 4 or length % 2:
                raise self.damaged(f"no table at byte {start:,}")
            self._check(vtable, length)
            self._charge(length)
            offsets = self._vtables[vtable] = struct.unpack_from(f"<{length // 2 - 2}H", self.data, vtable + 4)
        return Table(self, start, offsets)

    def _follow(self, position: int) -> int:
        self._check(position, 4)
        offset: int = _U32(self.data, position)[0]
        if not offset:
            raise self.damaged(f"an empty offset at byte {position:,}")
        return position + offset

    def _vector(self, start: int, item_size: int) -> tuple[int, int]:
        """Where the items begin, and how many there are."""
        self._check(start, 4)
        self._pages.touch(start)
        count = _U32(self.data, start)[0]
        self._check(start + 4, count * item_size)
        return start + 4, count

    def _string(self, start: int) -> str:
        text = self._strings.get(start)
        if text is None:
            first, length = self._vector(start, 1)
            self._charge(length)
            text = self._strings[start] = self.data[first : first + length].decode(errors="backslashreplace")
        return text


class Table:
    """A field that the file leaves out reads as its default, None or empty."""

    __slots__ = ("_buffer", "_offsets", "_start")

    def __init__(self, buffer: Flatbuffer, start: int, offsets: tuple[int, ...]) -> None:
        self._buffer = buffer
        self._start = start
        self._offsets = offsets

    def has(self, slot: int) -> bool:
        return slot < len(self._offsets) and self._offsets[slot] != 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        """`code` is one of struct's format characters."""
        if not self.has(slot):
            return default
        position = self._start + self._offsets[slot]
        self._buffer._check(position, struct.calcsize("<" + code))
        return struct.unpack_from("<" + code, self._buffer.data, position)[0]

    def string(self, slot: int) -> str:
        return self._buffer._string(self._target(slot)) if self.has(slot) else ""

    def table(self, slot: int) -> "Table | None":
        return self._buffer._table(self._target(slot)) if self.has(slot) else None

    def span(self, slot: int, item_size: int = 1) -> tuple[int, int]:
        """The position and item count of a vector, checked but not read."""
        return self._buffer._vector(self._target(slot), item_size) if self.has(slot) else (0, 0)

    def scalars(self, slot: int, code: str) -> tuple[Any, ...]:
        item_size = struct.calcsize("<" + code)
        first, count = self.span(slot, item_size)
        self._buffer._charge(count * item_size)
        return struct.unpack_from(f"<{count}{code}", self._buffer.data, first)

    def strings(self, slot: int) -> list[str]:
        buffer = self._buffer
        first, count = self.span(slot, 4)
        buffer._charge(4 * count)
        return [buffer._string(buffer._follow(position)) for position in range(first, first + 4 * count, 4)]

    def tables(self, slot: int) -> "Tables":
        return Tables(self._buffer, *self.span(slot, 4))

    def _target(self, slot: int) -> int:
        return self._buffer._follow(self._start + self._offsets[slot])


class Tables:
    """A vector of tables, each read when it is asked for."""

    __slots__ = ("_buffer", "_count", "_first")

    def __init__(self, buffer: Flatbuffer, first: int, count: int) -> None:
        self._buffer = buffer
        self._first = first
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Table:
        """An index comes from the file too, so a wrong one is an InputError."""
        if not 0 <= index < self._count:
            raise self._buffer.damaged(f"it refers to item {index:,} of {self._count:,}")
        return self._buffer._table(self._buffer._follow(self._first + 4 * index))

    def __iter__(self) -> Iterator[Table]:
        return map(self.__getitem__, range(self._count))
