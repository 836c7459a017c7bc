"""Protobuf's wire format, read in place so that weights are stepped over and never loaded."""

from collections.abc import Iterable

from opreduce.formats.mapped import Bytes, Pages

Span = tuple[int, int]

_WIRE_TYPES = _VARINT, _FIXED64, _LENGTH, _FIXED32 = 0, 1, 2, 5
_FIXED_BYTES = {_FIXED64: 8, _FIXED32: 4}
_LONG_BYTES = 4 << 20


class WireError(Exception):
    """The bytes are no whole message."""


class Message:
    """One message's fields, by number. A number's value is read when it is asked for."""

    __slots__ = ("_fields", "data", "span")

    def __init__(self, data: Bytes, span: Span | None = None) -> None:
        self.data = data
        self.span = position, end = span or (0, len(data))
        # For each field: where it starts, where its content starts and ends, and its value if it is a varint.
        self._fields: dict[int, list[tuple[int, int, int, int | None]]] = {}
        fields = self._fields
        pages = Pages(data) if end - position > _LONG_BYTES else None
        while position < end:
            if pages:
                pages.touch(position)
            start, tag = position, data[position]
            position += 1
            if tag > 127:
                tag, position = _varint(data, start, end)
            wire_type, content, value = tag & 7, position, None
            if wire_type == _LENGTH:
                if position < end and (length := data[position]) < 128:
                    content += 1
                else:
                    length, content = _varint(data, position, end)
                position = content + length
            elif wire_type == _VARINT:
                value, position = _varint(data, position, end)
            else:
                position += _FIXED_BYTES.get(wire_type, 0)
            if tag < 8 or wire_type not in _WIRE_TYPES:
                raise WireError(f"no field at byte {start:,}")
            if position > end:
                raise WireError(f"a field runs to byte {position:,}, past {end:,}")
            fields.setdefault(tag >> 3, []).append((start, content, position, value))

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def __len__(self) -> int:
        return self.span[1] - self.span[0]

    def __bool__(self) -> bool:
        return True

    def spans(self, number: int) -> list[Span]:
        return [(start, end) for _, start, end, value in self._fields.get(number, ()) if value is None]

    def messages(self, number: int) -> list["Message"]:
        return [Message(self.data, span) for span in self.spans(number)]

    def message(self, number: int) -> "Message | None":
        return Message(self.data, spans[-1]) if number in self._fields and (spans := self.spans(number)) else None

    def strings(self, number: int) -> list[str]:
        data = self.data
        return [data[start:end].decode(errors="surrogateescape") for _, start, end, _ in self._fields.get(number, ())]

    def string(self, number: int) -> str:
        return self.strings(number)[-1] if number in self._fields else ""

    def integers(self, number: int) -> list[int]:
        """Packed or not."""
        values = []
        for _, position, end, value in self._fields.get(number, ()):
            if value is not None:
                values.append(value)
            while value is None and position < end:
                item, position = _varint(self.data, position, end)
                values.append(item)
        return values

    def integer(self, number: int) -> int:
        return (self._fields[number][-1][3] or 0) if number in self._fields else 0

    def encoded(self) -> bytes:
        return self.data[self.span[0] : self.span[1]]

    def without(self, *numbers: int) -> bytes:
        """The message encoded with these fields left out. Append fields to it to set them anew."""
        kept = (one for number, fields in self._fields.items() if number not in numbers for one in fields)
        return b"".join(self.data[start:end] for start, _, end, _ in kept)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _encode_varint(number << 3 | _VARINT) + _encode_varint(value)
    content = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return _encode_varint(number << 3 | _LENGTH) + _encode_varint(len(content)) + content


def repeated(number: int, values: Iterable[int | str | bytes]) -> bytes:
    return b"".join(field(number, value) for value in values)


def _varint(data: Bytes, position: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while position < end and shift < 70:
        byte = data[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, position
        shift += 7
    raise WireError(f"a number breaks off at byte {position:,}")


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    return bytes((*encoded, value))
