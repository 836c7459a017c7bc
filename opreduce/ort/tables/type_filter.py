"""Whether a kernel serves a need's types, by the kernel's constraints and the op's schema."""

from functools import cache
from typing import NamedTuple

from opreduce.core.needs import ONNX_DOMAIN, Need
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.schemas import schema_at
from opreduce.ort.tables.kernel import Kernel
from opreduce.ort.tables.kernel_definitions import Constraints

# The runtime promises these in every build, and says so only in its reduction script.
_SHAPE_ARITHMETIC = ("Add", "Concat", "Div", "Equal", "Greater", "Less", "Mul", "Neg", "Sub")
_REQUIRED = dict.fromkeys(_SHAPE_ARITHMETIC, frozenset({"int32_t", "int64_t"}))
_REQUIRED["DequantizeLinear"] = frozenset({"int8_t", "uint8_t", "int32_t"})


class Fit(NamedTuple):
    serves: bool
    note: str = ""  # why not, or why it is not certain
    unsure: bool = False


def required_types(domain: str, op: str) -> frozenset[str]:
    return _REQUIRED.get(op, frozenset()) if domain == ONNX_DOMAIN else frozenset()


def needs_definition(kernel: Kernel, need: Need) -> bool:
    """A global list can rule a kernel out only by a type in its name."""
    if need.allowed is None:
        return bool(need.types)
    return not token_types(kernel.tokens) - {None} <= need.allowed


def fit(kernel: Kernel, constraints: Constraints | None, need: Need, also: frozenset[str] = frozenset()) -> Fit:
    """`also` holds types that count as wanted everywhere."""
    if constraints is None:
        return Fit(True, "its definition was not found", unsure=True)
    doubt = ""
    for name, accepted in constraints.items():
        wanted = _wanted(kernel, name, accepted, need)
        if isinstance(wanted, str):
            doubt = wanted
        elif wanted is not None and accepted is None:
            doubt = f"the types of its constraint {name} are not spelt out"
        elif wanted is not None and accepted is not None and accepted.isdisjoint(wanted | also):
            return Fit(False, f"its {name} takes {_listed(accepted)}, not {_listed(wanted)}")
    return Fit(True, doubt, unsure=bool(doubt))


def _wanted(kernel: Kernel, name: str, accepted: frozenset[str] | None, need: Need) -> frozenset[str] | str | None:
    """The types that the need gives a constraint; None if it gives none, or a sentence if that is not known."""
    if need.allowed is not None:
        # Equal<float> also has a bool output, which no user thinks of listing.
        return need.allowed if accepted is None or accepted & token_types(kernel.tokens) else None
    schema = schema_at(need.domain, need.op, kernel.first_opset)
    if schema is None:
        return "the op's schema is not known"
    parameters = schema.bound_by(name)
    if not parameters:
        return f"the op's schema has no constraint {name}"
    listed = [types for arg, types in need.types if any(parameter.binds(arg) for parameter in parameters)]
    return frozenset().union(*listed) if listed else None


@cache
def token_types(tokens: tuple[str, ...]) -> set[str | None]:
    """The types in a kernel's class name."""
    return {canonical_type(part) for token in tokens for part in (token, *token.split("_"))}


def _listed(types: frozenset[str]) -> str:
    return " or ".join(sorted(types))
