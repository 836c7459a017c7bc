"""The flags of a reduction."""

from enum import Enum
from typing import NamedTuple

OPTIMIZATION_LEVELS = ("disable", "basic", "extended", "all")


class BuildKind(Enum):
    """How much of the runtime a build has."""

    BASIC = "basic"  # --minimal_build: runs .ort models as they are
    EXTENDED = "extended"  # --minimal_build extended: also replays their saved optimizations, and changes layouts
    FULL = "full"  # also loads .onnx models, and optimizes them


class Options(NamedTuple):
    """The flags of `opreduce reduce`."""

    enable_type_reduction: bool = False
    providers: tuple[str, ...] = ()
    is_extended_minimal_build_or_higher: bool = False
    tables_only: bool = False
    allow_unknown_ops: bool = False
    optimization_level: str = "all"
    exact_types: bool = False
    api_used_by: tuple[str, ...] = ()
    target: str | None = None
    skip: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    enable: tuple[str, ...] = ()
    smallest: bool = False

    def with_implied(self) -> "Options":
        """With the flags that `smallest` stands for."""
        return self._replace(enable_type_reduction=True, exact_types=True) if self.smallest else self


DEFAULTS = Options()
