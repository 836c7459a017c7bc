"""The runtime's DISABLE_ switches, and the kernels and types that each takes away."""

from collections.abc import Iterable

from opreduce.core.needs import Need
from opreduce.ort import upstream
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.registry import RegisteredKernel


def switches_against(selection: Selection, need: Need, switches: Iterable[str]) -> set[str]:
    """Those of the switches that may take away a kernel or a type of the need.

    None of them is advised, and the configure step refuses no other, so it accepts all advice.
    """
    on_kernels = {switch for one in selection.serving(need) for switch in switches_of(one)}
    return {switch for switch in switches if switch in on_kernels or types_disabled_by(switch, need.listed_types)}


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
