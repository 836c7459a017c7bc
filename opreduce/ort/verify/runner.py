"""Starts a process for each run of a model, so that a crash or a hang is only a result."""

import importlib.util
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.formats.archives import ELF, MACH_O, PE, WASM, check_unpacked_size, is_archive, open_zip
from opreduce.ort.verify.child import OUTCOME, REQUEST, Ending, Outcome, Request, Stage
from opreduce.ort.verify.signature import Signature
from opreduce.ort.verify.values import Value
from opreduce.ort.verify.wasm_api import LOADER_SUFFIXES, WasmBuild, find_build

# opreduce is imported first, since the folder that holds a package may hold another opreduce too.
_START = (
    "import sys; folder, first, *sys.path[:] = sys.argv[1:]; from opreduce.ort.verify.child import serve;"
    "sys.path[:0] = filter(None, [first]); serve(folder)"
)
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",  # read once, as the library starts
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a spinning thread for each core
}
_WHAT_TO_NAME = "Name a shared library, a .wasm file, a wheel, or the folder of an onnxruntime package."
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_CAUSE_LIMIT = 700


class _PythonChild(NamedTuple):
    import_from: str

    def prepare(self, request: Request, folder: str) -> list[str]:
        """Write the request, and give the command that serves it."""
        Path(folder, REQUEST).write_bytes(pickle.dumps(request))
        Path(folder, OUTCOME).write_bytes(pickle.dumps(Outcome(Stage.START, Ending.CRASH)))
        return [sys.executable, "-B", "-c", _START, folder, self.import_from, *map(os.path.abspath, sys.path)]

    def outcome(self, folder: str) -> Outcome:
        with open(os.path.join(folder, OUTCOME), "rb") as file:
            outcome: Outcome = pickle.load(file)  # written by the child, never by an input
        return outcome


class Runner(NamedTuple):
    name: str  # as the user gave it
    library: str | None = None  # None: a Python package
    import_from: str = ""  # the folder that holds the package
    wasm: WasmBuild | None = None

    def is_same_as(self, other: "Runner") -> bool:
        return os.path.samefile(self.library or self.import_from, other.library or other.import_from)

    def run(self, model: str, signature: Signature, inputs: dict[str, Value], timeout: float) -> Outcome:
        request = Request(self.library, os.path.abspath(model), inputs, signature.outputs)
        child = self.wasm or _PythonChild(self.import_from)
        with tempfile.TemporaryDirectory(prefix="opreduce-") as folder:
            status, last_words = _wait_for(child.prepare(request, folder), timeout)
            outcome = child.outcome(folder)
        if outcome.ending is Ending.NOT_A_RUNTIME:
            raise InputError(self.name, f"is not ONNX Runtime (it does not export OrtGetApiBase). {_WHAT_TO_NAME}")
        if outcome.ending is not Ending.CRASH:
            return outcome._replace(cause=_one_line(outcome.cause)[:_CAUSE_LIMIT])
        if status is None:
            return outcome._replace(ending=Ending.HANG, cause=f"no answer within {timeout:g} seconds (--timeout)")
        how = _one_line(outcome.cause)[:_CAUSE_LIMIT] or _describe(status)
        return outcome._replace(cause=", ".join(filter(None, [how, last_words])))


def _wait_for(command: list[str], timeout: float) -> tuple[int | None, str]:
    """The exit status, or None after a timeout, and the end of what the process printed."""
    with tempfile.TemporaryFile() as messages:
        try:
            status = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=messages,
                stderr=messages,
                env=os.environ | _ENVIRONMENT,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return None, ""
        messages.seek(max(0, messages.seek(0, os.SEEK_END) - _CAUSE_LIMIT))
        return status, _one_line(messages.read().decode(errors="replace"))


def installed_package() -> Runner | None:
    spec = importlib.util.find_spec("onnxruntime")
    if spec is None or spec.origin is None:  # a checkout in the current folder has the name too
        return None
    return Runner("the onnxruntime package", import_from=str(Path(os.path.abspath(spec.origin)).parents[1]))


def find_runner(path: str, scratch: str) -> Runner:
    """What runs models in a library, a wheel or a package's folder. A wheel is unpacked below `scratch`."""
    if os.path.isdir(path):
        return Runner(path, import_from=_package_parent(path))
    if not os.path.isfile(path):
        raise InputError(path, "does not exist. Check the path.")
    with open(path, "rb") as file:
        head = file.read(4)
    if head.startswith((*ELF, *MACH_O, *PE)):
        return Runner(path, os.path.abspath(path))
    if head.startswith(WASM) or path.endswith(LOADER_SUFFIXES):
        build = find_build(path, scratch)
        return Runner(path, build.library, wasm=build)
    if not is_archive(path):
        raise InputError(path, f"is no library that this machine can load. {_WHAT_TO_NAME}")
    return Runner(path, import_from=_unpack_wheel(path, tempfile.mkdtemp(dir=scratch)))


def _package_parent(path: str) -> str:
    folder = Path(os.path.abspath(path))
    for package in (folder, folder / "onnxruntime"):
        if package.name == "onnxruntime" and (package / "capi").is_dir() and (package / "__init__.py").is_file():
            return str(package.parent)
    raise InputError(path, f"is a folder, and no onnxruntime package. {_WHAT_TO_NAME}")


def _unpack_wheel(path: str, folder: str) -> str:
    """Python imports native modules only from files, so this one archive has to be unpacked."""
    with open_zip(path) as wheel:
        if "onnxruntime/__init__.py" not in wheel.namelist():
            raise InputError(path, f"is an archive, and no wheel of onnxruntime. {_WHAT_TO_NAME}")
        check_unpacked_size(path, sum(member.file_size for member in wheel.infolist()))
        wheel.extractall(folder)  # zipfile keeps every member inside the folder
    return folder


def _describe(status: int) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return names.get(status, f"exit status {status}")


def _one_line(text: str) -> str:
    return " ".join(_COLOURS.sub("", text).split()).rstrip(".")
