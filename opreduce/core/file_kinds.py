"""Tells a user who names the wrong file what it is, and which command reads it."""

import os
from enum import Enum
from typing import NamedTuple

from opreduce.core.errors import InputError


class Reader(Enum):
    """A family of inputs, with a command that reads it."""

    ORT = "opreduce config"
    TORCH = "opreduce torch select"
    TF = "opreduce tf select"
    SIZE = "opreduce size"


class FileKind(NamedTuple):
    """A file is of a kind if it has one of its first bytes, if it has any, and likewise one of its suffixes."""

    name: str
    readers: tuple[Reader, ...]
    magic: tuple[bytes, ...] = (b"",)
    suffixes: tuple[str, ...] = ("",)
    magic_offset: int = 0


_ZIP = (b"PK\3\4",)
_FLATBUFFER_ID = 4
# The first match counts, so content comes before names.
_KINDS = (
    FileKind("an .ort model", (Reader.ORT,), (b"ORTM",), magic_offset=_FLATBUFFER_ID),
    FileKind("a LiteRT (.tflite) model", (Reader.TF,), (b"TFL3",), magic_offset=_FLATBUFFER_ID),
    FileKind("an ExecuTorch (.pte) program", (Reader.TORCH,), (b"ET12",), magic_offset=_FLATBUFFER_ID),
    FileKind("a PyTorch Mobile (.ptl) model", (Reader.TORCH,), (b"PTMF",), magic_offset=_FLATBUFFER_ID),
    FileKind("a WebAssembly module", (Reader.SIZE,), (b"\0asm",)),
    FileKind("a built library", (Reader.SIZE,), (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>\n")),
    FileKind("a built library", (Reader.SIZE,), (b"MZ",), (".dll", ".exe", ".pyd")),
    FileKind("a PyTorch model", (Reader.TORCH,), _ZIP, (".pt", ".pt2", ".pth", ".ptl")),
    FileKind("a package of libraries", (Reader.SIZE,), _ZIP, (".aar", ".apk", ".ipa", ".jar", ".nupkg", ".whl")),
    FileKind("a Keras model", (), _ZIP, (".keras",)),
    FileKind("a zip archive", (Reader.SIZE, Reader.TORCH), _ZIP),
    FileKind("a Keras or other HDF5 file", (), (b"\x89HDF",)),
    FileKind("a GGUF model", (), (b"GGUF",)),
    FileKind("a TensorFlow SavedModel", (Reader.TF,), suffixes=("saved_model.pb", "saved_model.pbtxt")),
    FileKind("a TensorFlow graph", (Reader.TF,), (b"\n", b"node"), (".pb", ".pbtxt")),
    FileKind("an .onnx model", (Reader.ORT,), (b"\x08",), (".onnx",)),
    FileKind("a Core ML model", (), suffixes=(".mlmodel",)),
    FileKind("a file of weights, with no graph", (), suffixes=(".safetensors", ".onnx.data", ".onnx_data", ".ckpt")),
)


def refuse_foreign(path: str | os.PathLike[str], reader: Reader | None = None) -> None:
    """Stop at a file of a known kind, unless it is one for this reader."""
    kind = _kind_of(os.fspath(path))
    if kind is None or reader in kind.readers:
        return
    commands = " or ".join(f"'{one.value}'" for one in kind.readers)
    fix = f"Give it to {commands}." if commands else "Name a model in .onnx, .ort, .pte, .tflite or SavedModel form."
    raise InputError(os.fspath(path), f"is {kind.name}, which is not read here. {fix}")


def first_bytes(path: str | os.PathLike[str]) -> bytes | None:
    """Enough to tell a file's kind. None for all but a readable file: a look into a pipe would use it up."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return file.read(8)


def _kind_of(path: str) -> FileKind | None:
    if (head := first_bytes(path)) is None:
        return None
    for kind in _KINDS:
        if head.startswith(kind.magic, kind.magic_offset) and path.lower().endswith(kind.suffixes):
            return kind
    return None
