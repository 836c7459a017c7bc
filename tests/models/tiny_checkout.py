"""Checkouts of a few table entries, for tests that build nothing."""

CPU = "onnxruntime/core/providers/cpu"
DOMAINS = 'kOnnxDomain = ""; kMSDomain = "com.microsoft"; kMSNchwcDomain = "com.microsoft.nchwc";'


def entry(op, first, last=None, token=None, provider="Cpu", domain="kOnnxDomain"):
    macro = f"ONNX_OPERATOR_{'VERSIONED_' * bool(last)}{'TYPED_' * bool(token)}KERNEL_CLASS_NAME"
    values = (f"k{provider}ExecutionProvider", domain, first, last, token, op)
    return f"BuildKernelCreateInfo<{macro}({', '.join(str(value) for value in values if value)})>,"


def table(*lines):
    return "\n".join(["BuildKernelCreateInfoFn table[] = {", "BuildKernelCreateInfo<void>,", *lines, "};\n"])


def definition(op, token, *types):
    builder = f'KernelDefBuilder().TypeConstraint("T", BuildKernelDefConstraints<{", ".join(types)}>())'
    return f"\nONNX_OPERATOR_TYPED_KERNEL_EX({op}, kOnnxDomain, 13, {token}, kCpuExecutionProvider, {builder}, K);\n"


def checkout(root, *entries, **more):
    """Only what the judges read. Each lint case needs a table of its own."""
    files = {
        f"{CPU}/cpu_execution_provider.cc": table(*entries),
        "cmake/onnxruntime_providers.cmake": "op_reduction.generated",
        "include/onnxruntime/core/graph/constants.h": DOMAINS,
        "include/onnxruntime/core/framework/op_kernel.h": "",
        "onnxruntime/core/framework/data_types.cc": "".join(
            f"ORT_REGISTER_TENSOR_TYPE({name});" for name in ("float", "double", "int32_t", "int64_t", "uint32_t")
        ),
        "onnxruntime/core/providers/op_kernel_type_control_overrides.inc": (
            "// @@insertion_point_begin(allowed_types)@@\n// @@insertion_point_end(allowed_types)@@\n"
        ),
    } | {f"onnxruntime/core/providers/{name}/kernels.cc": text for name, text in more.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
