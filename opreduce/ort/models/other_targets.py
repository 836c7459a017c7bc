"""What the runtime chooses on processors and providers that the installed onnxruntime package cannot speak for.

The NHWC twins of GPU and XNNPACK kernels are not here: the reducer derives them from the checkout's tables.
"""

from collections.abc import Iterable, Iterator

from opreduce.core.closure import closure
from opreduce.core.needs import ONNX_DOMAIN, Arg, ArgTypes, Need
from opreduce.ort.targets import Target

CONTRIB, NCHWC, NHWC = "com.microsoft", "com.microsoft.nchwc", "com.ms.internal.nhwc"
HALF = "MLFloat16"
NHWC_CONV = CONTRIB, "NhwcFusedConv", 1

_FLOATS = frozenset({"float", HALF})
_DATA, _RESULT = Arg("Input", 0), Arg("Output", 0)
_POOLS = ("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool")

# Whether a node is blocked depends on the processor's vector width, so one x86 host cannot speak for another.
_STARTS_NCHWC = {"Conv": "Conv", "FusedConv": "Conv", **{pool: pool for pool in _POOLS}}
_FOLLOWS_NCHWC = {"BatchNormalization": "Conv", "Mul": "Conv", "Resize": "Upsample", "Upsample": "Upsample"}
# The 64-bit Arm kernels, at the versions that the runtime gives them whatever the model's opset.
_ARM_NHWC = {
    "Conv": NHWC_CONV,
    "FusedConv": NHWC_CONV,
    "MaxPool": (NHWC, "MaxPool", 12),
    "AveragePool": (NHWC, "AveragePool", 11),
    "GlobalAveragePool": (NHWC, "GlobalAveragePool", 1),
}
CUDA_AFTER_ADD = {"Softmax": "BiasSoftmax", "Dropout": "BiasDropout"}
_CUDA_ONLY = {(CONTRIB, op) for op in (*CUDA_AFTER_ADD.values(), "BitmaskBiasDropout")}


def can_arise_on(target: Target, need: Need) -> bool:
    """False for what only the optimizers of other targets make."""
    if need.origin.is_certain:
        return True
    if need.domain == NCHWC:
        return target.has_nchwc
    if need.domain == NHWC or need[:2] == NHWC_CONV[:2]:
        return target.has_arm_nhwc
    return target.has_cuda or need[:2] not in _CUDA_ONLY


def is_for_some_targets(need: Need) -> bool:
    """Whether it is normal that a build has no kernel for the op."""
    return not can_arise_on(Target(), need._replace(origin=need.origin._replace(is_certain=False)))


def in_nhwc_layout(needs: list[Need], onnx_opset: int | None, types: frozenset[str] | None) -> Iterator[Need]:
    """Any build but a basic minimal one changes the layout of a QLinearConv at load. `types` are all of the model's."""
    why = "QLinearConv runs in NHWC layout"
    for conv in (need for need in needs if need[:2] == (ONNX_DOMAIN, "QLinearConv")):
        yield _because(Need(CONTRIB, "QLinearConv", 1, conv.origin, conv.types), conv, why)
        # The new Transpose may be pushed on past other nodes, and then meets their types.
        yield _because(Need(ONNX_DOMAIN, "Transpose", onnx_opset, conv.origin, _same_type(types)), conv, why)
        for pool in (need for need in needs if need.op == "MaxPool"):
            if _may_be(pool, "int8_t") or _may_be(pool, "uint8_t"):
                yield _because(
                    Need(CONTRIB, "NhwcMaxPool", 1, pool.origin, _same_type(pool.types_of(_DATA))), pool, why
                )


def fused_by_cuda(need: Need) -> Need:
    """For one of CUDA_AFTER_ADD that reads the result of an Add."""
    fused = Need(CONTRIB, CUDA_AFTER_ADD[need.op], 1, need.origin, _same_type(need.types_of(_DATA)))
    return _because(fused, need, "CUDA fuses it with Add")


def with_other_processors(
    needs: Iterable[Need], level: str, onnx_opset: int | None, has_half: bool, has_float_nhwc: bool = False
) -> list[Need]:
    """The needs of one model, and what each implies elsewhere. `onnx_opset` is for the ONNX ops that are added.

    `has_half` is about the model. `has_float_nhwc` is whether the release's NHWC_CONV takes float.
    """
    needs = list(needs)
    blocked = level == "all" and any(need.op in _STARTS_NCHWC and _may_be(need, "float") for need in needs)

    def implied(need: Need) -> Iterator[Need]:
        if has_half and need.domain != NCHWC:
            yield from _either_precision(need, onnx_opset)
        if level == "all" and need.domain in (ONNX_DOMAIN, CONTRIB):
            if blocked and _may_be(need, "float"):
                yield from _nchwc(need, onnx_opset)
            if has_half and need.op in _ARM_NHWC and _may_be(need, HALF):
                yield from _arm_nhwc(need, HALF, onnx_opset)
            if has_float_nhwc and _ARM_NHWC.get(need.op) == NHWC_CONV and _may_be(need, "float"):
                yield from _arm_nhwc(need, "float", onnx_opset)

    # Each need stands once in the closure, under the first origin that it is met with.
    first: dict[tuple[object, ...], Need] = {}

    def known(need: Need) -> Need:
        return first.setdefault((need.domain, need.op, need.opset, need.types), need)

    return list(closure(map(known, needs), lambda need: map(known, implied(need))))


def _either_precision(need: Need, onnx_opset: int | None) -> Iterator[Need]:
    """A node runs as float16 where the processor has that kernel, and elsewhere as float, between casts."""
    why = "processors differ in their float16 kernels"
    widened = tuple((arg, types | _FLOATS if types & _FLOATS else types) for arg, types in need.types)
    if widened != need.types:
        yield _because(need._replace(types=widened), need, why)
    if widened != need.types or not need.types:
        yield _because(Need(ONNX_DOMAIN, "Cast", onnx_opset, need.origin, _same_type(_FLOATS)), need, why)


def _nchwc(need: Need, onnx_opset: int | None) -> Iterator[Need]:
    why, floats = "x86 may run it in NCHWc layout", _same_type(frozenset({"float"}))
    if twin := _STARTS_NCHWC.get(need.op) or _FOLLOWS_NCHWC.get(need.op):
        for op in (twin, "ReorderInput", "ReorderOutput"):
            yield _because(Need(NCHWC, op, 1, need.origin, floats), need, why)
    if need.op in ("Add", "Sum", "Mul"):  # broadcasting over blocks takes a reshape
        types = tuple(sorted((*floats, (Arg("Input", 1), frozenset({"int64_t"})))))
        yield _because(Need(ONNX_DOMAIN, "Reshape", onnx_opset, need.origin, types), need, why)


def _arm_nhwc(need: Need, dtype: str, onnx_opset: int | None) -> Iterator[Need]:
    for added in (_ARM_NHWC[need.op], (ONNX_DOMAIN, "Transpose", onnx_opset)):
        yield _because(Need(*added, need.origin, _same_type(frozenset({dtype}))), need, "Arm runs it in NHWC layout")


def _may_be(need: Need, dtype: str) -> bool:
    return dtype in (need.types_of(_DATA) or {dtype})


def _same_type(types: frozenset[str] | None) -> ArgTypes:
    return () if types is None else ((_DATA, types), (_RESULT, types))


def _because(added: Need, cause: Need, why: str) -> Need:
    return added._replace(origin=cause.origin.possibly(why))
