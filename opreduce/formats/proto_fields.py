"""A few string fields, by name, out of a protobuf file in binary or text form. Weights are stepped over in place."""

import re
from collections.abc import Mapping
from typing import Any

from opreduce.core.errors import InputError, excerpt
from opreduce.core.files import MIB
from opreduce.formats.mapped import Bytes, Pages
from opreduce.formats.protobuf import Message, WireError

# By field name: its number, and the schema of its message None for a string, or ENUM.
Schema = Mapping[str, tuple[int, "Schema | None"]]
# By field name: its strings or messages. A field that the file leaves out has no entry.
Record = dict[str, list[Any]]
ENUM: Schema = {}  # its values are read as text: a name, or in a binary file a number

DEPTH_LIMIT = 100
STRING_LIMIT = 1 << 16  # of a string that is read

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


def is_text(data: Bytes) -> bool:
    """Binary tags are control characters."""
    return not _CONTROL.search(data[:4096])


def read_record(data: Bytes, schema: Schema, where: str, what: str) -> Record:
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise InputError(f"{where}:1", "is UTF-16 text. Save it as UTF-8.")
    if is_text(data):
        return _TextReader(data, schema, where, what).read()
    try:
        return _binary_record(Message(data), schema, Pages(data))
    except (UnicodeError, WireError):
        raise InputError(where, f"is cut off, or is not {what}. Export or copy it again.") from None


def last(record: Record, field: str) -> str:
    """A string field. Where it is repeated, protobuf takes the last."""
    return str(record[field][-1]) if field in record else ""


def _binary_record(message: Message, schema: Schema, pages: Pages) -> Record:
    record: Record = {}
    data = message.data
    pages.touch(message.span[0])
    for name, (number, inner) in schema.items():
        if inner is ENUM:
            record[name] = list(map(str, message.integers(number)))
            continue
        for start, end in message.spans(number):
            if not inner and end - start > STRING_LIMIT:
                raise WireError("a string is too long")
            value = _binary_record(Message(data, (start, end)), inner, pages) if inner else data[start:end].decode()
            record.setdefault(name, []).append(value)
    return record


class _TextReader:
    def __init__(self, data: Bytes, schema: Schema, where: str, what: str) -> None:
        self._data = data
        self._pages = Pages(data)
        self._where = where
        self._what = what
        self._position = len(_BOM) if data[: len(_BOM)] == _BOM else 0
        self._record: Record = {}
        self._schema = schema
        self._field = ""  # the last name: a value may follow after a comment, in pieces or in a list
        self._has_value = False
        self._enclosing: list[tuple[Record, Schema, str]] = []

    def read(self) -> Record:
        while (token := _TOKEN.match(self._data, self._position)) and token.lastindex:
            name, opening, string, bare, closing, word, other = token.groups()
            self._position = token.end()
            self._pages.touch(self._position)
            if name:
                self._take_name(name.decode(), bare, is_field=b":" in token[0] or bool(opening))
            if other in _STRING_PARTS:
                string = self._rest_of_string(other)
            if string is not None:
                self._add_string(string)
            elif opening or other in (b"{", b"<"):
                self._open()
            elif closing:
                self._close()
            elif not (name or word) and other not in (b"[", b"]"):
                raise self._error(f"{excerpt(other.decode('latin-1'))} does not belong here")
        if self._enclosing:
            self._position = len(self._data)
            raise self._error("a brace is still open at the end")
        return self._record

    def _take_name(self, name: str, bare: bytes | None, is_field: bool) -> None:
        """A name starts a field, or is one of a list of enum values."""
        is_listed = not is_field and self._is_enum()
        if not is_listed:
            self._field, self._has_value = name, False
        if self._is_enum() and (is_listed or bare):
            self._record.setdefault(self._field, []).append(bare.decode() if bare else name)

    def _is_enum(self) -> bool:
        return self._field in self._schema and self._schema[self._field][1] is ENUM

    def _add_string(self, string: bytes) -> None:
        if self._field not in self._schema:
            return
        if self._schema[self._field][1]:
            raise self._error(f"{self._field} is a message, not a string")
        values = self._record.setdefault(self._field, [])
        earlier_pieces = values.pop() if self._has_value else ""
        values.append((earlier_pieces + _unescaped(string))[:STRING_LIMIT])
        self._has_value = True

    def _open(self) -> None:
        self._enclosing.append((self._record, self._schema, self._field))
        if len(self._enclosing) > DEPTH_LIMIT:
            raise self._error(f"it nests deeper than {DEPTH_LIMIT} levels")
        _, inner = self._schema.get(self._field, (0, None))
        record: Record = {}
        if inner:
            self._record.setdefault(self._field, []).append(record)
        self._record, self._schema, self._field = record, inner or {}, ""

    def _close(self) -> None:
        if not self._enclosing:
            raise self._error("a brace closes nothing")
        self._record, self._schema, self._field = self._enclosing.pop()
        self._has_value = False

    def _rest_of_string(self, quote: bytes) -> bytes:
        start = self._position
        while (part := _STRING_PARTS[quote].match(self._data, self._position)) and part.end() > self._position:
            self._position = part.end()
            self._pages.touch(self._position)
        if self._data[self._position : self._position + 1] != quote:
            raise self._error("a string does not end")
        self._position += 1
        return self._data[start : min(self._position - 1, start + STRING_LIMIT)]

    def _error(self, cause: str) -> InputError:
        end = self._position
        line = 1 + sum(self._data[start : min(start + MIB, end)].count(b"\n") for start in range(0, end, MIB))
        return InputError(f"{self._where}:{line}", f"is not {self._what} in text form: {cause}. Export it again.")


def _unescaped(text: bytes) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        if match[1] or match[2]:
            return bytes([(int(match[1], 8) if match[1] else int(match[2], 16)) & 255])
        return {b"n": b"\n", b"t": b"\t", b"r": b"\r"}.get(match[3], match[3])

    if b"\\" in text:
        text = re.sub(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))", character, text)
    return text.decode(errors="replace")
