"""Runs a model in an onnxruntime package, through its Python module."""

import ctypes
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from opreduce.ort.verify.arrays import to_array, to_tensor
from opreduce.ort.verify.values import (
    FLOAT,
    INT64,
    NUMPY_TYPES,
    STRING,
    Kind,
    Map,
    RunError,
    Tensor,
    Value,
    ValueType,
    byte_count,
)

_LOG_ERRORS = 3
_ELEMENTS = {name: element for element, name in NUMPY_TYPES.items()}


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the package's errors share no base class
        raise RunError(str(error) or type(error).__name__) from None


class PythonRuntime:
    """Uses the first onnxruntime package on `sys.path`."""

    def __init__(self) -> None:
        with _reported():
            self._package = importlib.import_module("onnxruntime")
            self._package.disable_telemetry_events()
            self._package.set_default_logger_severity(_LOG_ERRORS)
            self.version: str = self._package.__version__
        self._session: Any = None

    def load(self, model: str) -> None:
        with _reported():
            self._session = self._package.InferenceSession(model, providers=["CPUExecutionProvider"])
            self._session.disable_fallback()

    def run(self, inputs: dict[str, Value], outputs: dict[str, ValueType]) -> list[Value]:
        with _reported():
            if any(type_.kind is Kind.TENSOR and _numpy_lacks(type_.element) for type_ in outputs.values()):
                return self._run_without_numpy(inputs, list(outputs))
            results = self._session.run(list(outputs), {name: self._write(value) for name, value in inputs.items()})
            return [_read(result, type_) for result, type_ in zip(results, outputs.values(), strict=True)]

    def close(self) -> None:
        self._session = None

    def _run_without_numpy(self, inputs: dict[str, Value], outputs: list[str]) -> list[Value]:
        results: list[Value] = []
        feeds = {name: self._ort_value(value) for name, value in inputs.items() if isinstance(value, Tensor)}
        for result in self._session.run_with_ort_values(outputs, feeds):
            element, shape = result.element_type(), tuple(result.shape())
            results.append(Tensor(element, shape, ctypes.string_at(result.data_ptr(), byte_count(element, shape))))
        return results

    def _ort_value(self, tensor: Tensor) -> Any:
        made = self._package.OrtValue.ortvalue_from_shape_and_type(tensor.shape, tensor.element)
        ctypes.memmove(made.data_ptr(), tensor.data, len(tensor.data))
        return made

    def _write(self, value: Value) -> Any:
        if isinstance(value, Tensor):
            return self._ort_value(value) if _numpy_lacks(value.element) else to_array(value)
        if isinstance(value, Map):
            return dict(zip(to_array(value.keys).tolist(), to_array(value.values).tolist(), strict=True))
        return [self._write(part) for part in value or ()]


def _numpy_lacks(element: int) -> bool:
    return element not in (*NUMPY_TYPES, STRING, 0)


def _read(result: Any, declared: ValueType) -> Value:
    if result is None:
        return None
    if declared.kind is Kind.OPTIONAL:
        declared = declared.held
    if isinstance(result, list):
        return [_read(part, declared.held) for part in result]
    if isinstance(result, dict):
        keys = sorted(result)  # as the C API gives them
        values = np.array([result[key] for key in keys])
        key_type = declared.element or (STRING if keys and isinstance(keys[0], str) else INT64)
        return Map(to_tensor(np.array(keys), key_type), to_tensor(values, declared.held.element or FLOAT))
    return to_tensor(result, _ELEMENTS.get(result.dtype.name, STRING))
