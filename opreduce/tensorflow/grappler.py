"""The ops that Grappler, TensorFlow's graph optimizer, can make of a graph's ops when a session starts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opreduce.core.needs import Need, Origin
from opreduce.tensorflow.ops import DOMAIN


class _Rewrite(NamedTuple):
    pattern: str  # each word must be in the graph; "|" separates ops that stand for one another
    makes: str


_ADD = "Add|AddV2"
_DIVIDE = "Div|RealDiv|Xdivy|DivNoNan"
_NORM = "FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3"
_REDUCE = "Sum|Prod|Min|Max|Mean|Any|All"
_UNARY = (
    "Abs|Acos|Acosh|Asin|Asinh|Atan|Atanh|Ceil|Cos|Cosh|Elu|Exp|Expm1|Floor|Inv|Log|Log1p|Neg|Reciprocal|Relu|Relu6|"
    "Rint|Round|Rsqrt|Selu|Sigmoid|Sin|Sinh|Sqrt|Square|Tan|Tanh"
)

# Every graph with these layers runs the fused op.
_FUSIONS = (
    _Rewrite(f"Conv2D BiasAdd|{_NORM}", "_FusedConv2D"),
    _Rewrite("MatMul BiasAdd", "_FusedMatMul"),
)
# These depend on a graph's values and edges, on the device, or on oneDNN.
_OTHER_REWRITES = (
    _Rewrite("", "Const Identity"),
    _Rewrite(f"Conv2D {_ADD}", "_FusedConv2D"),
    _Rewrite(f"MatMul {_ADD}", "_FusedMatMul"),
    _Rewrite(f"Conv3D BiasAdd|{_ADD}", "_FusedConv3D"),
    _Rewrite(f"DepthwiseConv2dNative BiasAdd|{_ADD}", "_FusedDepthwiseConv2dNative"),
    _Rewrite(f"{_NORM} Relu", "_FusedBatchNormEx"),
    _Rewrite("FusedBatchNormGradV3 ReluGrad", "_FusedBatchNormGradEx"),
    _Rewrite(_NORM, "Add Mul Reshape Rsqrt Sub"),
    _Rewrite("AsString StringToHashBucketFast", "_TensorToHashBucketFast"),
    _Rewrite(f"Conv2D|Conv3D|DepthwiseConv2dNative|{_NORM}", "DataFormatDimMap DataFormatVecPermute Transpose"),
    _Rewrite("Mul Sigmoid", "_MklSwish"),
    _Rewrite("Mul Softplus Tanh", "_MklFusedMish"),
    _Rewrite("Mul Maximum", "LeakyRelu"),
    _Rewrite("Mul BatchMatMulV2", "_MklFusedBatchMatMulV2"),
    _Rewrite(f"Mul Mean|{_NORM}", "_MklFusedInstanceNorm _MklLayerNorm"),
    _Rewrite(_UNARY, "_UnaryOpsComposition"),
    _Rewrite(f"{_ADD}|AddN|AccumulateNV2", "Add AddN AddV2 Mul"),
    _Rewrite("AccumulateNV2", "Assign AssignAdd DestroyTemporaryVariable TemporaryVariable"),
    _Rewrite("ParallelConcat", "_ParallelConcatStart _ParallelConcatUpdate"),
    _Rewrite(f"{_ADD}|BiasAdd|Sub|Mul|{_DIVIDE}|FloorDiv|MatMul|LogicalAnd|LogicalOr|Select|SelectV2", "Snapshot"),
    _Rewrite(f"{_ADD}|Sub|Mul|{_DIVIDE}|FloorDiv|LogicalAnd|LogicalOr|Select|SelectV2", "BroadcastTo"),
    _Rewrite("Sub", "AddV2 Neg"),
    _Rewrite(f"Neg {_ADD}", "Sub"),
    _Rewrite("Mul", "Square Tile"),
    _Rewrite(_DIVIDE, "Mul Reciprocal"),
    _Rewrite(f"Sqrt {_DIVIDE}", "MulNoNan Rsqrt"),
    _Rewrite("Pow", "Mul Reciprocal Rsqrt Sqrt Square"),
    _Rewrite(f"Log {_ADD}", "Log1p"),
    _Rewrite("Exp Sub", "Expm1"),
    _Rewrite("Square Sub", "SquaredDifference"),
    _Rewrite("LogicalNot Equal|NotEqual", "Equal NotEqual"),
    _Rewrite("LogicalNot Less|GreaterEqual", "GreaterEqual Less"),
    _Rewrite("LogicalNot Greater|LessEqual", "Greater LessEqual"),
    _Rewrite("Max|Min", "Max Min"),
    _Rewrite("ArgMax|ArgMin", "ArgMax ArgMin"),
    _Rewrite("SegmentMax|SegmentMin", "SegmentMax SegmentMin"),
    _Rewrite("UnsortedSegmentMax|UnsortedSegmentMin", "UnsortedSegmentMax UnsortedSegmentMin"),
    _Rewrite("Conj Transpose|ConjugateTranspose", "ConjugateTranspose Transpose"),
    _Rewrite("Pack", "ExpandDims Reshape Tile"),
    _Rewrite(_REDUCE, "Reshape"),
    _Rewrite("Shape Prod", "Size"),
    _Rewrite("Case|StatelessCase", "PartitionedCall"),
)


def made_by_grappler(ops: Iterable[str]) -> Iterator[Need]:
    """Each op that is not among `ops`, and that the optimizer may make of them."""
    present = set(ops)
    yield from _made(_FUSIONS, present, is_certain=True)
    while made := list(_made(_OTHER_REWRITES, present, is_certain=False)):
        yield from made


def remade_ops() -> set[str]:
    """Every op that some rewrite makes."""
    return {op for rewrite in _OTHER_REWRITES for op in rewrite.makes.split()}


def _made(rewrites: Iterable[_Rewrite], present: set[str], is_certain: bool) -> Iterator[Need]:
    """Adds the new ops to `present`."""
    for rewrite in rewrites:
        found = [min(present.intersection(word.split("|")), default="") for word in rewrite.pattern.split()]
        if all(found):
            origin = Origin(f"Grappler, from {' and '.join(found) or 'any graph'}", is_certain=is_certain)
            new = [op for op in rewrite.makes.split() if op not in present]
            present.update(new)
            yield from (Need(DOMAIN, op, None, origin) for op in new)
