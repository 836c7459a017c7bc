"""A model's inputs and outputs, and their declared types, in a form that needs neither numpy nor the runtime."""

import math
from enum import Enum, auto
from typing import NamedTuple

FLOAT, INT64, STRING, BOOL, FLOAT16, DOUBLE, BFLOAT16 = 1, 7, 8, 9, 10, 11, 16  # of ONNX's TensorProto.DataType

NUMPY_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
_ELEMENTS_BY_BITS = {
    2: (25, 26),
    4: (21, 22, 23),
    8: (2, 3, 9, 17, 18, 19, 20, 24),
    16: (4, 5, 10, 16),
    32: (1, 6, 12),
    64: (7, 11, 13),
}
BITS = {element: bits for bits, elements in _ELEMENTS_BY_BITS.items() for element in elements}
# The C API numbers float8e8m0, uint2 and int2 in another order than ONNX does.
TO_API = {24: 26, 25: 24, 26: 25}
FROM_API = {theirs: ours for ours, theirs in TO_API.items()}


class Kind(Enum):
    TENSOR = auto()
    SEQUENCE = auto()
    MAP = auto()
    OPTIONAL = auto()
    UNKNOWN = auto()  # not declared, or sparse, or opaque


Dimension = int | str  # a size, or the name of a dynamic one, which may be empty


class ValueType(NamedTuple):
    kind: Kind
    element: int = 0  # of a tensor, or of a map's keys
    shape: tuple[Dimension, ...] | None = None  # None: not even the rank is declared
    inner: tuple["ValueType", ...] = ()  # the one type that a sequence, a map or an optional value holds

    @property
    def held(self) -> "ValueType":
        return self.inner[0] if self.inner else UNKNOWN_TYPE


UNKNOWN_TYPE = ValueType(Kind.UNKNOWN)


class Tensor(NamedTuple):
    element: int
    shape: tuple[int, ...]
    data: bytes = b""
    strings: tuple[bytes, ...] = ()


class Map(NamedTuple):
    keys: Tensor
    values: Tensor


Value = Tensor | Map | list["Value"] | None  # None: an optional value that is absent


class RunError(Exception):
    """The runtime reported an error, or gave a value that cannot be read."""


class NotARuntime(Exception):
    """The library loads, but is not ONNX Runtime."""


def byte_count(element: int, shape: tuple[int, ...]) -> int:
    if element not in BITS:
        raise RunError(f"opreduce cannot read tensors of element type {element}")
    return (math.prod(shape) * BITS[element] + 7) // 8
