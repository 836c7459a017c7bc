"""WebAssembly, which lief does not read: sections, function bodies and their names."""

from collections.abc import Iterator, Mapping, Sequence

from opreduce.size import image
from opreduce.size.image import Image, Section, Symbol, text_of
from opreduce.size.library import Unreadable

_SECTIONS = "custom type import function table memory global export start element code data count tag"
_NAMES = dict(enumerate(_SECTIONS.split()))
_FUNCTION_NAMES = 1


class _Cursor:
    def __init__(self, content: bytes, at: int, end: int) -> None:
        self.content, self.at, self.end = content, at, end

    def number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Unreadable

    def byte(self) -> int:
        if self.at >= self.end:
            raise Unreadable
        self.at += 1
        return self.content[self.at - 1]

    def block(self) -> "_Cursor":
        """A size, then that many bytes."""
        size = self.number()
        self.at += size
        if self.at > self.end:
            raise Unreadable
        return _Cursor(self.content, self.at - size, self.at)

    def text(self) -> str:
        block = self.block()
        return text_of(self.content[block.at : block.end])

    def tagged_blocks(self) -> Iterator[tuple[int, int, "_Cursor"]]:
        while self.at < self.end:
            yield self.at, self.byte(), self.block()


def read(content: bytes) -> Image:
    if len(content) < 8:
        raise Unreadable
    if content[4:8] != b"\1\0\0\0":
        raise Unreadable("is not a core WebAssembly module of version 1. Name the module that the linker wrote.")
    sections = [Section("wasm header", image.HEADERS, 0, 8)]
    imported, names = 0, {}
    bodies: list[Symbol] = []
    for start, number, body in _Cursor(content, 8, len(content)).tagged_blocks():
        name = _NAMES.get(number, f"section {number}")
        kind = {"code": image.CODE, "data": image.DATA}.get(name, image.TABLES)
        if name == "custom":
            name = body.text()
            kind = image.STRIPPABLE if name == "name" or name.startswith(".debug") else image.HEADERS
            if name == "name":
                names = _function_names(body)
        elif name == "import":
            imported = _imported_functions(body)
        elif name == "code":
            bodies = list(_function_bodies(body))
        sections.append(Section(name, kind, start, body.end - start))
    functions = [*[None] * imported, *bodies]
    return Image("WebAssembly", "wasm", len(content), sections, named(functions, names), not names, None, functions)


def named(functions: Sequence[Symbol | None], names: Mapping[int, str]) -> list[Symbol]:
    return [body._replace(name=names[index]) for index, body in enumerate(functions) if body and names.get(index)]


def _function_bodies(section: _Cursor) -> Iterator[Symbol]:
    for _ in range(section.number()):
        start = section.at
        yield Symbol(start, section.block().end - start, "")


def _function_names(section: _Cursor) -> dict[int, str]:
    for _, number, part in section.tagged_blocks():
        if number == _FUNCTION_NAMES:
            return {part.number(): part.text() for _ in range(part.number())}
    return {}


def _imported_functions(section: _Cursor) -> int:
    functions = 0
    for _ in range(section.number()):
        section.block()  # module
        section.block()  # field
        kind = dict(enumerate(("function", "table", "memory", "global", "tag"))).get(section.byte())
        if kind is None:
            raise Unreadable
        if kind in ("table", "global") and section.byte() in (0x63, 0x64):  # a reference with its heap type
            section.number()
        first = section.number()
        if kind in ("table", "memory"):  # the first number's low bit announces a maximum
            for _ in range(1 + (first & 1)):
                section.number()
        elif kind == "tag":
            section.number()
        functions += kind == "function"
    return functions
