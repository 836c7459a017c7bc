"""The dtypes that ExecuTorch's kernels must be built for."""

from collections.abc import Iterable

from opreduce.core.needs import Need

_PORTABLE_NAMESPACES = ("aten", "dim_order_ops")
# Kernels such as masked_fill's also switch on the type of their scalar, or on what it is promoted to.
_OF_SCALARS = {"Bool", "Long", "Float", "Double"}


def kernel_dtypes(needs: Iterable[Need]) -> frozenset[str] | None:
    """The dtypes of the tensors, and those that a kernel computes in for them. None is every dtype."""
    dtypes: set[str] = set()
    for need in needs:
        if need.allowed is None:
            return None
        dtypes |= need.allowed
        if need.domain in _PORTABLE_NAMESPACES:
            dtypes |= _computed_in(need.allowed)
            if "Scalar" in need.op:
                dtypes |= _OF_SCALARS
    return frozenset(dtypes)


def _computed_in(tensors: frozenset[str]) -> set[str]:
    """A kernel switches on the promoted type of its tensors and scalars, which need not be any tensor's."""
    promoted = set()
    if tensors & {"Half", "BFloat16"}:
        promoted.add("Float")
    elif not tensors & {"Float", "Double"}:
        promoted |= {"Float", "Double"}  # div computes integers in Float, and pow in Double
    if tensors == {"Bool"}:
        promoted.add("Long")
    if tensors >= {"Byte", "Char"}:
        promoted.add("Short")
    if tensors >= {"ComplexFloat", "Double"}:
        promoted.add("ComplexDouble")
    return promoted
