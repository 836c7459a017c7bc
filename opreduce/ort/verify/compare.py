"""Whether two outputs are the same, within a tolerance."""

from typing import NamedTuple

import numpy as np

from opreduce.ort.onnx_types import BY_NUMBER
from opreduce.ort.verify.arrays import Array, to_array, to_tensor
from opreduce.ort.verify.options import HALF_TOLERANCE, RELATIVE_TOLERANCE, TOLERANCE
from opreduce.ort.verify.values import BFLOAT16, DOUBLE, FLOAT, FLOAT16, Map, Tensor, Value

_NOISE_FACTOR = 10


class Tolerance(NamedTuple):
    """None stands for the element type's default."""

    absolute: float | None
    relative: float | None

    def of(self, element: int) -> tuple[float, float]:
        is_half = element in (FLOAT16, BFLOAT16)
        absolute, relative = (HALF_TOLERANCE, HALF_TOLERANCE) if is_half else (TOLERANCE, RELATIVE_TOLERANCE)
        if self.absolute is not None:
            absolute = self.absolute
        if self.relative is not None:
            relative = self.relative
        return absolute, relative


def difference(got: Value, expected: Value, tolerance: Tolerance) -> str:
    """How a value differs from the reference's; empty if it does not."""
    if _form(got) != _form(expected):
        return f"it is {_form(got)}, and the reference's is {_form(expected)}"
    if isinstance(got, Tensor) and isinstance(expected, Tensor):
        return "" if got == expected else _tensor_difference(got, expected, tolerance)
    if isinstance(got, list | Map) and isinstance(expected, list | Map):
        for index, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
            if found := difference(ours, theirs, tolerance):
                return f"in its {Map._fields[index] if isinstance(got, Map) else f'item {index}'}, {found}"
    return ""


def nudged(value: Value) -> Value:
    """The value with the last bit of each float changed, as other rounding would. Whole numbers may be counts."""
    if not isinstance(value, Tensor) or value.element not in (FLOAT, DOUBLE):
        return value
    array = to_array(value)
    return to_tensor(
        np.where(array == np.round(array), array, np.nextafter(array, np.zeros_like(array))), value.element
    )


def is_noise(got: Value, expected: Value, again: Value, tolerance: Tolerance) -> bool:
    """Whether the reference's second answer is about as far from its first as the library's is."""
    if not difference(again, expected, tolerance):
        return False
    if _form(again) != _form(expected):
        return True
    if _form(got) != _form(expected):
        return False
    if isinstance(got, Tensor) and isinstance(expected, Tensor) and isinstance(again, Tensor):
        first = to_array(expected)
        if first.dtype.kind == "f":
            return _distance(to_array(got), first) <= _NOISE_FACTOR * _distance(to_array(again), first)
    return True


def _distance(values: Array, expected: Array) -> float:
    finite = np.isfinite(expected)
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(values[finite].astype(np.float64) - expected[finite]))


def _form(value: Value) -> str:
    if isinstance(value, Tensor):
        return f"{BY_NUMBER.get(value.element, value.element)}{list(value.shape)}"
    if isinstance(value, Map):
        return "a map"
    return "absent" if value is None else f"a sequence of {len(value)}"


def _tensor_difference(got: Tensor, expected: Tensor, tolerance: Tolerance) -> str:
    ours, theirs = to_array(got).reshape(-1), to_array(expected).reshape(-1)
    places = np.flatnonzero(ours != theirs)
    limit = ""
    if ours.dtype.kind == "f":
        absolute, relative = tolerance.of(got.element)
        places = _beyond(ours, theirs, places, absolute, relative)
        limit = f" by more than --atol {absolute:g} and --rtol {relative:g}"
    if not places.size:
        return ""
    place = places[0]
    index = [int(at) for at in np.unravel_index(place, got.shape)]
    example = f"at {index} it is {ours[place]!s:.60}, and the reference's is {theirs[place]!s:.60}"
    return f"{places.size:,} of {ours.size:,} values differ{limit}; {example}"


def _beyond(ours: Array, theirs: Array, places: Array, absolute: float, relative: float) -> Array:
    """Those of the places that are outside the tolerance, with the worst one first. NaN equals NaN."""
    with np.errstate(all="ignore"):
        got, expected = ours[places].astype(np.float64), theirs[places].astype(np.float64)
        wrong = ~np.isclose(got, expected, relative, absolute, equal_nan=True)
        errors = np.abs(got[wrong] - expected[wrong])
    return np.roll(places[wrong], -int(np.argmax(errors))) if errors.size else places[wrong]
