"""The flags of `verify`."""

from collections.abc import Mapping
from typing import NamedTuple

TOLERANCE, RELATIVE_TOLERANCE = 1e-4, 1e-3
HALF_TOLERANCE = 1e-2  # both, for float16 and bfloat16


class VerifyOptions(NamedTuple):
    dims: Mapping[str, int] = {}
    seed: int = 0
    atol: float | None = None
    rtol: float | None = None
    timeout: float = 300.0  # seconds for one library to load and run one model


DEFAULTS = VerifyOptions()
