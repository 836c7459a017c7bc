"""The installed onnxruntime package: what it knows, and what its optimizer makes of a model."""

import importlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from functools import cached_property
from typing import Any

from opreduce.core.errors import InputError, excerpt
from opreduce.core.needs import ONNX_DOMAIN
from opreduce.ort.models.function_ops import is_function_op
from opreduce.ort.models.onnx_rewrite import Copy
from opreduce.ort.onnx_types import canonical_type

DISABLE = "optimization.disable_specified_optimizers"
INT8_ALLOWED = "session.qdqisint8allowed"  # true on Arm; x86 turns int8 into uint8

_LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_FATAL_ONLY = 4
_CPU = "CPUExecutionProvider"
# The status code, then the C++ place and signature of a failed check.
_NOISE = re.compile(
    r"^\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h):\d+ [^()]*\(.*?\)(?: const)?(?: \[with .*?\])? "
)


class Cause(Enum):
    MODEL = auto()
    NO_KERNEL = auto()  # another provider may have one
    OPTIMIZER = auto()
    MEMORY = auto()
    TOO_NEW = auto()
    TOO_LARGE_TO_SAVE = auto()


# The package tells these apart by its words alone.
_CAUSES = {"bad_alloc": Cause.MEMORY, "IR version": Cause.TOO_NEW, "serialization failed": Cause.TOO_LARGE_TO_SAVE}


class Refusal(Exception):
    """The package did not load a model."""

    def __init__(self, error: Exception) -> None:
        super().__init__(" ".join(_NOISE.sub("", str(error)).split())[:400].rstrip("."))
        otherwise = Cause.NO_KERNEL if type(error).__name__ == "NotImplemented" else Cause.MODEL
        self.cause = next((cause for words, cause in _CAUSES.items() if words in str(error)), otherwise)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the package's errors share no base class
        raise Refusal(error) from None


def _initialize(session: Any, settings: Mapping[str, str]) -> None:
    with _refusing():
        session.initialize_session([_CPU], [{}], set(settings.get(DISABLE, "").split()))


