"""Stops a build whose flags take away what the reduction keeps."""

from collections.abc import Mapping

from opreduce.cmake.description import Build
from opreduce.core.errors import InputError
from opreduce.core.needs import Need
from opreduce.cpp.program import Program
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.registry import RegisteredKernel
from opreduce.ort.tables.switches import flag_of, switches_against, switches_of, types_disabled_by
from opreduce.ort.upstream import CONTRIB_SWITCH


def refuse_contradictions(selection: Selection, build: Build, settings: Mapping[str, str | bool | None]) -> None:
    defined = {name for target in build.core for name in build.definitions_of(target)}
    checkout = selection.registry.checkout
    paths = [file.source.path for file in selection.registry.files]
    tables = Program(paths, [], {**settings, **dict.fromkeys(defined, True)}, checkout.text, lambda path: False)

    def disabling(one: RegisteredKernel) -> set[str]:
        hidden = tables.files[one.source.path].is_hidden(one.entry.start)
        return {name for name in switches_of(one) if hidden or name == CONTRIB_SWITCH}

    for need in selection.certain:
        against = switches_against(selection, need, defined)
        switches = [disabling(one) & against for one in selection.serving(need)]
        if switches and all(switches):
            _refuse(need, need.op, min(switches[0]))
        # A global list says what may be there, not what is.
        for switch in sorted(against) if need.types else ():
            if disabled := sorted(types_disabled_by(switch, need.listed_types)):
                _refuse(need, f"the type {disabled[0]}", switch)


def _refuse(need: Need, what: str, switch: str) -> None:
    raise InputError(need.origin, f"needs {what}, but this build sets onnxruntime_{switch}. Remove {flag_of(switch)}.")
