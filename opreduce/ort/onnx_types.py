"""ONNX element types, under the C++ names that configs and kernels use."""

# TensorProto.DataType number, C++ name, and other spellings in lower case; ONNX's own comes first.
_TYPES = (
    (1, "float", "float float32 fp32 f32 float_t"),
    (2, "uint8_t", "uint8 u8"),
    (3, "int8_t", "int8 i8"),
    (4, "uint16_t", "uint16 u16"),
    (5, "int16_t", "int16 i16"),
    (6, "int32_t", "int32 i32"),
    (7, "int64_t", "int64 i64"),
    (8, "std::string", "string str"),
    (9, "bool", "bool boolean"),
    (10, "MLFloat16", "float16 fp16 f16 half"),
    (11, "double", "double float64 fp64 f64 double_t"),
    (12, "uint32_t", "uint32 u32"),
    (13, "uint64_t", "uint64 u64"),
    (16, "BFloat16", "bfloat16 bf16"),
    (17, "Float8E4M3FN", "float8e4m3fn float8_e4m3fn"),
    (18, "Float8E4M3FNUZ", "float8e4m3fnuz float8_e4m3fnuz"),
    (19, "Float8E5M2", "float8e5m2 float8_e5m2"),
    (20, "Float8E5M2FNUZ", "float8e5m2fnuz float8_e5m2fnuz"),
    (21, "UInt4x2", "uint4"),
    (22, "Int4x2", "int4"),
    (23, "Float4E2M1x2", "float4e2m1"),
    (24, "Float8E8M0", "float8e8m0"),
    (25, "UInt2x4", "uint2"),
    (26, "Int2x4", "int2"),
)

_QUANTIZED = ("Quant", "quantize", "Integer", "NBits", "DQ", "Dq", "S8ToU8", "U8S8")

QUANTIZERS = frozenset({"QuantizeLinear", "DequantizeLinear"})
BY_NUMBER = {number: name for number, name, _ in _TYPES}
ALL_TYPES = frozenset(BY_NUMBER.values())
_BY_SPELLING = {spelling: name for _, name, others in _TYPES for spelling in (name.lower(), *others.split())}


def is_quantized(name: str) -> bool:
    """Whether an op, or an optimizer, has to do with quantized tensors. No optimizer quantizes a float model."""
    return (name[:1] == "Q" and name[1:2].isupper()) or any(word in name for word in _QUANTIZED)


def canonical_type(spelling: str) -> str | None:
    """`int64`, `Int64_t` and `tensor(int64)` are all `int64_t`; None for anything unknown."""
    name = spelling.strip().lower().removeprefix("tensor(").removesuffix(")")
    return _BY_SPELLING.get(name) or _BY_SPELLING.get(name.removeprefix("::").removeprefix("onnxruntime::"))
