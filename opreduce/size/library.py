"""Opens a library of any supported format."""

import importlib
import warnings

from opreduce.core.errors import InputError
from opreduce.formats.archives import ELF, MACH_O, PE, STATIC, WASM
from opreduce.size.image import DATA, Image, Section

STATIC_LIBRARY = "static library"

_READERS = {ELF: "elf", MACH_O: "macho", PE: "pe", WASM: "wasm"}
_REFUSED = {
    STATIC: "is a static library, of which a link keeps only a part. Measure what links it.",
    (b"version https://git-lfs",): "is a Git LFS pointer. Fetch the library with 'git lfs pull'.",
}


class Unreadable(Exception):
    """A reader's reason for refusing its file."""

    def __init__(self, cause: str = "is cut short or damaged. Build or copy it again.") -> None:
        super().__init__(cause)


NOT_LINKED = "is an object file, not a linked library. Measure what links it."


def is_static(content: bytes) -> bool:
    """A universal file starts with a table of its slices, each at an offset."""
    first_slice = int.from_bytes(content[16:20], "big") if content.startswith(MACH_O[-1]) else 0
    return content.startswith(STATIC, first_slice)


def static_image(content: bytes, arch: str) -> Image:
    return Image(STATIC_LIBRARY, arch, len(content), [Section("objects", DATA, 0, len(content))])


def read_library(content: bytes, where: str) -> Image:
    name = next((name for magic, name in _READERS.items() if content.startswith(magic)), None)
    if name is None:
        unknown = "is not an ELF, Mach-O, PE or WebAssembly file, or an archive of them. Name the built library."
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
