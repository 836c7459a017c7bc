"""The manifest of each ABI in a library or an archive. No code of the library runs."""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.core.file_kinds import first_bytes
from opreduce.core.files import StrPath
from opreduce.formats.archives import LIBRARY, PE, UNIVERSAL, Library, is_archive, read_libraries
from opreduce.ort import upstream
from opreduce.ort.library.manifest import Manifest, manifests_in

NO_MANIFEST = "has no manifest, which only a build with opreduce's CMake include gets"

_SLICE = struct.Struct(">5I")  # the processor, its variant, an offset, a size and an alignment
_PROCESSORS = {7: "i386", 12: "armv7", 0x1000007: "x86_64", 0x100000C: "arm64"}


class Built(NamedTuple):
    abi: str  # empty for a file that holds one library; with the member's name, if the ABI has several
    manifest: Manifest | None


def read_manifests(path: StrPath) -> list[Built]:
    where = os.fspath(path)
    by_abi: dict[str, list[Library]] = {}
    for library in read_libraries(path):
        if not library.content.startswith(LIBRARY):
            raise InputError(where, "is no built library, and no archive of them. Name the library that you ship.")
        for one in _slices(library, where):
            by_abi.setdefault(one.abi, []).append(one)
    return [built for abi, libraries in by_abi.items() for built in _of_abi(abi, libraries, where)]


def is_library(path: str) -> bool:
    """Or an archive that may hold one. Windows' mark is only two letters, which a config may start with."""
    head = first_bytes(path) or b""
    return is_archive(path) or (head.startswith(LIBRARY) and (not head.startswith(PE) or b"\0" in head))


def only_manifest(path: str, abi: str | None) -> Manifest:
    """That of the named ABI, or the one that has the same kernels and types as every other."""
    builds = read_manifests(path)
    names = ", ".join(excerpt(one.abi) for one in builds)
    chosen = [one.manifest for one in builds if abi is None or one.abi in (abi, "")]
    if not chosen:
        raise InputError(path, f"has no ABI {excerpt(abi or '')}. Give --abi one of {names}.")
    manifests = list(filter(None, chosen))
    if not manifests:
        raise InputError(path, f"{NO_MANIFEST}. Name its build folder or its config instead.")
    kept = {(frozenset(built.kernel for built in one.kernels), one.overrides, one.global_types) for one in manifests}
    if len(kept) > 1 or len(manifests) < len(chosen):
        raise InputError(path, f"holds libraries that differ. Give --abi one of {names}.")
    return manifests[0]


def _of_abi(abi: str, libraries: list[Library], where: str) -> list[Built]:
    """A binding or a provider beside the runtime has no manifest, and needs none."""
    found: list[Built] = []
    for library in libraries:
        place = f"{where}: {excerpt(library.member)}" if library.member else where
        manifests: list[Manifest | None] = [*manifests_in(library.content, place)]
        if not manifests and upstream.SESSION_MARK in library.content:
            manifests = [None]
        name = f"{abi} {os.path.basename(library.member)}".strip()
        found += (Built(name, one) for one in manifests if all(one != known.manifest for known in found))
    return found if len(found) > 1 else [Built(abi, found[0].manifest if found else None)]


def _slices(library: Library, where: str) -> Iterator[Library]:
    """A universal file holds a library for each processor."""
    content = library.content
    if not content.startswith(UNIVERSAL):
        yield library
        return
    count = int.from_bytes(content[4:8], "big")
    table = content[8 : 8 + count * _SLICE.size]
    slices = list(_SLICE.iter_unpack(table)) if len(table) == count * _SLICE.size else []
    if not 0 < len(slices) <= 32 or any(offset + size > len(content) for _, _, offset, size, _ in slices):
        raise InputError(where, "is cut short or damaged. Build or copy it again.")
    for processor, _, offset, size, _ in slices:
        abi = f"{library.abi} {_PROCESSORS.get(processor, processor)}".strip()
        yield Library(library.member, abi, content[offset : offset + size])
