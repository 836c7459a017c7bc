"""The runtime's own build flags that take away nothing which the inputs need."""

from opreduce.core.needs import EVERY_OP, Need
from opreduce.ort import upstream
from opreduce.ort.onnx_types import ALL_TYPES
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.possible_types import types_of_models
from opreduce.ort.tables.switches import flag_of, switches_against, switches_of, types_disabled_by


def allowed_flags(selection: Selection) -> str:
    needs, registry = list(selection.needs), selection.registry
    if any(need.op == EVERY_OP for need in needs):
        return ""
    options = upstream.SWITCH_OPTION.findall(registry.checkout.text(upstream.MAIN_CMAKE))
    present = {switch for found in registry.by_op.values() for one in found for switch in switches_of(one)}
    used = {switch for need in needs for switch in switches_against(selection, need, options)}
    options = [switch for switch in options if switch not in used]
    flags = [flag_of(switch) for switch in options if switch.endswith("_OPS") and switch in present]
    types = types_of_models(selection) if needs and all(need.limits_types for need in needs) else None
    if types is not None and not isinstance(types, Need):
        unused = [name for name in options if types_disabled_by(name, ALL_TYPES) and not types_disabled_by(name, types)]
        flags += ["--disable_types", *(flag_of(switch).split()[1] for switch in unused)] if unused else []
    return " ".join(flags)
