"""What to change in a config so that nothing is lacking, in a form that ONNX Runtime's own parser takes too."""

from typing import NamedTuple

from opreduce.core.needs import EVERY_OP, Need, Needs
from opreduce.ort.check import ConfigJudge, is_custom
from opreduce.ort.config.parser import GLOBAL_TYPES
from opreduce.ort.config.text import op_lines
from opreduce.ort.onnx_types import BY_NUMBER

_GLOBAL_IN_EVERY_RELEASE = {name for number, name in BY_NUMBER.items() if number <= 16}  # up to BFloat16


class Mending(NamedTuple):
    lines_to_add: list[str]
    global_types_line: str | None = None  # to replace the one that is there: that parser refuses a second


def mending(lacking: list[Need], config: Needs) -> Mending:
    allowed = frozenset().union(*(need.allowed or () for need in config))
    if allowed:
        return _under_global_types(lacking, config, allowed)
    # That parser keeps only an op's last type list, so the new line repeats what the config has.
    opsets = {(need.domain, need.op): need.opset for need in lacking}
    listed = (need for op in opsets for need in config.of(*op) if need.op != EVERY_OP)
    return Mending(op_lines([*lacking, *(need._replace(opset=opsets[need.domain, need.op]) for need in listed)]))


def _under_global_types(lacking: list[Need], config: Needs, allowed: frozenset[str]) -> Mending:
    unlisted = ConfigJudge(Needs(need._replace(allowed=None) for need in config))
    lines = op_lines(lack.need for need in lacking for lack in unlisted.lacks(need._replace(types=())))
    if any(not need.types and not is_custom(need) for need in lacking):
        return Mending(lines, "# No global types: not all of the models' types are known.")
    wanted = allowed.union(*(need.listed_types for need in lacking))
    if newer := wanted - allowed - _GLOBAL_IN_EVERY_RELEASE:
        return Mending(lines, f"# No global types: ONNX Runtime's own script may refuse {min(newer)} there.")
    return Mending(lines, None if wanted == allowed else f"{GLOBAL_TYPES};{','.join(sorted(wanted))}")
