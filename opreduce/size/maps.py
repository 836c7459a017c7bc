"""Linker maps: the names and object files of a library's bytes, which stripping does not take away."""

import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from opreduce.core.errors import InputError, excerpt
from opreduce.core.files import MIB, StrPath, read_text
from opreduce.size import image
from opreduce.size.image import Image, Section, Symbol, in_file
from opreduce.size.names import plain_name
from opreduce.size.wasm import named

MAP_LIMIT = 512 * MIB
POOL = "<pool>"  # in place of an object: strings and constants that the linker merged across objects
FILL = "<fill>"

_HEX = r"[0-9a-fA-F]{1,16}"
_POOLED = re.compile(r"\.(?:str\d+\.\d+|cst\d+)(?:\.|$)")
_OWN_SECTION = re.compile(
    r"\.(?:text(?:\.(?:unlikely|startup|hot|exit))?|rodata|t?data(?:\.rel(?:\.ro)?(?:\.local)?)?|rdata|[px]data"
    r"|gcc_except_table|ARM\.ex(?:idx|tab)\.text)(?:$|[.$](?P<name>.*))"
)
# GNU ld translates its headings, but not LOAD.
_GNU_STARTS = ("Linker script and memory map", "Memory map", "LOAD ")
_GNU_SECTION = re.compile(rf"( ?)(\S+|\*\* [a-z_ ]*[a-z]|) +0x({_HEX}) +0x({_HEX})(?: (.*))?")
_GNU_LABEL = re.compile(rf" {{16}}0x({_HEX}) {{16}}(\S.*)")
_LLD_LINE = re.compile(rf" *({_HEX}) +{_HEX} +({_HEX}) +\d{{1,10}} ( *)(\S.*)")
_LD64_FILE = re.compile(r"\[ *(\d{1,9})\] (.*)")
_LD64_SECTION = re.compile(rf"0x({_HEX})\s+0x({_HEX})\s+(\S+)\s+(\S+)")
_LD64_SYMBOL = re.compile(rf"0x({_HEX})\s+(?:0x({_HEX})\s+)?\[ *(\d{{1,9}})\] (.*)")
_MSVC_GROUP = re.compile(rf" ({_HEX}):({_HEX}) ({_HEX})H \S+ +(?:CODE|DATA)")
_MSVC_SYMBOL = re.compile(rf" (?!0000:){_HEX}:{_HEX} +(\S+) +({_HEX}) +(?:f +)?(?:i +)?(\S.*)")
_MSVC_TIMESTAMP = re.compile(rf" Timestamp is ({_HEX})")
_WASM_NAME = re.compile(r"(\d{1,9}):(.*)")
_WASM_ESCAPE = re.compile(r"\\([0-9a-f]{2})")
_WASM_LD_START = re.compile(r"\s*Addr +Off +Size +Out")


@dataclass
class LinkMap:
    pieces: list[Symbol] = field(default_factory=list)  # each object's share of a section
    symbols: list[Symbol] = field(default_factory=list)
    sections: dict[str, tuple[int, int]] = field(default_factory=dict)  # address and size, to check the library by
    pulled_in: dict[str, tuple[str, str]] = field(default_factory=dict)  # object: who asked for it, and for what
    arch: str = ""


class _Mismatch(Exception):
    """The map describes another link."""


def read_map(path: StrPath, library: Image) -> LinkMap:
    """The map's pieces and symbols, by offset in the library."""
    where, text = os.fspath(path), read_text(path, MAP_LIMIT).replace("\r\n", "\n")
    if _WASM_LD_START.match(text):
        cause = "is wasm-ld's map, and wasm-opt moves, merges and inlines the code after that is written"
        raise InputError(where, f"{cause}. {how_to_map(library)}")
    found = next((entry for entry in _FORMATS if re.search(entry[0], text)), None)
    if found is None:
        known = "GNU ld, gold, lld, Apple's ld, MSVC's link or Emscripten"
        raise InputError(where, f"is not a linker map of {known}. {how_to_map(library)}")
    _, formats, parse = found
    if library.format not in formats:
        cause = f"is not a map that fits {library.format}. {how_to_map(library)}"
        raise InputError(where, cause)
    try:
        return parse([line.rstrip() for line in text.split("\n")], library)
    except _Mismatch as error:
        cause = f"is cut short, or from another link than the library: {error}. Write both in one link."
        raise InputError(where, cause) from None


def how_to_map(library: Image) -> str:
    flag = {"ELF": "-Wl,-Map=FILE", "Mach-O": "-Wl,-map,FILE", "PE": "/MAP:FILE"}.get(library.format)
    if flag is None:
        return "Link with Emscripten's --emit-symbol-map, and pass the .symbols file as --map."
    return f"Link with {flag}, and pass that file as --map."


