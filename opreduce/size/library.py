"""Opens a library of any supported format."""

import importlib
import os
import warnings

from opreduce.core.errors import InputError
from opreduce.core.files import MIB, StrPath, read_bytes
from opreduce.size.image import Image

LIBRARY_LIMIT = 2048 * MIB

_READERS = {
    b"\x7fELF": "elf",
    b"\xcf\xfa\xed\xfe": "macho",
    b"\xce\xfa\xed\xfe": "macho",
    b"\xca\xfe\xba\xbe": "macho",
    b"MZ": "pe",
    b"\0asm": "wasm",
}
_REFUSED = {
    (b"!<arch>\n", b"!<thin>\n"): "is a static library, of which a link keeps only a part. Measure what links it.",
    (b"PK\x03\x04",): "is a zip archive (.aar, .apk, .ipa or .whl). Unzip it, and name the library inside.",
    (b"version https://git-lfs",): "is a Git LFS pointer. Fetch the library with 'git lfs pull'.",
}


class Unreadable(Exception):
    """A reader's reason for refusing its file."""

    def __init__(self, cause: str = "is cut short or damaged. Build or copy it again.") -> None:
        super().__init__(cause)


NOT_LINKED = "is an object file, not a linked library. Measure what links it."


def read_library(path: StrPath) -> Image:
    where = os.fspath(path)
    content = read_bytes(path, LIBRARY_LIMIT)
    name = next((name for magic, name in _READERS.items() if content.startswith(magic)), None)
    if name is None:
        unknown = "is not an ELF, Mach-O, PE or WebAssembly file. Name the built library."
        raise InputError(where, next((why for magic, why in _REFUSED.items() if content.startswith(magic)), unknown))
    if name != "wasm":
        _load_lief()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # lief warns of each number that its enumerations lack
            image: Image = importlib.import_module(f"opreduce.size.{name}").read(content)
        if any(one.size and one.offset + one.size > len(content) for one in image.sections):
            raise Unreadable
    except Unreadable as error:
        raise InputError(where, str(error)) from None
    except UnicodeDecodeError:  # from lief, for a segment's name
        raise InputError(where, str(Unreadable())) from None
    return image


def _load_lief() -> None:
    try:
        import lief
    except ImportError:
        fix = "Install it with: pip install '.[size]' in opreduce's folder, or pip install lief"
        raise InputError("opreduce size", f"needs the package lief. {fix}") from None
    lief.logging.disable()
