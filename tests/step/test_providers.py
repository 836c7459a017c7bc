"""Other providers' source files are left out, in a static library and in a module."""

import shutil
import sys

import pytest

CONFIG = "ai.onnx;13;MatMul,Softmax\nai.onnx;14;Add\n"
XNNPACK, CUDA = "onnxruntime/core/providers/xnnpack", "onnxruntime/core/providers/cuda"
HEADER = '#include "core/framework/op_kernel.h"\n'


def add_kernel(project, provider, op, version, declarations, result, suffix=""):
    """Adds a file with a kernel that computes `result` from `x`, and the kernel's entry to the table."""
    constant = f"k{provider.title()}ExecutionProvider"
    project.write(
        f"onnxruntime/core/providers/{provider}/{provider}_{op.lower()}.cc",
        f"""{HEADER}namespace onnxruntime {{
{declarations}
struct {provider}{op} : OpKernel {{
  double Compute(const Tensor& input) const override {{ double x = input.value; return {result}; }}
}};
ONNX_OPERATOR_KERNEL_EX({op}, kOnnxDomain, {version}, {constant}, KernelDefBuilder().TAKES("Own", float),
                        {provider}{op});
{suffix}
}}
""",
    )
    name, table = f"ONNX_OPERATOR_KERNEL_CLASS_NAME({constant}, kOnnxDomain, {version}, {op})", "_execution_provider.cc"
    project.edit(provider + table, "namespace onnxruntime {\n", f"namespace onnxruntime {{\nclass {name};\n")
    project.edit(provider + table, "<void>,\n", f"<void>,\n      BuildKernelCreateInfo<{name}>,\n")


def write_function(project, path, text):
    project.write(path, f"namespace onnxruntime {{\n{text}\n}}\n")


@pytest.fixture
def xnnpack(project):
    """MatMul's file also has a kernel that is dropped. Conv is dropped with its file."""
    dropped = """double Packed(double);
struct Gemm : OpKernel { double Compute(const Tensor& input) const override { return Packed(input.value); } };
ONNX_OPERATOR_KERNEL_EX(Gemm, kOnnxDomain, 13, kXnnpackExecutionProvider, KernelDefBuilder(), Gemm);"""
    add_kernel(project, "xnnpack", "MatMul", 13, "double Doubled(double);", "Doubled(x)", dropped)
    add_kernel(project, "xnnpack", "Conv", 11, "double Padded(double);", "Padded(x + kMargin)")
    project.edit("xnnpack_conv.cc", "namespace onnxruntime {", "constexpr int kMargin = 1;\nnamespace onnxruntime {")
    write_function(project, f"{XNNPACK}/doubled.cc", "double Doubled(double x) { return 2 * x; }")
    write_function(project, f"{XNNPACK}/packed.cc", "double Packed(double x) { return x; }")
    write_function(project, "onnxruntime/core/framework/padded.cc", "double Padded(double x) { return x; }")
    return project


@pytest.mark.parametrize("shared", ["ON", "OFF"])
def test_a_static_provider_compiles_only_what_its_table_needs(xnnpack, shared):
    xnnpack.write(f"{XNNPACK}/for_javascript.cc", "int CalledByName() { return 1; }\n")
    xnnpack.write(f"{XNNPACK}/shaders.cc", 'namespace onnxruntime {\n#include "../../../../cmake/made.h"\n}\n')
    xnnpack.write("cmake/made.h", "")
    exported = "#define EMSCRIPTEN_KEEPALIVE\nint EMSCRIPTEN_KEEPALIVE Exported() { return 1; }"
    write_function(xnnpack, f"{XNNPACK}/exported.cc", exported)
    xnnpack.reduce(CONFIG, "--provider", "xnnpack")
    output = xnnpack.configure("onnxruntime_USE_XNNPACK=ON", f"onnxruntime_BUILD_SHARED_LIB={shared}")
    assert "compiling 7 of the 8 source files of onnxruntime_providers_xnnpack" in output
    compiled = xnnpack.build()
    assert {
        "xnnpack_matmul.cc",
        "doubled.cc",
        "packed.cc",
        "for_javascript.cc",
        "exported.cc",
        "shaders.cc",
    } <= compiled
    assert not {"xnnpack_conv.cc", "padded.cc"} & compiled
    assert not xnnpack.repairs()
    assert xnnpack.run("MatMul", "Own", "4") == ["8"]
    assert xnnpack.decisions("source")["xnnpack_conv.cc"] != xnnpack.decisions("source")["xnnpack_matmul.cc"]


