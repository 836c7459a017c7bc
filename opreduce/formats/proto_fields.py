"""A few string fields out of a protobuf file, binary or text. All else, such as weights, is stepped over in place."""

import mmap
import re
from collections.abc import Mapping
from typing import Any

from opreduce.core.errors import InputError, excerpt
from opreduce.formats.protobuf import WireError, varint

# By field name: its number, and the schema of its message or None for a string.
Schema = Mapping[str, tuple[int, "Schema | None"]]
# By field name: its strings or messages. A field that the file leaves out has no entry.
Message = dict[str, list[Any]]

DEPTH_LIMIT = 100
STRING_LIMIT = 1 << 16  # of a string that is read

_RESIDENT = 4 << 20
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_BOM = b"\xef\xbb\xbf"
# Repeats are bounded, because the matcher keeps a record of each and a tensor's text has millions.
_STRING_PART = rb"[^%s\\\n]{0,4096}(?:\\.[^%s\\\n]{0,4096}){0,1024}"
_STRING_PARTS = {quote: re.compile(_STRING_PART % (quote, quote)) for quote in (b'"', b"'")}
_TOKEN = re.compile(
    rb"[\s,;]*(?:([A-Za-z_][\w.]*)\s*(?::\s*)?(?:([{<])|\"([^\"\\\n]{0,4096})\"(?!\s*[\"'#])|([\w.+-]+))?"
    rb"|([}>])|([\w.+/-]+|#[^\n]*|:)|(.)|\Z)",
    re.DOTALL,
)


def is_text(data: mmap.mmap) -> bool:
    """Binary tags are control characters."""
    return not _CONTROL.search(data[:4096])


def read_message(data: mmap.mmap, schema: Schema, where: str, what: str) -> Message:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise InputError(f"{where}:1", "is UTF-16 text. Save it as UTF-8.")
    if is_text(data):
        return _TextReader(data, where, what).read(schema)
    try:
        return _BinaryReader(data).message(0, len(data), _by_tag(schema))
    except (IndexError, ValueError, WireError):
        raise InputError(where, f"is cut off, or is not {what}. Export or copy it again.") from None


def last(message: Message, field: str) -> str:
    """A string field. Where it is repeated, protobuf takes the last."""
    return str(message[field][-1]) if field in message else ""


def _release(data: mmap.mmap) -> None:
    """The system maps pages around each one that is touched, and counts them as this process's memory."""
    if hasattr(mmap, "MADV_DONTNEED"):
        data.madvise(mmap.MADV_DONTNEED)


def _by_tag(schema: Schema) -> dict[int, tuple[str, Any]]:
    return {number << 3 | 2: (name, inner and _by_tag(inner)) for name, (number, inner) in schema.items()}


class _BinaryReader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._release_at = _RESIDENT

    def message(self, position: int, end: int, fields: dict[int, tuple[str, Any]]) -> Message:
        data = self._data
        message: Message = {}
        if position > self._release_at:
            _release(data)
            self._release_at = position + _RESIDENT
        while position < end:
            tag = data[position]
            tag, position = (tag, position + 1) if tag < 128 else varint(data, position, end)
            wire_type = tag & 7
            if tag < 8 or wire_type not in (0, 1, 2, 5):
                raise ValueError
            if wire_type & 1:
                position += 8 if wire_type == 1 else 4
                continue
            length = data[position]
            length, start = (length, position + 1) if length < 128 else varint(data, position, end)
            position = start + length if wire_type else start
            if tag in fields:
                name, inner = fields[tag]
                if position > end or (not inner and length > STRING_LIMIT):
                    raise ValueError
                value = self.message(start, position, inner) if inner else data[start:position].decode()
                message.setdefault(name, []).append(value)
        if position != end:
            raise ValueError
        return message


class _TextReader:
    def __init__(self, data: mmap.mmap, where: str, what: str) -> None:
        self._data = data
        self._where = where
        self._what = what
        self._release_at = _RESIDENT

    def read(self, root_schema: Schema) -> Message:
        data = self._data
        root: Message = {}
        message = root
        schema: Schema = root_schema
        enclosing: list[tuple[Message, Schema, str]] = []
        field = ""  # the last name: a value may follow after a comment, in pieces or in a list
        continues = False
        position = len(_BOM) if data[: len(_BOM)] == _BOM else 0
        while (token := _TOKEN.match(data, position)) and token.lastindex:
            name, opening, string, _, closing, word, other = token.groups()
            position = token.end()
            if position > self._release_at:
                self._release(position)
            if name:
                field, continues = name.decode(), False
            if other in _STRING_PARTS:
                start, position = position, self._string_end(position, other)
                string = data[start : min(position - 1, start + STRING_LIMIT)] if field in schema else None
            if string is not None and field in schema:
                if schema[field][1]:
                    raise self._error(position, f"{field} is a message, not a string")
                values = message.setdefault(field, [])
                values.append(((values.pop() if continues else "") + _unescaped(string))[:STRING_LIMIT])
                continues = True
            elif opening or other in (b"{", b"<"):
                enclosing.append((message, schema, field))
                if len(enclosing) > DEPTH_LIMIT:
                    raise self._error(position, f"it nests deeper than {DEPTH_LIMIT} levels")
                inner = schema[field][1] if field in schema else None
                parent, message, schema, field = message, {}, inner or {}, ""
                if inner:
                    parent.setdefault(enclosing[-1][2], []).append(message)
            elif closing:
                if not enclosing:
                    raise self._error(position, "a brace closes nothing")
                (message, schema, field), continues = enclosing.pop(), False
            elif not (name or word) and other not in (b"[", b"]", b'"', b"'"):
                raise self._error(position, f"{excerpt(other.decode('latin-1'))} does not belong here")
        if enclosing:
            raise self._error(len(data), "a brace is still open at the end")
        return root

    def _string_end(self, position: int, quote: bytes) -> int:
        while (part := _STRING_PARTS[quote].match(self._data, position)) and part.end() > position:
            position = part.end()
            if position > self._release_at:
                self._release(position)
        if self._data[position : position + 1] != quote:
            raise self._error(position, "a string does not end")
        return position + 1

    def _release(self, position: int) -> None:
        _release(self._data)
        self._release_at = position + _RESIDENT

    def _error(self, position: int, cause: str) -> InputError:
        starts = range(0, position, _RESIDENT)
        line = 1 + sum(self._data[start : min(start + _RESIDENT, position)].count(b"\n") for start in starts)
        return InputError(f"{self._where}:{line}", f"is not {self._what} in text form: {cause}. Export it again.")


def _unescaped(text: bytes) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        if match[1] or match[2]:
            return bytes([(int(match[1], 8) if match[1] else int(match[2], 16)) & 255])
        return {b"n": b"\n", b"t": b"\t", b"r": b"\r"}.get(match[3], match[3])

    if b"\\" in text:
        text = re.sub(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))", character, text)
    return text.decode(errors="replace")
