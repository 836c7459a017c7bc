"""Needs that no config lists, because the runtime inserts the op itself."""

import re
from collections.abc import Iterator

from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Arg, Need, Needs, Origin, OriginKind
from opreduce.ort.checkout import CPU
from opreduce.ort.models.other_targets import HALF, NHWC
from opreduce.ort.onnx_types import is_quantized
from opreduce.ort.tables.kernel_definitions import KernelDefinitions
from opreduce.ort.tables.registry import Registry
from opreduce.ort.tables.type_filter import Fit, fit

_LAYOUT_LISTS = (
    "onnxruntime/core/optimizer/layout_transformation/layout_transformation_potentially_added_ops.h",
    "onnxruntime/core/optimizer/transpose_optimizer/layout_transformation_potentially_added_ops.h",
    "onnxruntime/core/framework/kernel_def_hash_helpers.cc",
)
_REGION = re.compile(r"@@region_begin\(\w+_required_kernels\)@@(.*?)@@region_end", re.DOTALL)
_LISTED_OP = re.compile(r'\{\s*(?:(\w+)\s*,\s*"(\w+)"\s*,\s*(\d{1,9})|"(\w+)_(\d{1,9})")')


def copy_needs(registry: Registry) -> Iterator[Need]:
    origin = Origin("the runtime, which inserts copies between devices", kind=OriginKind.RULE)
    return (Need(domain, op, None, origin) for domain, op in registry.by_op if op.startswith("Memcpy"))


def layout_needs(registry: Registry) -> Iterator[Need]:
    """The ops that an extended build may add when it changes a model's layout."""
    checkout = registry.checkout
    spelling = {op.lower(): op for _, op in registry.by_op}  # 1.12 lists "UnSqueeze"
    for path in filter(checkout.has, _LAYOUT_LISTS):
        source = checkout.source(path)
        for region in _REGION.finditer(source.text):
            for match in _LISTED_OP.finditer(source.code, *region.span(1)):
                op = match[2] or match[4]
                origin = Origin(path, source.line_of(match.start()), "layout changes", OriginKind.RULE)
                domain = checkout.domains.get(match[1] or "", ONNX_DOMAIN)
                yield Need(domain, spelling.get(op.lower(), op), int(match[3] or match[5]), origin)


def can_arise(added: str, ops: set[str]) -> bool:
    """Whether a layout change may add this op to graphs of those. Some only stand in for an op that is there."""
    if EVERY_OP in ops:
        return True
    if is_quantized(added):
        return any(map(is_quantized, ops))
    return not added.startswith("Nhwc") or any(added.endswith(op) for op in ops)


def nhwc_needs(registry: Registry, needs: Needs) -> Iterator[Need]:
    """A provider that prefers NHWC runs a twin of the op, or of its quantized form."""
    twins = {op for (domain, op), found in registry.by_op.items() if domain == NHWC and found[-1].provider != CPU}
    quantized = any(need.op == "DequantizeLinear" for need in needs)
    for need in needs:
        origin = need.origin._replace(detail=f"the NHWC twin of {need.op}")
        if need.op in twins:
            opset = need.opset if need.domain == ONNX_DOMAIN else None
            yield need._replace(domain=NHWC, opset=opset, origin=origin)
        if quantized and "QLinear" + need.op in twins:
            yield Need(NHWC, "QLinear" + need.op, None, origin)


def float_needs(registry: Registry, definitions: KernelDefinitions, needs: Needs) -> Iterator[Need]:
    """Where the CPU has no float16 kernel, the runtime casts to float and back."""
    both = frozenset({HALF, "float"})
    for need in needs:
        origin = need.origin._replace(detail=f"float16 {need.op} may run as float")
        if need.allowed is not None:
            if HALF in need.allowed and "float" not in need.allowed and not _runs_half(registry, definitions, need):
                yield need._replace(allowed=need.allowed | both, origin=origin)
        elif any(HALF in types for _, types in need.types) and not _runs_half(registry, definitions, need):
            widened = tuple((arg, types | both if HALF in types else types) for arg, types in need.types)
            yield need._replace(types=widened, origin=origin)
            yield Need(ONNX_DOMAIN, "Cast", None, origin, ((Arg("Input", 0), both), (Arg("Output", 0), both)))


def _runs_half(registry: Registry, definitions: KernelDefinitions, need: Need) -> bool:
    if need.op == EVERY_OP:
        return False
    only_half = need._replace(
        types=tuple((arg, frozenset({HALF}) if HALF in types else types) for arg, types in need.types),
        allowed=need.allowed and frozenset({HALF}),
    )
    has_kernel = any(one.provider == CPU for one in registry.at(need.domain, need.op, need.opset))
    if need.op == "Cast" or not has_kernel:
        return True
    return any(one.serves and not one.unsure for one in _cpu_fits(registry, definitions, only_half))


def runs_on_every_cpu(registry: Registry, definitions: KernelDefinitions, need: Need) -> bool:
    """Whether a kernel under no `#if` fits the need's types, as far as is known."""
    return any(one.serves for one in _cpu_fits(registry, definitions, need))


def _cpu_fits(registry: Registry, definitions: KernelDefinitions, need: Need) -> list[Fit]:
    on_cpu = [one for one in registry.at(need.domain, need.op, need.opset) if one.provider == CPU]
    definitions.load(CPU, [one.kernel for one in on_cpu])
    return [fit(one.kernel, definitions.constraints(one.kernel), need) for one in on_cpu if not one.entry.branches]
