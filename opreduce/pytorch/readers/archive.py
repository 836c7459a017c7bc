"""PyTorch's zip files. Only the members that list ops are read."""

import re
import zipfile

from opreduce.core.errors import InputError
from opreduce.core.files import MIB
from opreduce.formats.archives import ZIP_DAMAGE, unpacked
from opreduce.pytorch.ops import Selection, merge
from opreduce.pytorch.readers.export import read_exported_program
from opreduce.pytorch.readers.lite_interpreter import read_bytecode

MEMBER_LIMIT = 512 * MIB  # all the members that are read, unpacked
VALUE_LIMIT = 15_000_000  # in them; an exported node has about 80

_EXPORTED = re.compile(r"(?:[^/]*/)?(?:models/[^/]+|serialized_exported_program)\.json")
_BYTECODE = re.compile(r"(?:[^/]*/)?bytecode\.pkl")
_SCRIPT = re.compile(r"(?:[^/]*/)?constants\.pkl")
_TORCHSCRIPT_FIX = (
    "is TorchScript, which names no overloads, so it cannot be read exactly. Pass a .ptl "
    "(model._save_for_lite_interpreter), or the list that this prints: "
    'python -c "import sys, torch; print(torch.jit.export_opnames(torch.jit.load(sys.argv[1])))" MODEL > ops.yaml'
)


def read_archive(where: str) -> Selection:
    try:
        with zipfile.ZipFile(where) as archive:
            names = archive.namelist()
            wanted = [name for name in names if _EXPORTED.fullmatch(name) or _BYTECODE.fullmatch(name)]
            if sum(archive.getinfo(name).file_size for name in wanted) > MEMBER_LIMIT:
                raise InputError(where, f"has graphs of over {MEMBER_LIMIT // MIB} MiB. Is it the right file?")
            if any(archive.getinfo(name).compress_type > zipfile.ZIP_DEFLATED for name in wanted):
                raise NotImplementedError("a compression that PyTorch cannot read")
            members = {name: unpacked(archive, archive.getinfo(name)) for name in wanted}
    except ZIP_DAMAGE as error:
        raise InputError(where, f"is a cut off or damaged zip file ({error}). Export or copy it again.") from None
    if not members:
        if any(map(_SCRIPT.fullmatch, names)):
            raise InputError(where, _TORCHSCRIPT_FIX)
        raise InputError(where, "holds no graph, only weights or compiled code. Pass a .pte, .ptl or exported .pt2.")
    if sum(_most_values(name, content) for name, content in members.items()) > VALUE_LIMIT:
        raise InputError(where, f"has graphs of over {VALUE_LIMIT:,} values. Export the model in parts.")
    return merge(_read_member(name, content, where) for name, content in members.items())


def _most_values(name: str, content: bytes) -> int:
    """Known before parsing, where each value takes some 100 bytes of memory."""
    return sum(map(content.count, (b",", b"[", b"{"))) if name.endswith(".json") else len(content)


def _read_member(name: str, content: bytes, where: str) -> Selection:
    if name.endswith(".json"):
        return read_exported_program(content, where)
    return read_bytecode(content, where)