class Package:
    def __init__(self, scratch: str) -> None:
        try:
            self._runtime = importlib.import_module("onnxruntime")
            self._bindings = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state")
        except ImportError as error:
            why = excerpt(str(error)) if str(error) else "its native module does not load"
            fix = "Install it again: pip install --force-reinstall onnxruntime"
            raise InputError("onnxruntime", f"is installed, but cannot be imported ({why}). {fix}") from None
        self._runtime.set_default_logger_severity(_FATAL_ONLY)
        self._scratch = os.path.realpath(scratch)
        self.version: str = self._runtime.__version__
        # Older packages find external data only from a model's file. Newer ones refuse data outside its folder.
        self._needs_file = tuple(map(int, self.version.split(".")[:2])) < (1, 23)
        self._since: dict[tuple[str, str, int | None], int] = {}

    @cached_property
    def _schemas(self) -> dict[tuple[str, str], dict[int, Any]]:
        found: dict[tuple[str, str], dict[int, Any]] = {}
        for schema in self._bindings.get_all_operator_schema():
            found.setdefault((schema.domain or ONNX_DOMAIN, schema.name), {})[schema.since_version] = schema
        return found

    @cached_property
    def cpu_ops(self) -> dict[tuple[str, str], list[Any]]:
        """Each op's kernels."""
        found: dict[tuple[str, str], list[Any]] = {}
        for kernel in self._bindings.get_all_opkernel_def():
            if kernel.provider == _CPU:
                found.setdefault((kernel.domain or ONNX_DOMAIN, kernel.op_name), []).append(kernel)
        return found

    def can_run(self, domain: str, op: str) -> bool:
        """False for a custom op, and for one that only another provider runs."""
        if (domain, op) in self.cpu_ops or (domain, op) == (ONNX_DOMAIN, "Constant"):
            return True
        return is_function_op(domain, op) and (domain, op) in self.ops

    def kernel_types(self, domain: str, op: str, since: int | None) -> set[str | None]:
        """The types that the op's kernels take for its first input."""
        schema = self._schemas.get((domain, op), {}).get(since or 0)
        if schema is None or not schema.inputs:
            return set()
        kernels = self.cpu_ops.get((domain, op), ())
        fitting = (one for one in kernels if one.version_range[0] <= since <= one.version_range[1])
        name = schema.inputs[0].typeStr
        return {canonical_type(text) for one in fitting for text in one.type_constraints.get(name, ())}

    @cached_property
    def newest_opsets(self) -> dict[str, int]:
        newest: dict[str, int] = {}
        for (domain, _), versions in self._schemas.items():
            newest[domain] = max(newest.get(domain, 0), *versions)
        return newest

    @cached_property
    def ops(self) -> set[tuple[str, str]]:
        return set(self._schemas)

    def since_version(self, domain: str, op: str, opset: int | None) -> int:
        """A domain that the model does not import is at its newest. What the package cannot tell stays as it is."""
        if (domain, op, opset) not in self._since:
            newest = self.newest_opsets.get(domain, 1)
            wanted = newest if opset is None else opset
            earlier = [since for since in self._schemas.get((domain, op), ()) if since <= wanted <= newest]
            self._since[domain, op, opset] = max(earlier, default=wanted)
        return self._since[domain, op, opset]

    def input_types(self, domain: str, op: str, since: int | None, position: int) -> set[str | None] | None:
        """The types that the schema allows an input; None if that is not known."""
        schema = self._schemas.get((domain, op), {}).get(since or 0)
        if schema is None or not schema.inputs:
            return None
        return set(map(canonical_type, schema.inputs[min(position, len(schema.inputs) - 1)].types))

    def data_folder(self, path: str) -> str:
        """What a copy of this model must give the locations of its weights relative to."""
        # Model stores keep a model and its data as links into other folders, which only the root holds both of.
        return self._scratch if self._needs_file else os.path.splitdrive(os.path.realpath(path))[0] + os.sep

    def save(self, model: Copy, level: str, settings: Mapping[str, str], suffix: str) -> str:
        """Load the model as an application would, and return a file with the graph that would run."""
        path = os.path.join(self._scratch, "optimized" + suffix)
        self.load(model, level, settings, save_as=path)
        return path

    def load(self, model: Copy, level: str, settings: Mapping[str, str], save_as: str = "") -> None:
        _initialize(self._session(model, level, settings, save_as), settings)

    def converted(self, path: str, level: str, settings: Mapping[str, str]) -> bytes:
        """The whole model, with its weights and metadata, in the .ort format."""
        result = os.path.join(self._scratch, "converted.ort")
        options = self._options(level, {**settings, "session.save_model_format": "ORT"}, result)
        with _refusing():
            session = self._bindings.InferenceSession(options, path, True, False)
        _initialize(session, settings)
        with open(result, "rb") as file:
            return file.read()

    def output_types(self, model: Copy) -> dict[str, str]:
        """The element type of each tensor that the model gives out. It needs no kernel."""
        session = self._session(model, "disable", {}, "")
        with _refusing():
            return {one.name: dtype for one in session.outputs_meta if (dtype := canonical_type(one.type))}

    def _options(self, level: str, settings: Mapping[str, str], save_as: str) -> Any:
        options = self._runtime.SessionOptions()
        options.graph_optimization_level = getattr(self._runtime.GraphOptimizationLevel, _LEVELS[level])
        options.optimized_model_filepath = save_as
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Nothing is run, and planning the reuse of memory takes time that is quadratic in the nodes.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.disable_prepacking", "1")
        for key, value in settings.items():
            options.add_session_config_entry(key, value)
        return options

    def _session(self, model: Copy, level: str, settings: Mapping[str, str], save_as: str) -> Any:
        options = self._options(level, settings, save_as)
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", model.folder)
        source: bytes | str = model.encoded
        if self._needs_file:
            source = os.path.join(model.folder, "copy.onnx")
            with open(source, "wb") as file:
                file.write(model.encoded)
        with _refusing():
            return self._bindings.InferenceSession(options, source, self._needs_file, False)