def _checked(found: LinkMap, library: Image) -> LinkMap:
    sections = [one for one in library.sections if one.arch in ("", found.arch)]
    program = [one for one in sections if one.kind in (image.CODE, image.DATA) and one.size and one.address is not None]
    if not program:
        raise _Mismatch(f"the library has no code for {excerpt(found.arch)}")
    for section in program:
        if section.name.startswith("segment "):
            raise _Mismatch("the library has no section headers to check it by")
        listed = found.sections.get(section.name)
        if listed is None:
            if section.kind == image.CODE or section.name.endswith("data"):
                raise _Mismatch(f"it lacks the section {excerpt(section.name)}")
        elif listed[0] != section.address or listed[1] not in _sizes_in_map(section, library):
            ours, theirs = f"{listed[1]:,} bytes at {listed[0]:#x}", f"{section.memory_size:,} at {section.address:#x}"
            raise _Mismatch(f"{excerpt(section.name)} has {ours} here, and {theirs} in the library")
    if not found.pieces:
        raise _Mismatch("it places no object")
    found.pieces, found.symbols = in_file(found.pieces, sections), in_file(found.symbols, sections)
    return found


def _sizes_in_map(section: Section, library: Image) -> tuple[int, ...]:
    # GNU ld rounds a PE section up to the file's alignment.
    size = section.memory_size
    return (size, math.ceil(size / 512) * 512) if library.format == "PE" else (size,)


def _loaded(library: Image) -> set[str]:
    """Zero-filled thread-local data has no bytes, and shares its addresses with the next section."""
    return {one.name for one in library.sections if one.address is not None and one.size}


def _add_piece(found: LinkMap, address: int, size: int, section: str, file: str) -> bool:
    """Note an input section. False if its name alone names its symbol, as under -ffunction-sections."""
    if _POOLED.search(section):
        found.pieces.append(Symbol(address, size, "", POOL))
        return False
    found.pieces.append(Symbol(address, size, "", file))
    own = _OWN_SECTION.match(section)
    if own and own["name"] and own["name"].startswith("_Z"):
        found.symbols.append(Symbol(address, size, own["name"]))
        return False
    if own and own["name"]:
        found.pieces[-1] = Symbol(address, size, own["name"], file)
    return True


def _gnu(lines: list[str], library: Image) -> LinkMap:
    found = LinkMap()
    start = next((at for at, line in enumerate(lines) if line.startswith(_GNU_STARTS)), 0)
    found.pulled_in = dict(_archive_members(lines[:start]))
    loaded = _loaded(library)
    labels: list[list[Symbol]] = []  # per piece: the piece itself, then its labels
    inside, wants_labels, wrapped = False, False, ""
    for line in lines[start:]:
        # A long section name stands on a line of its own.
        if match := _GNU_SECTION.fullmatch(wrapped + line if line.startswith("  ") else line):
            indent, name, address, size, file = match[1], match[2], int(match[3], 16), int(match[4], 16), match[5]
            wants_labels = False
            if name and not indent:
                found.sections[name], inside = (address, size), name in loaded
            elif inside and size and name.startswith("*"):
                _add_linker_piece(found, address, size, name)
            elif inside and size and name and file:
                wants_labels = _add_piece(found, address, size, name, file)
                if wants_labels:
                    labels.append([found.pieces[-1]])
        elif wants_labels and (match := _GNU_LABEL.fullmatch(line)) and " = " not in match[2]:
            labels[-1].append(Symbol(int(match[1], 16), 0, match[2]))
        wrapped = line if line and " " not in line[1:] else ""
    for piece, *inner in labels:
        found.symbols += _with_sizes(inner, piece)
    if lines[start] != "Memory map" and not any(line.startswith("OUTPUT(") for line in reversed(lines)):
        raise _Mismatch("it has no OUTPUT line")
    return _checked(found, library)


def _add_linker_piece(found: LinkMap, address: int, size: int, name: str) -> None:
    """Note bytes that the linker made itself, such as `*fill*`."""
    if "fill" in name or "merge" in name:
        found.pieces.append(Symbol(address, size, "", FILL if "fill" in name else POOL))


def _with_sizes(labels: list[Symbol], piece: Symbol) -> Iterator[Symbol]:
    """A label reaches to the next one, or to the end of its piece."""
    end = Symbol(piece.start + piece.size, 0, "")
    for label, following in pairwise([*sorted(labels), end]):
        if piece.start <= label.start < following.start <= end.start:
            yield label._replace(size=following.start - label.start)


def _archive_members(lines: list[str]) -> Iterator[tuple[str, tuple[str, str]]]:
    member = ""
    for line in lines[2:] if lines and lines[0].startswith("Archive member") else ():
        if not line:
            return
        if not line.startswith(" "):
            member, _, line = line.partition(") ")
            member += ")" if line else ""
        asker, found, symbol = line.strip().partition(" (")
        if found:
            yield member, (asker, symbol[:-1])


