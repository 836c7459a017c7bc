"""Puts a manifest into the CPU provider's table, which every build links.

The manifest tells what the passes did, and they may compile a copy of the table. So the table first gets a place for
it, which is filled in wherever it has ended up.
"""

import re

from opreduce.core.plan import Edit
from opreduce.cpp.tokens import Source
from opreduce.ort import upstream

_PLACE = "OPREDUCE_MANIFEST_BYTES"
_HOLDER = f"""
  // [opreduce] The manifest, for opreduce check --library.
  static const unsigned char opreduce_manifest[] = {{{_PLACE}}};
  // No compiler or linker may drop a volatile store, and so none can drop what it points to.
  const unsigned char* volatile opreduce_manifest_is_used = opreduce_manifest;
  static_cast<void>(opreduce_manifest_is_used);
#line """
_EMBEDDED = re.compile(re.escape(_HOLDER).replace(_PLACE, r"[\d,\s]*").encode() + rb"\d+\n")
_BYTES_IN_A_LINE = 24


def with_place(table: str) -> str | None:
    """The table with a place for the manifest, and its old line numbers. None if it has no function to hold one."""
    source = Source(upstream.CPU_TABLE, table)
    function = upstream.CPU_REGISTRAR.search(source.code)
    if function is None:
        return None
    return f"{table[: function.end()]}{_HOLDER}{source.line_of(function.end() - 1)}\n{table[function.end() :]}"


def filled_in(edit: Edit, manifest: bytes) -> Edit:
    """As numbers, since MSVC limits the length of a string literal."""
    if not edit.content or _PLACE.encode() not in edit.content:
        return edit
    rows = (manifest[at : at + _BYTES_IN_A_LINE] for at in range(0, len(manifest), _BYTES_IN_A_LINE))
    numbers = "".join("\n    " + "".join(f"{byte}," for byte in row) for row in rows)
    return edit._replace(content=edit.content.replace(_PLACE.encode(), numbers.encode()))


def without_manifest(table: bytes) -> bytes:
    return _EMBEDDED.sub(b"", table)
