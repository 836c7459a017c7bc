"""The runtime's DISABLE_ switches, and the kernels and types that each takes away."""

from opreduce.ort import upstream
from opreduce.ort.tables.registry import RegisteredKernel


def switches_of(registration: RegisteredKernel) -> set[str]:
    switches = {name for branch in registration.entry.branches for name in upstream.SWITCH.findall(branch.rest)}
    return switches | {upstream.CONTRIB_SWITCH} if upstream.CONTRIB_FOLDER in registration.source.path else switches


def types_disabled_by(switch: str, types: frozenset[str]) -> set[str]:
    match = upstream.TYPE_SWITCH.fullmatch(switch)
    return {name for name in types if match and name.upper().removeprefix("STD::").startswith(match[1])}


def flag_of(switch: str) -> str:
    """The flag of build.py that sets the switch."""
    kind = upstream.TYPE_SWITCH.fullmatch(switch)
    return f"--disable_types {kind[1].lower()}" if kind else f"--{switch.lower()}"
