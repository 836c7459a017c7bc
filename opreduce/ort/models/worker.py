"""Reads .onnx models in a process of their own: a bad model can crash the native onnxruntime package."""

import contextlib
import gc
import importlib.util
import os
import pickle
import subprocess
import sys
import tempfile

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath
from opreduce.formats.mapped import mapped_model
from opreduce.ort.models.facts import Input
from opreduce.ort.options import Options

_START = "import sys; sys.path[:] = sys.argv[1:]; from opreduce.ort.models.worker import serve; serve()"


class OnnxWorker:
    """One process serves every model of a call, so the package loads once."""

    def __init__(self, options: Options, ort_root: StrPath | None) -> None:
        self._settings = options, ort_root and os.fspath(ort_root)
        self._cleanup = contextlib.ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, path: str) -> Input:
        with mapped_model(path):
            pass  # plain faults in the file come before any about the onnxruntime package
        if importlib.util.find_spec("onnxruntime") is None:
            cause = "is an .onnx model, and only onnxruntime can tell what it will run"
            raise InputError(path, f"{cause}. Install it: pip install onnxruntime")
        process = self._process = self._process or self._start()
        assert process.stdout
        try:
            self._send(process, path)
            answer: Input | tuple[str, str] = pickle.load(process.stdout)  # written by `serve`, never by an input
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = process.wait()
            self._messages.seek(0)
            last = self._messages.read()[-300:].decode(errors="replace").strip().rpartition("\n")[2]
            how = f"status {status}" + (last and f", {last}")
            raise InputError(path, f"ended onnxruntime's process ({how}). Check that the model loads.") from None
        if not isinstance(answer, Input):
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
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # numpy would start a spinning thread for each core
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
    from opreduce.ort.models.onnx_needs import OnnxReader  # only this process needs it

    settings, reader = pickle.load(sys.stdin.buffer), None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer: object
        try:
            path = pickle.load(sys.stdin.buffer)
            reader = reader or OnnxReader(*settings)
            answer = reader.read(path)
        except InputError as error:
            answer = error.where, error.cause
        pickle.dump(answer, answers)
        answers.flush()
        gc.collect(0)
