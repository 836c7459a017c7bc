"""Finds the native libraries in what people ship: an .aar, .apk, wheel or other zip file, or an xcframework.

Members are read into memory, within the limits below. No name in an archive is ever used as a path.
"""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.core.file_kinds import Reader, first_bytes, refuse_foreign
from opreduce.core.files import MIB, StrPath, read_bytes

SIZE_LIMIT = 2048 * MIB  # of one library, and of all that is unpacked from one archive
MEMBER_LIMIT = 200_000
NESTING_LIMIT = 3  # archives within each other, the outermost included

# The first bytes of each kind of library.
ELF, PE, WASM = (b"\x7fELF",), (b"MZ",), (b"\0asm",)
UNIVERSAL = b"\xca\xfe\xba\xbe"
MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", UNIVERSAL)
STATIC = (b"!<arch>\n", b"!<thin>\n")
LIBRARY = (*ELF, *PE, *WASM, *MACH_O, *STATIC)

_LIBRARY_NAME = re.compile(r"\.(?:so(?:\.\d+)*|dylib|dll|pyd|wasm|a)$")
_RUNTIME_NAME = re.compile(r"onnxruntime|^ort[-_.]")
_ARCHIVE_SUFFIXES = (".aar", ".apk", ".whl", ".zip")
_WHEEL_TAG = re.compile(rb"^Tag: *\S+-(\S+)", re.MULTILINE)
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError)


class Library(NamedTuple):
    member: str  # its name in the archive; empty for a file of its own
    abi: str  # such as arm64-v8a, ios-arm64 or a wheel's platform; empty for a file of its own
    content: bytes


def is_archive(path: StrPath) -> bool:
    if os.path.isdir(path):
        return Path(os.path.abspath(path)).suffix in (".xcframework", ".framework")
    return (first_bytes(path) or b"").startswith((b"PK\3\4", b"PK\5\6"))


def read_libraries(path: StrPath) -> list[Library]:
    """A library itself, or an archive's libraries: those named after ONNX Runtime or, if none is, all of them."""
    refuse_foreign(path, Reader.SIZE)
    if not is_archive(path):
        return [Library("", "", read_bytes(path, SIZE_LIMIT))]
    where = os.fspath(path)
    found = _Search(where, _RUNTIME_NAME.search).libraries() or _Search(where, bool).libraries()
    if not found:
        raise InputError(where, "holds no native library. Name the built library, or an archive that has it.")
    return found


@contextmanager
def open_zip(where: str, content: bytes | None = None) -> Iterator[zipfile.ZipFile]:
    """The zip file at `where`, or the one in `content`. Damage that shows while it is open is an InputError."""
    try:
        with zipfile.ZipFile(where if content is None else io.BytesIO(content)) as archive:
            members = archive.infolist()
            _check_members(where, len(members))
            # zipfile unpacks the other methods without a bound.
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise InputError(where, "is compressed by another method than deflate. Pack it again with 'zip'.")
            yield archive
    except ZIP_DAMAGE as error:
        raise InputError(where, f"is no zip file, or a damaged one ({error}). Build or copy it again.") from None


def unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # a bare read() would not stop at a false size


def check_unpacked_size(where: str, size: int) -> None:
    if size > SIZE_LIMIT:
        raise InputError(where, f"unpacks to more than the limit of {SIZE_LIMIT // MIB:,} MiB. Is it the right file?")


def _check_members(where: str, count: int) -> None:
    if count > MEMBER_LIMIT:
        raise InputError(where, f"has more than the limit of {MEMBER_LIMIT:,} members. Is it the right file?")


class _Search:
    def __init__(self, where: str, is_wanted: Callable[[str], object]) -> None:
        self._where = where
        self._is_wanted = is_wanted
        self._unpacked = 0
        self._members = 0

    def libraries(self) -> list[Library]:
        found = self._in_folder() if os.path.isdir(self._where) else self._in_zip(None, "", 1)
        # A zip tool that follows links stores a library once for each of its names.
        distinct: dict[tuple[str, bytes], Library] = {}
        for library in found:
            if library.content.startswith(LIBRARY):
                distinct.setdefault((library.abi, library.content), library)
        return sorted(distinct.values())

    def _in_folder(self) -> Iterator[Library]:
        top = Path(os.path.abspath(self._where))
        for folder, _, names in os.walk(top):
            self._count(len(names), 0)
            for path in sorted(Path(folder, name) for name in names):
                name = path.relative_to(top.parent).as_posix()
                if self._is_library(name) and path.is_file() and not path.is_symlink():
                    self._count(0, path.stat().st_size)
                    yield Library(path.relative_to(top).as_posix(), _abi_of(name), read_bytes(path, SIZE_LIMIT))

    def _in_zip(self, content: bytes | None, prefix: str, depth: int) -> Iterator[Library]:
        if depth > NESTING_LIMIT:
            cause = f"nests archives deeper than the limit of {NESTING_LIMIT}, at {excerpt(prefix)}"
            raise InputError(self._where, f"{cause}. Name the inner archive.")
        with open_zip(self._where, content) as archive:
            self._count(len(archive.infolist()), 0)
            platform = self._wheel_platform(archive)
            for member in archive.infolist():
                name = member.filename.replace("\\", "/")
                if name.endswith(_ARCHIVE_SUFFIXES):
                    inner = self._read(archive, member)
                    if zipfile.is_zipfile(io.BytesIO(inner)):
                        yield from self._in_zip(inner, f"{prefix}{name}/", depth + 1)
                elif self._is_library(name):
                    yield Library(prefix + name, platform or _abi_of(name), self._read(archive, member))

    def _wheel_platform(self, archive: zipfile.ZipFile) -> str:
        for member in archive.infolist():
            is_description = member.filename.partition("/")[2] == "WHEEL"
            if is_description and (tag := _WHEEL_TAG.search(self._read(archive, member))):
                return tag[1].decode(errors="replace")
        return ""

    def _is_library(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        is_binary = _LIBRARY_NAME.search(name) or f"{name}.framework/" in path
        return bool(is_binary and self._is_wanted(name)) and ".dSYM/" not in path

    def _read(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
        self._count(0, member.file_size)
        return unpacked(archive, member)

    def _count(self, members: int, size: int) -> None:
        self._members += members
        self._unpacked += size
        check_unpacked_size(self._where, self._unpacked)
        _check_members(self._where, self._members)


def _abi_of(path: str) -> str:
    """The folder that a library or its framework is in. NuGet adds one named `native`."""
    folders = [name for name in path.partition(".framework/")[0].split("/")[:-1] if name != "native"]
    return folders[-1] if folders else "default"
