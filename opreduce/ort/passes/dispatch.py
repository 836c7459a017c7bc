"""MLAS stores its choice of kernels in fields. A store that nothing reads keeps a kernel for nothing."""

import os
import re

from opreduce.cpp.outline import Item
from opreduce.cpp.reach import Part, Reach
from opreduce.cpp.rewrite import Rewrites

_PLATFORM = "MLAS_PLATFORM"
_FOLDER = f"{os.sep}mlas{os.sep}"
# Only the address of something: a flag or a size may be read through a copy of the struct.
_STORE = re.compile(
    r"\bthis->(\w+)\s*(?:\[\w+\]\s*)?=\s*(?=&|nullptr|[\w:]*Mlas)(?:&\s*)?[\w:]+\s*(?:<[\w\s,]*>|\([\w\s,]*\))?\s*;"
)


def is_math_library(item: Item) -> bool:
    return _FOLDER in item.file.path


def stores(item: Item) -> list[Part]:
    if item.owner != _PLATFORM or item.names != (_PLATFORM,) or item.body is None:
        return []
    return [Part(item.piece(*match.span()), (match[1],), item) for match in _STORE.finditer(item.bare)]


def drop_unread_stores(reach: Reach, rewrites: Rewrites) -> set[str]:
    """Returns the fields that are no longer set. Gating removes their readers, so a wrong guess fails to link."""
    fields = set()
    for store, (field, *_), constructor in reach.parts:
        if constructor.owner == _PLATFORM and store not in reach.reached:
            rewrites.replace(store.file, store.start, store.end, "{}")
            fields.add(field)
    return fields
