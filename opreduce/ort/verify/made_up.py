"""Seeded inputs for a model. Sizes and values follow the names that exporters give to dimensions and inputs."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from opreduce.core.errors import InputError, excerpt
from opreduce.ort.verify.arrays import Array, to_tensor
from opreduce.ort.verify.values import (
    BFLOAT16,
    BITS,
    BOOL,
    NUMPY_TYPES,
    STRING,
    Dimension,
    Kind,
    Map,
    Tensor,
    Value,
    ValueType,
)

ELEMENT_LIMIT = 1 << 28  # in all of a model's made-up inputs

_WORDS = ("a", "the", "Model", "runs", "naïve", "two words", "1", "2.5")
_SEQUENCE_LENGTH = 2
_IMAGE_SIDE = 224
_AUDIO_FRAMES = 3000  # Whisper takes exactly 30 seconds
_SMALL = 4  # a tensor with no more elements than this holds settings, not data
_LENGTHS = re.compile(r"len(?:gth)?s?$")


class Guess(NamedTuple):
    length: int  # of a dynamic dimension with no better default
    audio_bands: int
    integers: tuple[int, int]  # the least and the greatest


# A model that rejects one is given the next.
GUESSES = (Guess(16, 80, (1, 9)), Guess(512, 128, (0, 1)), Guess(1, 80, (1, 1)), Guess(1, 80, (0, 0)))


class InputMaker:
    def __init__(self, model: str, sizes: Mapping[str, int], guess: Guess, seed: int) -> None:
        self._model = model
        self._sizes = dict(sizes)  # of the named dimensions: each has one size in all inputs
        self._guess = guess
        self._random = np.random.default_rng(seed)
        self._elements = 0
        self._length = guess.length  # of the last sequence, for an input that states it

    def make(self, name: str, declared: ValueType) -> Value:
        if declared.kind is Kind.TENSOR:
            return self._tensor(name, declared.element, self._shape(name, declared))
        if declared.kind is Kind.OPTIONAL:
            return self.make(name, declared.held)
        if declared.kind is Kind.SEQUENCE:
            return [self.make(name, declared.held) for _ in range(_SEQUENCE_LENGTH)]
        if declared.kind is Kind.MAP:
            keys = np.array(sorted(_WORDS)) if declared.element == STRING else np.arange(len(_WORDS))
            return Map(to_tensor(keys, declared.element), self._tensor(name, declared.held.element, keys.shape))
        raise InputError(self._model, f"has an input that verify cannot make up: {excerpt(name)} is sparse or opaque.")

    def _shape(self, name: str, declared: ValueType) -> tuple[int, ...]:
        dimensions = ("",) if declared.shape is None else declared.shape
        shape = tuple(self._size(name.lower(), dimensions, axis) for axis in range(len(dimensions)))
        if len(shape) > 1:
            self._length = shape[1]
        return shape

    def _size(self, name: str, dimensions: tuple[Dimension, ...], axis: int) -> int:
        dimension = dimensions[axis]
        if isinstance(dimension, int):
            return dimension
        default = self._default_size(name, dimension.lower(), axis, len(dimensions))
        return self._sizes.setdefault(dimension, default) if dimension else default

    def _default_size(self, name: str, dimension: str, axis: int, rank: int) -> int:
        if "batch" in dimension or (axis == 0 and rank > 1):
            return 1
        if "past" in dimension and "+" not in dimension:
            return 0  # a decoder's first step
        if name == "input_features" and rank == 3:
            return self._guess.audio_bands if axis == 1 else _AUDIO_FRAMES
        if "channel" in dimension:
            return 3
        if dimension in ("height", "width"):
            return _IMAGE_SIDE
        return self._guess.length

    def _tensor(self, name: str, element: int, shape: tuple[int, ...]) -> Tensor:
        self._elements += math.prod(size or 1 for size in shape)
        if self._elements > ELEMENT_LIMIT:
            cause = f"would take more than the limit of {ELEMENT_LIMIT:,} made-up values"
            raise InputError(
                self._model, f"{cause}, with {excerpt(name)} at {list(shape)}. Set smaller sizes by --dim."
            )
        if element not in (*BITS, STRING):
            raise InputError(self._model, f"has an input that verify cannot make up: {excerpt(name)} (type {element}).")
        return to_tensor(np.asarray(self._values(name.lower(), element, shape)), element)

    def _values(self, name: str, element: int, shape: tuple[int, ...]) -> Array:
        if element == STRING:
            return self._random.choice(_WORDS, shape)
        if "mask" in name:
            return np.ones(shape)
        if element == BOOL:
            # A lone flag is off: `use_cache_branch` must be, on a decoder's first step.
            return self._random.integers(0, 2, shape) if math.prod(shape) > 1 else np.zeros(shape)
        if element == BFLOAT16 or NUMPY_TYPES.get(element, "").startswith("float"):
            return self._floats(name, shape)
        if element not in NUMPY_TYPES:
            return self._random.integers(0x20, 0x48, shape)  # bits that are a finite number in each narrow type
        if BITS[element] == 8:
            limits = np.iinfo(NUMPY_TYPES[element])
            return self._random.integers(limits.min, limits.max, shape, endpoint=True)
        return self._integers(name, shape)

    def _floats(self, name: str, shape: tuple[int, ...]) -> Array:
        if name == "scales" and shape == (3,):
            return np.array([0, 1, 0])  # a VITS voice, such as Piper, at its usual speed and without noise
        if name == "style":
            return self._random.uniform(-0.1, 0.1, shape)  # a StyleTTS voice, such as Kokoro
        if len(shape) <= 1 and math.prod(shape) <= _SMALL:
            return self._random.uniform(0.75, 1.25, shape)  # a speed, a scale or a temperature
        return self._random.uniform(-1, 1, shape)

    def _integers(self, name: str, shape: tuple[int, ...]) -> Array:
        if _LENGTHS.search(name):
            return np.full(shape, self._length)
        if "position" in name and shape:
            return np.broadcast_to(np.arange(shape[-1]), shape)
        if "type_id" in name or "segment" in name or name in ("sid", "speaker_id"):
            return np.zeros(shape)
        if name in ("sr", "sample_rate", "sampling_rate"):
            return np.full(shape, 16000)
        return self._random.integers(*self._guess.integers, shape, endpoint=True)
