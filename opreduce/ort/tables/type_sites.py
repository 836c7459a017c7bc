"""The types that an override leaves to one kernel: those that it allows, and those that the site requires."""

from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.needs import Arg
from opreduce.cpp.tokens import arguments
from opreduce.ort import upstream
from opreduce.ort.onnx_types import canonical_type

_EVERY_OPSET = 0


class Site(NamedTuple):
    domain: str  # the constant
    op: str
    arg: Arg


class Declaration(NamedTuple):
    site: Site
    opset: int
    is_required: bool  # False: these are the types that it has without an override
    types: list[str]  # as written: types, or the name of a list


class TypesLeft(NamedTuple):
    types: frozenset[str]
    is_exact: bool  # False: the site requires more, by the name of a list


def declarations_in(code: str) -> Iterator[Declaration]:
    for match in upstream.TYPE_DECLARATION.finditer(code):
        values, _ = arguments(code, match.end()) or ([], 0)
        if match["all_opsets"]:
            values.insert(3, str(_EVERY_OPSET))
        if len(values) >= 6 and values[4] in ("Input", "Output") and values[5].isdecimal():
            arg = Arg("Input" if values[4] == "Input" else "Output", int(values[5]))
            opset = int(values[3]) if values[3].isdecimal() else _EVERY_OPSET
            yield Declaration(Site(values[1], values[2], arg), opset, match["kind"] == "REQUIRED", values[6:])


def enabled_constraints(builder: str) -> Iterator[str]:
    """The names of a kernel's constraints that list a site's types."""
    for match in upstream.TYPE_CONSTRAINT.finditer(builder):
        values, _ = arguments(builder, match.end()) or ([], 0)
        if any(map(upstream.ENABLED_TYPES.search, values[1:])):
            yield values[0].strip('"')


def types_left(
    code: str, site: Site, opset: int | None, allowed: frozenset[str], *, has_required: bool
) -> TypesLeft | None:
    """None if all are left. A kernel uses the last declaration that is not newer than its first `opset`."""
    found = [one for one in declarations_in(code) if one.site == site and one.opset <= (opset or one.opset)]
    default = max((one for one in found if not one.is_required), key=lambda one: one.opset, default=None)
    if default is None:
        return None
    required = [one.types for one in found if has_required and one.is_required and one.opset == default.opset]
    if default.types in required:
        return None
    types = [canonical_type(name) for names in required for name in names]
    return TypesLeft(allowed.union(filter(None, types)), None not in types)
