"""Reads and converts .onnx models in a process of their own: a bad model can crash the onnxruntime package."""

import contextlib
import gc
import importlib.util
import os
import pickle
import re
import subprocess
import sys
import tempfile
from functools import cache
from typing import cast

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_text
from opreduce.formats.mapped import mapped_model
from opreduce.ort.models.facts import Conversion, Input
from opreduce.ort.models.recipe import Recipe
from opreduce.ort.options import Options

_START = "import sys; sys.path[:] = sys.argv[1:]; from opreduce.ort.models.worker import serve; serve()"
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a spinning thread for each core
    "ORT_DISABLE_TELEMETRY": "1",
}


def package_version() -> str:
    """Of the installed onnxruntime package, without loading it. Empty if there is none."""
    spec = importlib.util.find_spec("onnxruntime")
    found = spec and spec.origin and re.search(r'^__version__ = "(.+)"', read_text(spec.origin), re.MULTILINE)
    return found[1] if found else ""


class OnnxWorker:
    """One process serves every model of a call, so the package loads once."""

    def __init__(self, options: Options, ort_root: StrPath | None) -> None:
        self._settings = options, ort_root and os.fspath(ort_root)
        self._cleanup = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, path: str) -> Input:
        return cast(Input, self._ask(path, None))

    def convert(self, path: str, recipe: Recipe) -> Conversion:
        return cast(Conversion, self._ask(path, recipe))

    def _ask(self, path: str, recipe: Recipe | None) -> Input | Conversion:
        with mapped_model(path):
            pass  # plain faults in the file come before any about the onnxruntime package
        if importlib.util.find_spec("onnxruntime") is None:
            cause = f"is an .onnx model, and only onnxruntime can {'convert it' if recipe else 'tell what it will run'}"
            raise InputError(path, f"{cause}. Install it: pip install onnxruntime")
        process = self._process = self._process or self._start()
        assert process.stdout
        try:
            self._send(process, (path, recipe))
            # It is written by `serve`, never by an input.
            answer: Input | Conversion | tuple[str, str] = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = process.wait()
            self._messages.seek(0)
            last = self._messages.read()[-300:].decode(errors="replace").strip().rpartition("\n")[2]
            how = f"status {status}" + (last and f", {last}")
            raise InputError(path, f"ended onnxruntime's process ({how}). Check that the model loads.") from None
        if not isinstance(answer, Input | Conversion):
            raise InputError(*answer)
        return answer

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._cleanup.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="opreduce-"))
        self._messages = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            env=os.environ | _ENVIRONMENT,
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        self._send(process, (scratch, *self._settings))
        return process

    @staticmethod
    def _send(process: "subprocess.Popen[bytes]", request: object) -> None:
        assert process.stdin
        pickle.dump(request, process.stdin)
        process.stdin.flush()


def serve() -> None:
    gc.disable()  # graphs hold no cycles, and collecting costs a third of the time on a large one
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # native code may print
    # Only this process needs them.
    from opreduce.ort.models.converting import convert_model
    from opreduce.ort.models.onnx_needs import OnnxReader
    from opreduce.ort.models.package import Package

    scratch, *settings = pickle.load(sys.stdin.buffer)
    package = cache(lambda: Package(scratch))
    reader = cache(lambda: OnnxReader(scratch, *settings))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer: object
        try:
            path, recipe = pickle.load(sys.stdin.buffer)
            answer = convert_model(package(), path, recipe) if recipe else reader().read(path)
        except InputError as error:
            answer = error.where, error.cause
        pickle.dump(answer, answers)
        answers.flush()
        gc.collect(0)
