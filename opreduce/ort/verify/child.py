"""The process that loads a library and runs one model. It notes each stage first, as any of them may crash it."""

import os
import pickle
import sys
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from opreduce.ort.verify.c_api import CApiRuntime
from opreduce.ort.verify.values import NotARuntime, RunError, Value, ValueType

if TYPE_CHECKING:
    from opreduce.ort.verify.python_api import PythonRuntime

REQUEST, OUTCOME = "request", "outcome"  # files in the folder that the two processes share


class Stage(Enum):
    START = "start"
    LOAD = "load"
    RUN = "run"
    RELEASE = "release"


class Ending(Enum):
    DONE = "done"
    ERROR = "error"
    CRASH = "crash"
    HANG = "hang"
    NOT_A_RUNTIME = "not a runtime"


class Request(NamedTuple):
    library: str | None  # None: the onnxruntime package that is first on the path
    model: str
    inputs: dict[str, Value]
    outputs: dict[str, ValueType]


class Outcome(NamedTuple):
    stage: Stage
    ending: Ending
    version: str = ""
    cause: str = ""
    outputs: tuple[Value, ...] = ()


def serve(folder: str) -> None:
    def note(outcome: Outcome) -> None:
        path = os.path.join(folder, OUTCOME)
        with open(path + ".new", "wb") as file:
            pickle.dump(outcome, file)
        os.replace(path + ".new", path)

    _forbid_core_dumps()
    with open(os.path.join(folder, REQUEST), "rb") as file:
        request: Request = pickle.load(file)  # written by the parent, never by an input
    stage, version = Stage.START, ""
    try:
        runtime = _start(request.library)
        stage, version = Stage.LOAD, runtime.version
        note(Outcome(stage, Ending.CRASH, version))
        runtime.load(request.model)
        stage = Stage.RUN
        note(Outcome(stage, Ending.CRASH, version))
        outputs = runtime.run(request.inputs, request.outputs)
        stage = Stage.RELEASE
        note(Outcome(stage, Ending.CRASH, version))
        runtime.close()
        note(Outcome(stage, Ending.DONE, version, outputs=tuple(outputs)))
    except RunError as error:
        note(Outcome(stage, Ending.ERROR, version, str(error)))
    except NotARuntime:
        note(Outcome(stage, Ending.NOT_A_RUNTIME))
    os._exit(0)  # the environment was not released, and the library's threads would hold the process


def _start(library: str | None) -> "CApiRuntime | PythonRuntime":
    if library is not None:
        return CApiRuntime(library)
    from opreduce.ort.verify.python_api import PythonRuntime  # it loads numpy

    return PythonRuntime()


def _forbid_core_dumps() -> None:
    """A library without exceptions aborts on each error, and would leave a file as large as the model."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