def test_a_providers_class_is_not_kept_for_its_namesake(xnnpack):
    body = "struct Helper { Helper(); };\n"
    xnnpack.write("onnxruntime/core/framework/helper.h", f"namespace onnxruntime {{ {body} }}")
    xnnpack.make_matmul("(Helper(), value)", '#include "core/framework/helper.h"')
    text = f'#include "core/framework/helper.h"\nnamespace onnxruntime::xnnpack {{ {body} Helper::Helper() {{}} }}'
    xnnpack.write(f"{XNNPACK}/helper.cc", text)
    xnnpack.reduce(CONFIG, "--provider", "xnnpack")
    xnnpack.configure("onnxruntime_USE_XNNPACK=ON")
    assert xnnpack.manifest()["edited"][str(xnnpack.path("helper.cc"))] == "left out"


@pytest.mark.parametrize(
    "flags",
    [(), ("--provider", "xnnpack", "--skip", "providers"), ("--provider", "xnnpack", "--keep", "xnnpack_conv.cc")],
)
def test_the_ways_to_keep_a_providers_files(xnnpack, flags):
    xnnpack.reduce(CONFIG, *flags)
    xnnpack.configure("onnxruntime_USE_XNNPACK=ON")
    left_out = {path.rpartition("/")[2] for path, state in xnnpack.manifest()["edited"].items() if state == "left out"}
    assert "conv.cc" in left_out
    assert not {"xnnpack_conv.cc", "padded.cc"} & left_out


def test_a_static_providers_file_is_put_back(xnnpack, overlook):
    overlook("Doubled")
    xnnpack.reduce(CONFIG, "--provider", "xnnpack")
    xnnpack.configure("onnxruntime_USE_XNNPACK=ON")
    xnnpack.build()
    (line,) = xnnpack.repairs()
    assert "put back doubled.cc," in line
    assert xnnpack.run("MatMul", "Own", "4") == ["8"]


ENTRY = f"""{HEADER}namespace onnxruntime {{ void RegisterCudaKernels(KernelRegistry&); }}
int started;
extern "C" int GetProvider() {{
  onnxruntime::KernelRegistry registry;
  onnxruntime::RegisterCudaKernels(registry);
  for (const auto& one : registry)
    if (one.op == std::string("MatMul")) return started + int(one.create()->Compute({{"float", 4}}));
  return 0;
}}
"""
LAUNCH = """template <typename T> __global__ void __launch_bounds__(32) {0}Kernel(T* x) {{ *x += 1; }}
template <typename T> T {0}(T x) {{
  if (x < 0) {0}Kernel<<<1, 1>>>(&x);
  return 3 * x;
}}
template double {0}<double>(double);"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_module_loses_files_and_gets_back_what_it_lacks(project, overlook):
    declarations = "template <typename T> T Tripled(T);\ndouble Hidden(double);\ndouble scaled(double);"
    result = "Hidden(\n#ifdef ONLY_IN_MODULE\nscaled(Tripled(x))\n#endif\n)"
    add_kernel(project, "cuda", "MatMul", 13, declarations, result)
    add_kernel(project, "cuda", "Conv", 11, "template <typename T> T Attend(T);", "Attend(x)")
    write_function(project, f"{CUDA}/tripled.cu", LAUNCH.format("Tripled"))
    write_function(project, "onnxruntime/contrib_ops/cuda/attend.cu", LAUNCH.format("Attend"))
    write_function(project, f"{CUDA}/hidden.cc", "double Hidden(double x) { return x + 1; }")
    project.write(f"{CUDA}/entry.cc", ENTRY)
    project.write(f"{CUDA}/start.cc", "extern int started;\nstatic int unnamed = started += 100;\n")
    for name in ("scaled", "unused"):
        project.write(f"{CUDA}/{name}.cuh", f"namespace onnxruntime {{ TYPE {name}(TYPE x) {{ return 2 * x; }} }}")
        for kind in ("float", "double"):
            project.write(f"{CUDA}/{name}_{kind}.cc", f'#define TYPE {kind}\n#include "{name}.cuh"\n')
    overlook("Hidden")
    project.reduce(CONFIG, "--use_cuda")
    project.configure("onnxruntime_CUDA_MODULE=ON")
    project.command("cmake", "--build", project.folder, "--parallel", "2", "--target", "onnxruntime_providers_cuda")
    (line,) = project.repairs()
    assert "put back hidden.cc," in line
    compiled = {path.stem for path in project.folder.rglob("*.o")}
    assert "tripled.cu" in compiled
    assert not {"attend.cu", "cuda_conv.cc", "unused_float.cc"} & compiled
    load = "import ctypes, os, sys; print(ctypes.CDLL(sys.argv[1], os.RTLD_NOW).GetProvider())"
    assert project.command(sys.executable, "-c", load, project.folder / "libonnxruntime_providers_cuda.so") == "125\n"
