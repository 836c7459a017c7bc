"""Runs a model in a WebAssembly build: finds its loader, and trades files with `wasm_child.js`, which node runs."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.formats.mapped import mapped_model
from opreduce.formats.protobuf import Message, WireError
from opreduce.ort.models.inputs import kind_of
from opreduce.ort.models.onnx_rewrite import data_files
from opreduce.ort.verify.child import OUTCOME, REQUEST, Ending, Outcome, Request, Stage
from opreduce.ort.verify.values import BITS, FROM_API, TO_API, Kind, Tensor

LOADER_SUFFIXES = (".mjs", ".js")

_CHILD = Path(__file__).with_name("wasm_child.js")
_FILE_LIMIT = 2**31 - 1  # node reads no more at once


class WasmBuild(NamedTuple):
    node: str
    library: str
    loader: Path  # a copy, with the suffix that tells node its kind of module

    def prepare(self, request: Request, folder: str) -> list[str]:
        """Write the request, and give the command that serves it."""
        tensors = _input_tensors(request)
        described = {
            "library": self.library,
            "loader": self.loader.as_uri(),
            "model": _readable(request.model),
            "weights": _weights(request.model),
            "inputNames": [_hex(name) for name in request.inputs],
            "inputs": [_write(tensor, Path(folder, f"input{index}")) for index, tensor in enumerate(tensors)],
            "outputNames": [_hex(name) for name in request.outputs],
            "bits": {TO_API.get(element, element): bits for element, bits in BITS.items()},
        }
        Path(folder, REQUEST).write_text(json.dumps(described), "ascii")
        Path(folder, OUTCOME).write_text(
            json.dumps({"stage": Stage.START.value, "ending": Ending.CRASH.value}), "ascii"
        )
        return [self.node, str(_CHILD), folder]

    def outcome(self, folder: str) -> Outcome:
        """It has no version, as this API tells none."""
        noted = json.loads(Path(folder, OUTCOME).read_bytes())
        outputs = tuple(map(_read, noted.get("outputs", ())))
        return Outcome(Stage(noted["stage"]), Ending(noted["ending"]), "", noted.get("cause", ""), outputs)


def find_build(path: str, scratch: str) -> WasmBuild:
    """The build that a .wasm file or its loader belongs to. The two differ only in their suffix."""
    named = Path(path)
    if named.suffix in LOADER_SUFFIXES:
        library, loader = named.with_suffix(".wasm"), named
        if not library.is_file():
            raise InputError(path, f"is a script with no {library.name} beside it. Name the .wasm file of a build.")
    else:
        library, loader = named, _loader_of(named)
    script = loader.read_bytes()
    if b"_OrtCreateSession" not in script:
        raise InputError(str(loader), "is no loader of ONNX Runtime (it lacks _OrtCreateSession). Name another build.")
    node = shutil.which("node")
    if node is None:
        raise InputError(path, "runs under Node.js, and 'node' is not on the PATH. Install Node.js 26 or later.")
    # Where it lies, a project's package.json would decide what kind of module a .js file is.
    copy = Path(tempfile.mkdtemp(dir=scratch), loader.stem + (".mjs" if b"export default" in script else ".cjs"))
    copy.write_bytes(script)
    if (worker := loader.with_suffix(".worker.js")).is_file():  # before 1.19, threads have a script of their own
        shutil.copyfile(worker, copy.with_name(worker.name))
    return WasmBuild(node, os.path.abspath(library), copy.absolute())


def _loader_of(library: Path) -> Path:
    candidates = [library.with_suffix(suffix) for suffix in LOADER_SUFFIXES]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    names = " or ".join(candidate.name for candidate in candidates)
    raise InputError(str(library), f"cannot run without its loader. Put {names}, from the same build, beside it.")


def _input_tensors(request: Request) -> list[Tensor]:
    others = [name for name, value in request.inputs.items() if not isinstance(value, Tensor)]
    others += [name for name, type_ in request.outputs.items() if type_.kind not in (Kind.TENSOR, Kind.UNKNOWN)]
    if others:
        cause = f"{excerpt(others[0])} is no tensor, and a WebAssembly build takes and gives only tensors"
        raise InputError(request.model, f"{cause}. Export the model without sequences, maps and optional outputs.")
    return [value for value in request.inputs.values() if isinstance(value, Tensor)]


def _weights(model: str) -> list[tuple[str, str]]:
    """The name and the path of each file of external data. A build has no file system to find them in."""
    if kind_of(model) != "onnx":
        return []
    with mapped_model(model) as data:
        try:
            names = data_files(Message(data), model)
        except WireError:
            return []  # the runtime will say what is wrong with the model
    return [(name, _readable(_beside(model, name))) for name in names]


def _beside(model: str, name: str) -> str:
    """Beside a model that is a link, or else beside its target."""
    path = os.path.join(os.path.dirname(model), name)
    return path if os.path.isfile(path) else os.path.join(os.path.dirname(os.path.realpath(model)), name)


def _readable(path: str) -> str:
    if os.path.getsize(path) > _FILE_LIMIT:
        raise InputError(path, "is over the limit of 2 GiB for a file in WebAssembly. Split the model's external data.")
    return path


def _hex(name: str) -> str:
    return name.encode(errors="surrogateescape").hex()


def _write(tensor: Tensor, file: Path) -> dict[str, object]:
    file.write_bytes(tensor.data)
    element = TO_API.get(tensor.element, tensor.element)
    strings = [text.hex() for text in tensor.strings]
    return {"element": element, "shape": tensor.shape, "strings": strings, "file": str(file)}


def _read(described: dict[str, Any]) -> Tensor:
    element = FROM_API.get(described["element"], described["element"])
    strings = tuple(map(bytes.fromhex, described["strings"]))
    return Tensor(element, tuple(described["shape"]), Path(described["file"]).read_bytes(), strings)
