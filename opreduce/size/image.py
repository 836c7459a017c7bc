"""A library as every format describes it: sections, and symbols within them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# What a section holds. Other than CODE and DATA, each is a component too.
CODE = "code"
DATA = "data"
HEADERS = "headers"
PADDING = "padding"
TABLES = "linker tables"
UNWIND = "unwind tables"
CONSTANTS = "pooled constants"
STRIPPABLE = "symbols and debug info"


class Section(NamedTuple):
    name: str
    kind: str
    offset: int
    size: int  # in the file: 0 for zero-filled memory
    address: int | None = None  # None: not loaded
    memory_size: int = 0
    arch: str = ""  # its slice of a universal binary


class Symbol(NamedTuple):
    start: int  # an address, until `in_file` makes it an offset
    size: int  # 0: unknown
    name: str
    file: str = ""  # its object or source file, where known


class Image(NamedTuple):
    format: str
    arch: str
    size: int
    sections: Sequence[Section]  # where two overlap, the earlier one has the bytes
    symbols: Sequence[Symbol] = ()  # by file offset
    stripped: bool = True  # no symbols, or only the exported ones
    timestamp: int | None = None  # PE: ties a map to its library
    functions: Sequence[Symbol | None] = ()  # wasm: each function's body by index; None for an import


def in_file(symbols: Iterable[Symbol], sections: Iterable[Section], stops: Iterable[int] = ()) -> list[Symbol]:
    """The symbols that have bytes in the file, by offset. One without a size reaches to the next symbol or stop."""
    symbols = list(symbols)
    loaded = sorted((one.address, one.size, one.offset) for one in sections if one.address is not None and one.size)
    addresses = [address for address, _, _ in loaded]
    starts = sorted({symbol.start for symbol in symbols}.union(stops))
    placed = []
    for start, size, name, file in symbols:
        at = bisect_right(addresses, start) - 1
        if at < 0:
            continue
        address, section_size, offset = loaded[at]
        room = address + section_size - start
        if not size:
            following = bisect_right(starts, start)
            size = starts[following] - start if following < len(starts) else room
        if room > 0:
            placed.append(Symbol(start - address + offset, min(size, room), name, file))
    return placed


def text_of(name: str | bytes) -> str:
    """lief gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")
