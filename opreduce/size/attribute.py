"""Joins a library, its map and its sources into items whose sizes add up to the file's."""

import re
from collections import Counter
from functools import cache

from opreduce.size import image
from opreduce.size.image import Image, Section, Symbol
from opreduce.size.maps import FILL, POOL, LinkMap
from opreduce.size.names import LinkedKernel, demangle, is_registration, registration_in, scopes_of
from opreduce.size.owners import UNATTRIBUTED, Owners
from opreduce.size.report import Item
from opreduce.size.sources import Sources
from opreduce.size.spans import cut

_BETWEEN = Section("between sections", image.PADDING, 0, 0)
_WIDEST_ALIGNMENT = 64
_FOLDERS = re.compile(r"^[^(]*[/\\]")
_WHY = {
    image.HEADERS: "describes the file",
    image.PADDING: "alignment, or bytes that no header describes",
    image.TABLES: "relocations, imports and exports, for the loader",
    image.UNWIND: "for exceptions and stack traces",
    image.CONSTANTS: "strings and numbers that the linker merged across objects",
    image.STRIPPABLE: "strip removes most or all of it",
}
_demangle = cache(demangle)


def registrations(library: Image, link_map: LinkMap) -> set[LinkedKernel]:
    """From every name, since folded functions have several for one body."""
    names = {_demangle(one.name) for one in (*library.symbols, *link_map.symbols) if "ExecutionProvider_" in one.name}
    # wasm-opt inlines a registration into its only caller. Its lambda stays, and Clang keeps none of a dropped kernel.
    if library.format != "WebAssembly":
        names = set(filter(is_registration, names))
    return set(filter(None, map(registration_in, names)))


def attribute(library: Image, link_map: LinkMap, kernels: set[LinkedKernel], sources: Sources) -> list[Item]:
    runs = _runs(library, link_map)
    owners = Owners({(name, file) for _, name, file in runs}, kernels, sources)
    short = cache(lambda file: _FOLDERS.sub("", file))
    items = []
    for (section, name, file), size in runs.items():
        place = f"{section.arch} {section.name}".strip()
        fixed = {POOL: image.CONSTANTS, FILL: image.PADDING}.get(file, section.kind)
        if fixed in _WHY:
            items.append(Item(size, fixed, place, f"[{place}]", place, why=_WHY[fixed]))
            continue
        component, group, ops, why = owners.of(name, file)
        if component == UNATTRIBUTED and not name:
            group, why = place, "no symbol covers these bytes"
        if not why and file in link_map.pulled_in:
            asker, symbol = link_map.pulled_in[file]
            asker = short(asker).rpartition("(")[2].removesuffix(")")
            why = f"{asker} pulls in its object, for {'::'.join(scopes_of(symbol)) or symbol}"
        items.append(Item(size, component, group, name or f"[{place}]", place, short(file), ops, why))
    _demangle.cache_clear()
    return sorted(items, key=lambda item: (-item.size, item))


def _runs(library: Image, link_map: LinkMap) -> Counter[tuple[Section, str, str]]:
    """The bytes of each section, symbol name and object file."""
    # Of names for the same bytes, the smallest is the most exact.
    symbols = [*sorted(library.symbols, key=_exactness), *sorted(link_map.symbols, key=_exactness)]
    # GNU ld lists a pooled string that it dropped with its old size, over whatever came next.
    pieces = sorted(link_map.pieces, key=lambda piece: piece.file == POOL)
    layers = [[(one.offset, one.size) for one in library.sections], [one[:2] for one in symbols]]
    runs: Counter[tuple[Section, str, str]] = Counter()
    for size, (in_section, in_symbol, in_piece) in cut(library.size, [*layers, [one[:2] for one in pieces]]):
        section = _BETWEEN if in_section is None else library.sections[in_section]
        name = file = ""
        if section.kind in (image.CODE, image.DATA):
            if in_piece is not None:
                _, _, name, file = pieces[in_piece]
            elif pieces and in_symbol is None and size < _WIDEST_ALIGNMENT:
                file = FILL  # lld does not list alignment
            if file not in (POOL, FILL) and in_symbol is not None:
                name = _demangle(symbols[in_symbol].name)
        runs[section, name, file] += size
    return runs


def _exactness(symbol: Symbol) -> tuple[int, str]:
    return symbol.size, symbol.name
