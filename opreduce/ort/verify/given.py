"""The inputs that a user gives in an .npz file."""

import os
from typing import NamedTuple

import numpy as np

from opreduce.core.errors import InputError, excerpt
from opreduce.formats.archives import check_unpacked_size, is_archive, open_zip
from opreduce.ort.onnx_types import BY_NUMBER
from opreduce.ort.verify.arrays import Array, to_array, to_tensor
from opreduce.ort.verify.signature import Signature
from opreduce.ort.verify.values import BFLOAT16, BITS, NUMPY_TYPES, STRING, Kind, Value, ValueType

_FIX = "Save it with numpy.savez(file, name=array, ...), with arrays of numbers or strings."


class Given(NamedTuple):
    """What the file says about one model."""

    inputs: dict[str, Value]
    sizes: dict[str, int]  # of the named dimensions of those inputs


def read_arrays(path: str) -> dict[str, Array]:
    if not is_archive(path):
        raise InputError(path, f"is not an .npz file. {_FIX}" if os.path.exists(path) else "does not exist.")
    arrays = {}
    with open_zip(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            try:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(archive.open(name), allow_pickle=False)
            except ValueError as error:
                raise InputError(path, f"is not an .npz file of plain arrays ({error}). {_FIX}") from None
    return arrays


def given_inputs(arrays: dict[str, Array], path: str, model: str, signature: Signature) -> Given:
    given = Given({}, {})
    for name, declared in signature.inputs.items():
        if name not in arrays:
            continue
        array, wanted = arrays[name], declared.held if declared.kind is Kind.OPTIONAL else declared
        if mismatch := _mismatch(array, wanted):
            raise InputError(path, f"{excerpt(name)} is {array.dtype}{list(array.shape)}, but {model} {mismatch}.")
        given.inputs[name] = to_tensor(array, wanted.element)
        named = zip(wanted.shape or (), array.shape, strict=False)
        given.sizes.update((dimension, size) for dimension, size in named if isinstance(dimension, str) and dimension)
    return given


def _mismatch(array: Array, wanted: ValueType) -> str:
    if wanted.kind is not Kind.TENSOR or wanted.element not in (*BITS, STRING):
        return "takes no plain tensor there. Leave it out, and it is made up"
    if not _converts(array, wanted.element):
        return f"takes {BY_NUMBER[wanted.element]}. Save it with that type"
    if wanted.shape is None:
        return ""
    pairs = zip(wanted.shape, array.shape, strict=False)
    if len(wanted.shape) != array.ndim or any(isinstance(fixed, int) and fixed != size for fixed, size in pairs):
        return f"takes [{', '.join(str(dimension) or '?' for dimension in wanted.shape)}]. Save it with that shape"
    return ""


def _converts(array: Array, element: int) -> bool:
    """Floats may be rounded, as numpy makes float64 unasked. Any other value must stay as it is."""
    if element == STRING:
        return array.dtype.kind in "US"
    if array.dtype.kind not in "biuf":
        return False
    if element == BFLOAT16 or NUMPY_TYPES.get(element, "").startswith("float"):
        return True
    with np.errstate(invalid="ignore"):
        return np.array_equal(to_array(to_tensor(array, element)), array)
