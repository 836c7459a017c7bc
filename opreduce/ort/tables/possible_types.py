"""Every element type that a tensor may have in the reduced build."""

from opreduce.core.needs import ONNX_DOMAIN, Need, OriginKind
from opreduce.ort.models.facts import Container
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.schemas import Parameter, schema_at
from opreduce.ort.tables.decide import Selection

# Kernels make tensors of these for their own use, and type-control sites require them.
ALWAYS_POSSIBLE = frozenset({"float", "int32_t", "int64_t", "bool"})


def types_of_models(selection: Selection) -> frozenset[str] | Need:
    """The element types of all the listed ops and of the models' other values, or a need that leaves them open."""
    values = selection.inputs.values
    types = ALWAYS_POSSIBLE.union(*(value.type.elements for value in values))
    for need in selection.needs:
        # What an optimizer makes has the types of what it replaces.
        found = _types_of(need, selection) if need.origin.is_certain else need.listed_types
        if found is None:
            return need
        types |= found
    for value in values:
        if stray := value.type.containers and value.type.containers - containers_of_kernels(selection):
            return Need(ONNX_DOMAIN, min(container.value for container in stray), None, value.origin)
    may_turn_to_uint8 = "int8_t" in types and any(not need.origin.is_certain for need in selection.needs)  # on x86
    return types | {"uint8_t"} if may_turn_to_uint8 else types


def containers_of_kernels(selection: Selection) -> frozenset[Container]:
    """Those that a needed kernel takes or makes. Memcpy takes anything, but only what another kernel does."""
    needs = (need for need in selection.every_need if not need.op.startswith("Memcpy"))
    kernels = [one for need in needs for one in selection.serving(need)]
    for provider in selection.registry.providers:
        selection.definitions.load(provider, [one.kernel for one in kernels if one.provider == provider])
    builders = " ".join(found.builder for one in kernels for found in selection.definitions.of(one.kernel))
    return frozenset(container for container in Container if container.value in builders)


def _types_of(need: Need, selection: Selection) -> frozenset[str] | None:
    # A model's node lists every argument, where a config may leave some out.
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
