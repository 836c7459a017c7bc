"""Tensors as numpy arrays, and back."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opreduce.ort.verify.values import BFLOAT16, BITS, NUMPY_TYPES, STRING, Tensor

Array = NDArray[Any]


def to_array(tensor: Tensor) -> Array:
    """bfloat16 becomes float32. Another type that numpy lacks becomes its bits, a byte to each element."""
    values: Array
    if tensor.element == STRING:
        values = np.array([text.decode(errors="replace") for text in tensor.strings], object)
    elif tensor.element in NUMPY_TYPES:
        values = np.frombuffer(tensor.data, NUMPY_TYPES[tensor.element])
    elif tensor.element == BFLOAT16:
        values = (np.frombuffer(tensor.data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        bits = np.unpackbits(np.frombuffer(tensor.data, np.uint8), bitorder="little")
        elements = np.packbits(bits.reshape(-1, BITS[tensor.element]), axis=1, bitorder="little")
        values = elements[: math.prod(tensor.shape)]
    return values.reshape(tensor.shape)


def to_tensor(array: Array, element: int) -> Tensor:
    """The reverse of `to_array`. The values are cast to the element type."""
    if element == STRING:
        strings = (text if isinstance(text, bytes) else str(text).encode(errors="replace") for text in array.flat)
        return Tensor(element, array.shape, strings=tuple(map(bytes, strings)))
    stored: Array
    if element in NUMPY_TYPES:
        stored = array.astype(NUMPY_TYPES[element], copy=False)
    elif element == BFLOAT16:
        stored = (array.astype(np.float32).reshape(-1).view(np.uint32) >> 16).astype(np.uint16)
    else:
        bits = np.unpackbits(array.astype(np.uint8).reshape(-1, 1), axis=1, count=BITS[element], bitorder="little")
        stored = np.packbits(bits, bitorder="little")
    return Tensor(element, array.shape, stored.tobytes())
