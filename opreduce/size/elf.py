"""ELF: Android and Linux."""

import io
from collections.abc import Iterator

import lief

from opreduce.size import image
from opreduce.size.image import Image, Section, Symbol, in_file, text_of
from opreduce.size.library import NOT_LINKED, Unreadable

_ALLOC, _EXECUTE = 2, 4
_UNWIND = (".eh_frame", ".gcc_except_table", ".ARM.exidx", ".ARM.extab", ".sframe")
_STRIPPABLE = (".symtab", ".strtab", ".debug", ".zdebug", ".stab", ".gdb_index")
_TYPE = lief.ELF.Section.TYPE
_PROGRAM = (_TYPE.PROGBITS, _TYPE.INIT_ARRAY, _TYPE.FINI_ARRAY, _TYPE.NOBITS)


def read(content: bytes) -> Image:
    config = lief.ELF.ParserConfig()
    config.parse_relocations = config.parse_symbol_versions = config.parse_notes = config.parse_overlay = False
    binary = lief.ELF.parse(io.BytesIO(content), config)
    if binary is None or not binary.header.header_size:
        raise Unreadable
    header = binary.header
    if header.file_type == lief.ELF.Header.FILE_TYPE.REL:
        raise Unreadable(NOT_LINKED)
    tables = (
        (0, header.header_size),
        (header.program_header_offset, header.program_header_size * header.numberof_segments),
        (header.section_header_offset, header.section_header_size * header.numberof_sections),
    )
    sections = [Section("ELF headers", image.HEADERS, offset, size) for offset, size in tables]
    sections += map(_section, binary.sections) if len(binary.sections) else _segments(binary)
    stripped = not len(binary.symtab_symbols)
    symbols = in_file(_symbols(binary, stripped), sections)
    arch = getattr(header.machine_type, "name", "unknown").lower()
    return Image("ELF", arch, len(content), sections, symbols, stripped)


def _section(section: lief.ELF.Section) -> Section:
    name, loaded = text_of(section.name), section.flags & _ALLOC
    if name.startswith(_UNWIND):
        kind = image.UNWIND
    elif name.startswith(_STRIPPABLE):
        kind = image.STRIPPABLE
    elif not loaded or section.type == _TYPE.NOTE:
        kind = image.HEADERS
    elif section.type not in _PROGRAM or name.startswith((".got", ".plt", ".interp")):
        kind = image.TABLES
    else:
        kind = image.CODE if section.flags & _EXECUTE else image.DATA
    size = 0 if section.type == _TYPE.NOBITS or not section.offset else section.size
    return Section(name, kind, section.offset, size, section.virtual_address if loaded else None, section.size)


def _segments(binary: lief.ELF.Binary) -> Iterator[Section]:
    """For a file whose section headers were stripped too."""
    for index, one in enumerate(binary.segments):
        if one.type == lief.ELF.Segment.TYPE.LOAD:
            kind = image.CODE if one.has(lief.ELF.Segment.FLAGS.X) else image.DATA
            yield Section(
                f"segment {index}", kind, one.file_offset, one.physical_size, one.virtual_address, one.virtual_size
            )


def _symbols(binary: lief.ELF.Binary, stripped: bool) -> Iterator[Symbol]:
    kinds = lief.ELF.Symbol.TYPE
    code = {index for index, section in enumerate(binary.sections) if section.flags & _EXECUTE}
    thumb_bit = int(binary.header.machine_type == lief.ELF.ARCH.ARM)
    for symbol in binary.dynamic_symbols if stripped else binary.symtab_symbols:
        name, kind, size, section = text_of(symbol.name), symbol.type, symbol.size, symbol.shndx
        if not name or name[0] == "$" or not section or kind in (kinds.TLS, kinds.FILE, kinds.SECTION):
            continue
        # Assembly gives no sizes. Its end is the next symbol, if none was stripped.
        if size or (section in code and not stripped):
            yield Symbol(symbol.value & ~thumb_bit if kind == kinds.FUNC else symbol.value, size, name)