def _lld(lines: list[str], library: Image) -> LinkMap:
    found = LinkMap()
    loaded = _loaded(library)
    inside = is_code = wants_labels = False
    for match in filter(None, map(_LLD_LINE.fullmatch, lines)):
        address, size, depth, text = int(match[1], 16), int(match[2], 16), len(match[3]), match[4]
        if not depth:
            found.sections[text], inside = (address, size), text in loaded
            is_code = text.startswith(".text")
        elif inside and depth <= 8:
            file, is_section, section = text.rpartition(":(")
            wants_labels = False
            if file == "<internal>":
                if size and section.startswith(".rodata"):
                    found.pieces.append(Symbol(address, size, "", POOL))
            elif is_section and size:
                wants_labels = _add_piece(found, address, size, section[:-1], file)
        # The section of a folded function bears only one of its names.
        elif inside and text[0] != "$" and (wants_labels or "BuildKernelCreateInfo" in text):
            if library.arch == "arm" and is_code:
                address &= ~1  # the mark of Thumb code
            found.symbols.append(Symbol(address, size, text))
    if ".shstrtab" not in found.sections:
        raise _Mismatch("it ends before the last section")
    return _checked(found, library)


def _ld64(lines: list[str], library: Image) -> LinkMap:
    found = LinkMap()
    files: dict[int, str] = {}
    if lines[-1]:
        raise _Mismatch("its last line has no end")
    for line in lines:
        if line.startswith("# Dead Stripped"):
            break
        if line.startswith("# Arch: "):
            found.arch = line.removeprefix("# Arch: ")
        elif match := _LD64_SYMBOL.fullmatch(line):
            address, size, name = int(match[1], 16), int(match[2] or "0", 16), plain_name(match[4])
            file = files.get(int(match[3]), "")
            if name and (size or not match[2]):
                found.pieces.append(Symbol(address, size, "", "" if file == "linker synthesized" else file))
                found.symbols.append(Symbol(address, size, name))
        elif match := _LD64_SECTION.fullmatch(line):
            found.sections[f"{match[3]},{match[4]}"] = int(match[1], 16), int(match[2], 16)
        elif match := _LD64_FILE.fullmatch(line):
            files[int(match[1])] = match[2]
    return _checked(found, library)


def _msvc(lines: list[str], library: Image) -> LinkMap:
    sections = [one for one in library.sections if one.address is not None]
    symbols, stops = [], set()
    for line in lines:
        if match := _MSVC_SYMBOL.fullmatch(line):
            archive, colon, member = match[3].rpartition(":")
            file = f"{archive}.lib({member})" if colon else member
            if match[1].startswith(("??_C@", "__real@", "__xmm@", "__ymm@")):
                symbols.append(Symbol(int(match[2], 16), 0, "", POOL))
            else:
                symbols.append(Symbol(int(match[2], 16), 0, match[1], "" if file.startswith("<") else file))
        elif match := _MSVC_GROUP.fullmatch(line):
            index, end = int(match[1], 16) - 1, int(match[2], 16) + int(match[3], 16)
            if not 0 <= index < len(sections) or end > sections[index].memory_size:
                raise _Mismatch(f"its section {index + 1} does not fit the library's")
            stops.add((sections[index].address or 0) + end)
        elif (match := _MSVC_TIMESTAMP.match(line)) and int(match[1], 16) != library.timestamp:
            raise _Mismatch(f"its timestamp is {match[1]}, and the library's {library.timestamp:08x}")
    if not any(line.startswith(" entry point at") for line in lines):
        raise _Mismatch("it ends before the entry point")
    placed = in_file(symbols, sections, stops)
    return LinkMap([one._replace(name="") for one in placed], [one for one in placed if one.name])


def _emscripten(lines: list[str], library: Image) -> LinkMap:
    matches = filter(None, map(_WASM_NAME.fullmatch, lines))
    names = {int(one[1]): _WASM_ESCAPE.sub(lambda code: chr(int(code[1], 16)), one[2]) for one in matches}
    if (count := max(names, default=-1) + 1) != len(library.functions):
        raise _Mismatch(f"it has {count:,} functions, and the library {len(library.functions):,}")
    return LinkMap(symbols=named(library.functions, names))


_FORMATS: tuple[tuple[str, tuple[str, ...], Callable[[list[str], Image], LinkMap]], ...] = (
    (r"\A\s*VMA +LMA +Size +Align +Out", ("ELF",), _lld),
    (r"\A\s*# Path: ", ("Mach-O",), _ld64),
    (r"\A\s*\d{1,9}:", ("WebAssembly",), _emscripten),
    (rf"\n(?:{'|'.join(_GNU_STARTS)})", ("ELF", "PE"), _gnu),
    (r"\n Preferred load address is ", ("PE",), _msvc),
)
