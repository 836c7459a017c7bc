"""MLAS stores its choice of kernels in the fields of one struct. A store that nothing reads keeps a kernel for nothing.

The store goes, and the field becomes a static member that is never defined, so a reader that was overlooked fails to
link. So does a file that is compiled with the original header, since the struct's symbols get a tag.
"""

import re
from collections.abc import Iterator

from opreduce.cpp.item import Item, Kind
from opreduce.cpp.program import CXX_SUFFIXES
from opreduce.cpp.reach import Part
from opreduce.cpp.rewrite import Change, replace
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError
from opreduce.ort.passes.upstream import MLAS_PLATFORM, MLAS_STORE

_TAG = '__attribute__((abi_tag("opreduce"))) '


def stores(runtime: Runtime, item: Item) -> list[Part]:
    if item.owner != MLAS_PLATFORM or item.names != (MLAS_PLATFORM,) or item.body is None:
        return []
    struct = _struct(runtime)
    if struct is None or _reader_of_original(runtime, struct):
        return []
    found = (match for match in MLAS_STORE.finditer(item.bare) if _fields(struct, match[1]))
    return [Part(item.piece(*match.span()), (match[1],), item) for match in found]


def run(runtime: Runtime) -> Iterator[Rewrite]:
    struct = _struct(runtime)
    if struct is None:
        return
    if reader := _reader_of_original(runtime, struct):
        raise SkippedError(f"{reader} reads {MLAS_PLATFORM} and is compiled as it is")
    unread: dict[str, list[Change]] = {}
    for store in runtime.unreached_parts(PASS.name):
        unread.setdefault(store.triggers[0], []).append(replace(store.item, "{}"))
    name = struct.start + struct.bare.index(MLAS_PLATFORM)
    tag = Change(struct.file.source, name, name + len(MLAS_PLATFORM), _TAG + MLAS_PLATFORM)
    # Tests and tools that see the struct are compiled from copies too.
    copied = [Change(file.source, 0, 0) for file in runtime.outside if file.sees & struct.file.bit]
    for field, changes in sorted(unread.items()):
        unset = (_unset(declaration, field) for declaration in _fields(struct, field))
        yield Rewrite(f"{MLAS_PLATFORM}::{field}", "no kept code reads it", (*changes, *unset, tag, *copied))


def _struct(runtime: Runtime) -> Item | None:
    items = (item for file, listed in runtime.items.items() if file.is_header for item in listed)
    return next((item for item in items if item.kind is Kind.CLASS and item.names == (MLAS_PLATFORM,)), None)


def _reader_of_original(runtime: Runtime, struct: Item) -> str:
    """A file that sees the struct, and gets no copy of its header."""
    files = (*runtime.untouched, *(file for file in runtime.outside if not file.path.endswith(CXX_SUFFIXES)))
    return next((runtime.relative(file.path) for file in files if file.sees & struct.file.bit), "")


def _fields(struct: Item, name: str) -> list[Item]:
    """The field's declarations, one for each branch that may be taken. Each must be spelt out, and stand alone."""
    found = [one for one in struct.members if one.kind is Kind.VARIABLE and name in one.names]
    is_plain = all(one.names == (name,) and one.file.bare[one.start : one.end] == one.bare for one in found)
    return found if is_plain else []


def _unset(declaration: Item, name: str) -> Change:
    """The old field stays under another name, so that the struct keeps its layout."""
    renamed = re.sub(rf"\b{name}\b", f"opreduce_{name}", declaration.code, count=1)
    return replace(declaration, f"{renamed} static decltype(opreduce_{name}) {name};")


PASS = Pass("mlas_dispatch", run, parts=stores)
