"""PE: Windows. MinGW leaves symbols in the file; MSVC's are in its map."""

import io
from collections.abc import Iterator

import lief

from opreduce.size import image
from opreduce.size.image import Image, Section, Symbol, in_file, text_of
from opreduce.size.library import Unreadable

_EXECUTE = 0x20000000
_KINDS = {
    (".pdata", ".xdata", ".eh_fram"): image.UNWIND,
    (".reloc", ".idata", ".edata", ".didat"): image.TABLES,
    (".debug",): image.STRIPPABLE,
    (".rsrc",): image.HEADERS,
}


def read(content: bytes) -> Image:
    config = lief.PE.ParserConfig()
    config.parse_exports = config.parse_imports = config.parse_reloc = False
    config.parse_rsrc = config.parse_signature = False
    binary = lief.PE.parse(io.BytesIO(content), config)
    if binary is None:
        raise Unreadable
    base, header = binary.optional_header.imagebase, binary.header
    strings = header.pointerto_symbol_table + 18 * header.numberof_symbols
    sections = [Section("PE headers", image.HEADERS, 0, binary.optional_header.sizeof_headers)]
    for one in binary.sections:
        name = text_of(one.name)
        if name[:1] == "/" and name[1:].isdecimal():  # a long name, kept with the symbols' names
            name = text_of(content[strings + int(name[1:]) :][:64].partition(b"\0")[0])
        kind = image.CODE if one.characteristics & _EXECUTE else image.DATA
        kind = next((special for prefixes, special in _KINDS.items() if name.startswith(prefixes)), kind)
        size = min(one.sizeof_raw_data, one.virtual_size or one.sizeof_raw_data)
        sections.append(Section(name, kind, one.pointerto_raw_data, size, base + one.virtual_address, one.virtual_size))
    if header.pointerto_symbol_table:
        end = strings + int.from_bytes(content[strings : strings + 4], "little")
        start = header.pointerto_symbol_table
        sections.append(Section("symbol table", image.STRIPPABLE, start, end - start))
    if (signature := binary.data_directory(lief.PE.DataDirectory.TYPES.CERTIFICATE_TABLE)) and signature.size:
        sections.append(Section("code signature", image.HEADERS, signature.rva, signature.size))
    found = list(_symbols(binary))
    # A symbol that starts with a dot marks where an input section begins.
    symbols = in_file((one for one in found if one.name[0] != "."), sections, (one.start for one in found))
    arch = getattr(header.machine, "name", "unknown").lower()
    return Image("PE", arch, len(content), sections, symbols, not symbols, header.time_date_stamps)


def _symbols(binary: lief.PE.Binary) -> Iterator[Symbol]:
    starts = [binary.optional_header.imagebase + one.virtual_address for one in binary.sections]
    for symbol in binary.symbols:
        if 0 < symbol.section_idx <= len(starts) and symbol.name:
            yield Symbol(starts[symbol.section_idx - 1] + symbol.value, 0, text_of(symbol.name))
