"""Runs a model in a shared library, through the C API. The process is short, so only the session is released."""

import ctypes
import math
import os
import sys
from collections.abc import Iterable
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from itertools import pairwise
from typing import Any

from opreduce.ort.verify.entries import PLACES
from opreduce.ort.verify.values import (
    FROM_API,
    STRING,
    TO_API,
    Kind,
    Map,
    NotARuntime,
    RunError,
    Tensor,
    Value,
    ValueType,
    byte_count,
)

if sys.platform == "win32":
    _Library, _function = ctypes.WinDLL, ctypes.WINFUNCTYPE
else:
    _Library, _function = ctypes.CDLL, ctypes.CFUNCTYPE

_OLDEST_API = 1  # every release serves it, with its whole table
_LOG_ERRORS = 3
_NO_OPTIONS = c_void_p()
_TENSOR, _SEQUENCE, _MAP = 1, 2, 3  # of the enum ONNXType


class CApiRuntime:
    def __init__(self, path: str) -> None:
        try:
            library = _Library(path)
        except OSError as error:
            raise RunError(str(error)) from None
        if not hasattr(library, "OrtGetApiBase"):
            raise NotARuntime
        library.OrtGetApiBase.restype = ctypes.POINTER(c_void_p)
        get_api, get_version = library.OrtGetApiBase()[:2]
        self.version: str = _function(c_char_p)(get_version)().decode(errors="replace")
        self._table = _function(ctypes.POINTER(c_void_p), c_uint32)(get_api)(_OLDEST_API)
        self._environment = self._get("CreateEnv", c_int(_LOG_ERRORS), c_char_p(b"opreduce"))
        self._invoke("DisableTelemetryEvents", self._environment)
        self._allocator = self._get("GetAllocatorWithDefaultOptions")
        self._session = c_void_p()

    def load(self, model: str) -> None:
        path = ctypes.c_wchar_p(model) if sys.platform == "win32" else c_char_p(os.fsencode(model))
        self._session = self._get("CreateSession", self._environment, path, _NO_OPTIONS)

    def run(self, inputs: dict[str, Value], outputs: dict[str, ValueType]) -> list[Value]:
        given = _array(c_void_p, [self._write(value) for value in inputs.values()])
        results = (c_void_p * len(outputs))()
        feeds = _names(inputs), given, c_size_t(len(inputs))
        fetches = _names(outputs), c_size_t(len(outputs)), results
        self._call("Run", self._session, _NO_OPTIONS, *feeds, *fetches)
        return [self._read(c_void_p(result), type_) for result, type_ in zip(results, outputs.values(), strict=True)]

    def close(self) -> None:
        self._invoke("ReleaseSession", self._session, result=None)

    def _invoke(self, name: str, *arguments: Any, result: Any = c_void_p) -> Any:
        """Each argument is a ctypes value, whose type is the parameter's."""
        return _function(result, *map(type, arguments))(self._table[PLACES[name]])(*arguments)

    def _call(self, name: str, *arguments: object) -> None:
        if status := self._invoke(name, *arguments):
            raise RunError(self._invoke("GetErrorMessage", c_void_p(status), result=c_char_p).decode(errors="replace"))

    def _get(self, name: str, *arguments: object, result: Any = c_void_p) -> Any:
        """Call an entry whose last parameter takes the result."""
        found = result()
        self._call(name, *arguments, ctypes.pointer(found))
        return found

    def _write(self, value: Value) -> Any:
        if isinstance(value, Tensor):
            return self._write_tensor(value)
        parts = _array(c_void_p, [self._write(part) for part in value or ()])
        kind = _MAP if isinstance(value, Map) else _SEQUENCE
        return self._get("CreateValue", parts, c_size_t(len(parts)), c_int(kind))

    def _write_tensor(self, tensor: Tensor) -> Any:
        shape = _array(c_int64, list(tensor.shape))
        element = c_int(TO_API.get(tensor.element, tensor.element))
        made = self._get("CreateTensorAsOrtValue", self._allocator, shape, c_size_t(len(shape)), element)
        if tensor.strings:
            self._call("FillStringTensor", made, _array(c_char_p, list(tensor.strings)), c_size_t(len(tensor.strings)))
        elif tensor.data:
            ctypes.memmove(self._get("GetTensorMutableData", made), tensor.data, len(tensor.data))
        return made

    def _read(self, value: c_void_p, declared: ValueType) -> Value:
        if declared.kind is Kind.OPTIONAL:
            is_present = value and self._get("HasValue", value, result=c_int).value
            return self._read(value, declared.held) if is_present else None
        kind = _TENSOR if declared.kind is Kind.TENSOR else self._get("GetValueType", value, result=c_int).value
        if kind == _TENSOR:
            return self._read_tensor(value)
        if kind == _MAP:
            return Map(self._read_tensor(self._part(value, 0)), self._read_tensor(self._part(value, 1)))
        if kind != _SEQUENCE:
            raise RunError("opreduce cannot read sparse or opaque outputs")
        count = self._get("GetValueCount", value, result=c_size_t).value
        return [self._read(self._part(value, index), declared.held) for index in range(count)]

    def _part(self, value: c_void_p, index: int) -> Any:
        return self._get("GetValue", value, c_int(index), self._allocator)

    def _read_tensor(self, value: c_void_p) -> Tensor:
        info = self._get("GetTensorTypeAndShape", value)
        number: int = self._get("GetTensorElementType", info, result=c_int).value
        element = FROM_API.get(number, number)
        rank = self._get("GetDimensionsCount", info, result=c_size_t)
        dimensions = (c_int64 * rank.value)()
        self._call("GetDimensions", info, dimensions, rank)
        shape = tuple(dimensions)
        if 0 in shape:
            return Tensor(element, shape)
        if element == STRING:
            return Tensor(element, shape, strings=self._read_strings(value, math.prod(shape)))
        data = ctypes.string_at(self._get("GetTensorMutableData", value), byte_count(element, shape))
        return Tensor(element, shape, data)

    def _read_strings(self, value: c_void_p, count: int) -> tuple[bytes, ...]:
        length = self._get("GetStringTensorDataLength", value, result=c_size_t)
        buffer, starts = ctypes.create_string_buffer(length.value), (c_size_t * count)()
        self._call("GetStringTensorContent", value, buffer, length, starts, c_size_t(count))
        text = buffer.raw
        return tuple(text[start:end] for start, end in pairwise([*starts, length.value]))


def _names(names: Iterable[str]) -> Any:
    return _array(c_char_p, [name.encode(errors="surrogateescape") for name in names])


def _array(item_type: Any, items: list[Any]) -> Any:
    return (item_type * len(items))(*items)
