"""The flags of a reduction."""

from typing import NamedTuple

OPTIMIZATION_LEVELS = ("disable", "basic", "extended", "all")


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


DEFAULTS = Options()
