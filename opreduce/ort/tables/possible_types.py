"""Every element type that a needed op's tensors may have in the reduced build."""

from opreduce.core.needs import Need, OriginKind
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.schemas import Parameter, schema_at
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.type_filter import required_types

# Kernels make tensors of these for their own use, and type-control sites require them.
ALWAYS_POSSIBLE = frozenset({"float", "int32_t", "int64_t", "bool"})


def possible_types(selection: Selection) -> dict[tuple[str, str], frozenset[str] | None]:
    """By domain and op; None where any type is possible."""
    found: dict[tuple[str, str], frozenset[str] | None] = {}
    for need in selection.every_need:
        op, types = (need.domain, need.op), _types_of(need, selection)
        known = found.get(op, ALWAYS_POSSIBLE | (frozenset() if selection.exact_types else required_types(*op)))
        found[op] = None if known is None or types is None else known | types
    return found


def types_of_models(selection: Selection) -> frozenset[str] | Need:
    """The types of all the listed ops, or a need that leaves them open."""
    types = ALWAYS_POSSIBLE
    for need in selection.needs:
        if (found := _types_of(need, selection)) is None:
            return need
        types |= found
    return types


def _types_of(need: Need, selection: Selection) -> frozenset[str] | None:
    # A model's need lists every argument, where a config's may leave some out.
    if need.allowed is not None or (need.types and need.origin.kind is OriginKind.MODEL):
        return need.listed_types
    types = need.listed_types
    for registration in selection.serving(need):
        schema = schema_at(need.domain, need.op, registration.kernel.first_opset)
        if schema is None:
            return None
        selection.definitions.load(registration.provider, [registration.kernel])
        accepted = selection.definitions.constraints(registration.kernel) or {}
        listed = {one.names[0] for one in schema.parameters if _is_listed(one, need)}
        for name in {one.names[0] for one in schema.parameters} - listed:
            fixed = canonical_type(name) if name.startswith("tensor(") else None
            if (more := frozenset({fixed}) if fixed else accepted.get(name)) is None:
                return None
            types |= more
    return types


def _is_listed(parameter: Parameter, need: Need) -> bool:
    """The items of a variadic parameter may differ in type, unless a plain one shares their constraint."""
    return not parameter.variadic and any(arg == parameter.arg for arg, _ in need.types)
