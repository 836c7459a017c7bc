"""The runtime's DISABLE_ switches, and the kernels and types that each takes away."""

import re

from opreduce.ort.tables.registry import Registration

CONTRIB_SWITCH = "DISABLE_CONTRIB_OPS"

_SWITCH = re.compile(r"\bDISABLE_\w+")
_TYPE_SWITCH = re.compile(r"DISABLE_(\w+?)_TYPES?")


def switches_of(registration: Registration) -> set[str]:
    switches = {name for branch in registration.entry.branches for name in _SWITCH.findall(branch.rest)}
    return switches | {CONTRIB_SWITCH} if "/contrib_ops/" in registration.source.path else switches


def types_disabled_by(switch: str, types: frozenset[str]) -> set[str]:
    match = _TYPE_SWITCH.fullmatch(switch)
    return {name for name in types if match and name.upper().removeprefix("STD::").startswith(match[1])}


def flag_of(switch: str) -> str:
    """The flag of build.py that sets the switch."""
    kind = _TYPE_SWITCH.fullmatch(switch)
    return f"--disable_types {kind[1].lower()}" if kind else f"--{switch.lower()}"
