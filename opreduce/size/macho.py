"""Mach-O: iOS and macOS. A universal binary counts with all its slices."""

import io
from collections.abc import Iterator

import lief

from opreduce.size import image
from opreduce.size.image import Image, Section, Symbol, in_file, text_of
from opreduce.size.library import NOT_LINKED, Unreadable
from opreduce.size.names import plain_name

_STAB, _TYPE_MASK, _IN_SECTION, _EXTERNAL = 0xE0, 0x0E, 0x0E, 0x01
_INSTRUCTIONS = (lief.MachO.Section.FLAGS.PURE_INSTRUCTIONS, lief.MachO.Section.FLAGS.SOME_INSTRUCTIONS)
_ZERO_FILLED = ("ZEROFILL", "GB_ZEROFILL", "THREAD_LOCAL_ZEROFILL")
_KINDS = {
    ("__eh_frame", "__unwind_info", "__gcc_except_tab"): image.UNWIND,
    ("__cstring", "__literal", "__ustring"): image.CONSTANTS,
    ("__stub", "__auth_", "__got", "__la_symbol", "__nl_symbol"): image.TABLES,
    ("__debug", "__apple_"): image.STRIPPABLE,
}


def read(content: bytes) -> Image:
    slices = lief.MachO.parse(io.BytesIO(content), lief.MachO.ParserConfig.quick)
    if slices is None or not len(slices):
        if b"!<arch>\n" in content[: 1 << 16]:
            raise Unreadable("holds static libraries, of which a link keeps only a part. Measure what links it.")
        raise Unreadable
    sections: list[Section] = []
    symbols: list[Symbol] = []
    stripped = False
    for binary in slices:
        if binary.header.file_type == lief.MachO.Header.FILE_TYPE.OBJECT:
            raise Unreadable(NOT_LINKED)
        arch = _arch(binary) if len(slices) > 1 else ""
        own = [one._replace(offset=one.offset + binary.fat_offset, arch=arch) for one in _sections(binary)]
        defined = [one for one in binary.symbols if one.raw_type & (_STAB | _TYPE_MASK) == _IN_SECTION]
        only_exports = all(one.raw_type & _EXTERNAL for one in defined)
        found = [Symbol(one.value, 0, plain_name(text_of(one.name))) for one in defined]
        # Symbols have no sizes. Once most are gone, only the table of function starts shows where one ends.
        starts = _function_starts(binary)
        found = [one for one in found if one.name and (one.start in starts or not only_exports)]
        symbols += in_file(found, own, starts)
        sections += own
        stripped |= only_exports
    if sections[0].offset:
        sections.append(Section("universal header", image.HEADERS, 0, 8 + 20 * len(slices)))
    return Image("Mach-O", "+".join(map(_arch, slices)), len(content), sections, symbols, stripped)


def _arch(binary: lief.MachO.Binary) -> str:
    arch = getattr(binary.header.cpu_type, "name", "unknown").lower()
    return "arm64e" if arch == "arm64" and binary.header.cpu_subtype & 0xFF == 2 else arch


def _function_starts(binary: lief.MachO.Binary) -> set[int]:
    table = binary.function_starts
    return {binary.imagebase + offset for offset in table.functions} if table else set()


def _sections(binary: lief.MachO.Binary) -> Iterator[Section]:
    wide = binary.header.is_64bit
    yield Section("load commands", image.HEADERS, 0, (32 if wide else 28) + binary.header.sizeof_cmds)
    for one in binary.sections:
        name = text_of(one.name)
        kind = image.CODE if any(map(one.has, _INSTRUCTIONS)) else image.DATA
        kind = next((special for prefixes, special in _KINDS.items() if name.startswith(prefixes)), kind)
        size = 0 if getattr(one.type, "name", "") in _ZERO_FILLED else one.size
        yield Section(f"{text_of(one.segment_name)},{name}", kind, one.offset, size, one.virtual_address, one.size)
    if table := binary.symbol_command:
        size = table.numberof_symbols * (16 if wide else 12)
        yield Section("symbol table", image.STRIPPABLE, table.symbol_offset, size)
        yield Section("symbol names", image.STRIPPABLE, table.strings_offset, table.strings_size)
    if signature := binary.code_signature:
        yield Section("code signature", image.HEADERS, signature.data_offset, signature.data_size)
    for segment in binary.segments:
        if segment.name == "__LINKEDIT":
            yield Section("__LINKEDIT", image.TABLES, segment.file_offset, segment.file_size)
