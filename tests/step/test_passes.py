"""Each rewrite, before and after, and the constructs that a default must not get wrong."""

import subprocess

import pytest

MATMUL = "ai.onnx;13;MatMul"
FLOAT = '{"inputs": {"0": ["float"]}}'
LAYER_NORM = f"ai.onnx;17;LayerNormalization{FLOAT}"
FULL = "onnxruntime_MINIMAL_BUILD=OFF"


def built(project, source, *flags, options=()):
    project.reduce(source, *flags)
    summary = project.configure(*options)
    project.build()
    assert project.repairs() == []
    return summary


def test_definitions(project):
    project.append("matmul.cc", "struct Table { int n; };\nconst Table kUnused = {1};")
    project.append("matmul.cc", "template <class T> struct K { int f() { return 1; } };")
    project.append("matmul.cc", "#define SPECIAL(T) template <> int K<T>::f() { return 2; }\nSPECIAL(double)")
    built(project, MATMUL + FLOAT)
    after = project.copy_of("matmul.cc")
    assert "bool NothingCallsThis(int value) ;" in after
    assert "template <> int K<double>::f() ;" in after
    assert "extern const Table kUnused ; static constexpr const Table kUnused_opreduce" in after
    assert ("MatMul, 13, float" in after, "MatMul, 13, double" in after) == (True, False)
    assert {"NothingCallsThis", "the kernel MatMul 13+ double"} <= project.edits("definitions")


def test_mlas_dispatch(project):
    built(project, MATMUL)
    assert "MlasGemmQuantKernel" not in project.copy_of("platform.cpp")
    assert "static decltype(opreduce_GemmQuantKernel) GemmQuantKernel;" in project.copy_of("mlasi.h")
    assert project.matmul() == 9


def test_a_test_program_that_reads_a_dispatch_field(project):
    reader = '#include "core/mlas/lib/mlasi.h"\nint main() { return GetMlasPlatform().GemmFloatKernel(3) != 9; }'
    project.write("onnxruntime/test/internals_test.cc", reader)
    built(project, "ai.onnx;14;Add", options=["onnxruntime_BUILD_UNIT_TESTS=ON"])
    assert project.edits("mlas_dispatch") == {"MLAS_PLATFORM::GemmQuantKernel"}
    project.command(project.folder / "onnxruntime_test_all")


def test_error_paths_keep_their_messages(project):
    built(project, LAYER_NORM, "--skip", "error_paths")
    before = project.run("LayerNormalization", "float", "-1", expect=1)
    assert before[0].endswith("Compute needs X->value >= 0: the value is -1.000000")
    built(project, LAYER_NORM)
    assert project.edits("error_paths") == {"ORT_ENFORCE"}
    assert "ort_enforce_fail" in project.command("nm", "-C", project.folder / "libonnxruntime.so")
    assert project.run("LayerNormalization", "float", "-1", expect=1) == before
    built(project, LAYER_NORM, "--enable", "short_errors")
    (short,) = project.run("LayerNormalization", "float", "-1", expect=1)
    assert short.endswith("needs : the value is -1.000000")
    assert "Compute" not in short


SWITCHES = """
enum { TensorProto_DataType_FLOAT = 1, TensorProto_DataType_DOUBLE = 11 };
struct Typed {
  int GetElementType() const { return 11; }
  template <class T> bool IsDataType() const { return sizeof(T) == 8; }
};
template <class T> int Size() { return sizeof(T); }
namespace own { using Tensor = Typed;
struct Context { template <class T> const T* Input(int) { static T t; return &t; } };
int Switches(Context* context) {
  const auto* first = context->Input<Tensor>(0);
  const auto* second = context->Input<Tensor>(1);
  if (second->IsDataType<int8_t>() || (context == nullptr && first->IsDataType<double>())) return -1;
  switch (first->GetElementType()) {
    case TensorProto_DataType_FLOAT: return Size<float>();
    case TensorProto_DataType_DOUBLE: return Size<double>();
  }
  return 0;
}}
"""


def test_type_switches_follow_the_types_of_that_very_input(project):
    project.make_matmul("own::Context context; return value * own::Switches(&context)", SWITCHES)
    project.edit("matmul.cc", "return own::Context", "own::Context")
    built(project, f"{LAYER_NORM}\n{MATMUL}{FLOAT}")
    assert "MLTypeCallDispatcher<float> dispatcher" in project.copy_of("layer_norm.cc")
    assert project.edits("type_switches") == {
        "double in LayerNorm::Compute",
        "double in Switches",
        "DOUBLE in Switches",
    }
    assert "(second->IsDataType<int8_t>() ||" in project.copy_of("matmul.cc")
    assert "opreduce left this out" in project.run("MatMul", "float", "3", expect=1)[0]


def test_global_types_narrow_no_switch(project):
    project.reduce("!globally_allowed_types;float\nai.onnx;17;LayerNormalization")
    assert "type_switches: matched nothing" in project.configure()


def test_schemas_and_optimizers_go_only_when_the_inputs_prove_it(project, write_model, tmp_path):
    built(project, write_model(tmp_path / "add.onnx", "Add", 2), options=[FULL])
    assert "LabelEncoderFusion" not in project.run("schemas")
    assert {"LabelEncoderFusion", "QDQCleanup"} == project.edits("optimizers")
    assert "Conv" in project.edits("op_schemas")
    assert ("Add" in project.run("schemas"), "Conv" in project.run("schemas")) == (True, False)
    project.reduce("ai.onnx;14;Add")
    assert "op_schemas: skipped, since only .onnx models" in project.configure()
    assert project.edits("optimizers") == set()


def test_virtuals_are_a_request(project):
    built(project, "ai.onnx;14;Relu")
    assert b"nobody asks for" in (project.folder / "libonnxruntime.so").read_bytes()
    assert "virtuals: 1 edit; gave up" in built(project, "ai.onnx;14;Relu", "--enable", "virtuals")
    assert project.edits("virtuals") == {"Relu::Describe"}
    assert b"nobody asks for" not in (project.folder / "libonnxruntime.so").read_bytes()


def test_layout_ops_are_a_request(project):
    project.reduce("ai.onnx;14;Add", "--enable", "layout_ops")
    project.configure("onnxruntime_EXTENDED_MINIMAL_BUILD=ON")
    assert project.edits("layout_ops") == {"MatMulInteger"}
    assert project.decisions("entry")["cpu MatMulInteger 10+ uint8_t"] == "drop"


MESSAGE_HEADER = """#pragma once
#include <cstdint>
#define GOOGLE_PROTOBUF_VERSION 3021012
namespace _pbi { struct ParseContext { int Done() { return 1; } }; }
struct Message { virtual const char* _InternalParse(const char* ptr, ::_pbi::ParseContext* ctx); int Size(); };
"""
MESSAGE_SOURCE = """#include "onnx/onnx.pb.h"
const char* Message::_InternalParse(const char* ptr, ::_pbi::ParseContext* ctx) {
  return ctx->Done() ? "the wire format" : ptr;
}
int Message::Size() { return 4; }
"""


def test_wire_format_is_a_request(project):
    for name in ("io/zero_copy_stream_impl_lite.h", "wire_format_lite.h"):
        project.write(f"cmake/external/google/protobuf/{name}", "")
    project.write("cmake/external/onnx/onnx.pb.h", MESSAGE_HEADER)
    project.write("cmake/external/onnx/made.txt", MESSAGE_SOURCE)
    with (project.root / "cmake/CMakeLists.txt").open("a") as lists:
        lists.write("""
set(made "${CMAKE_BINARY_DIR}/onnx/onnx.pb.cc")
add_custom_command(OUTPUT "${made}" COMMAND cmake -E copy "${PROJECT_SOURCE_DIR}/external/onnx/made.txt" "${made}")
add_library(onnx_proto STATIC "${made}")
target_link_libraries(onnxruntime PRIVATE onnx_proto)
""")
    project.make_matmul("value * (new Message)->Size()", '#include "onnx/onnx.pb.h"')
    built(project, MATMUL)
    assert b"the wire format" in (project.folder / "libonnxruntime.so").read_bytes()
    built(project, MATMUL, "--enable", "wire_format")
    assert b"the wire format" not in (project.folder / "libonnxruntime.so").read_bytes()
    assert project.matmul() == 12


def test_smallest_lists_what_it_gave_up(project):
    summary = built(project, f"ai.onnx;14;Relu{FLOAT}", "--smallest")
    assert all(said in summary for said in ("exact_types: 1 edit", "gave up virtual", "gave up the function"))
    assert project.run("Relu", "float", "2") == ["2"]


def test_skip_and_keep(project):
    project.reduce(MATMUL, "--skip", "mlas_dispatch", "--keep", "onnxruntime::DumpForTests", "--keep", "nn/conv.cc")
    assert "mlas_dispatch: skipped on request" in project.configure()
    sources = project.decisions("source")
    assert [sources[name] for name in ("qgemm_kernel.cpp", "debug_dump.cc", "conv.cc")] == ["keep"] * 3
    project.reduce(MATMUL, "--keep", "matmul.cc", "--keep", "text.cc", "--keep", "Nowhere")
    assert "--keep Nowhere matches no symbol or file" in project.configure()
    assert project.copy_of("matmul.cc") == project.path("matmul.cc").read_text()
    assert project.decisions("library") == {}


def test_an_unknown_pass_is_refused(project):
    result = project.cli("reduce", "any", "--ort_root", project.root, "--skip", "mlas_dispach")
    assert (result.status, result.err) == (2, "--skip: does not take 'mlas_dispach'. Did you mean 'mlas_dispatch'?\n")


def test_without_a_list_of_exports_every_file_is_compiled(project):
    project.path("symbols.txt").unlink()
    project.reduce(MATMUL)
    assert "has no onnxruntime/core/providers/*/symbols.txt" in project.configure()


def test_a_variable_that_only_registers(project):
    registrar = "int factor = 1;\nstruct Registrar { Registrar(int n) { factor = n; } };\nconst Registrar r = {100};"
    project.make_matmul("value * factor", registrar)
    built(project, MATMUL)
    assert project.matmul() == 300


def test_a_registrar_that_only_unused_code_links(project):
    project.write(
        "onnxruntime/core/framework/plugin.cc",
        "extern int factor;\nstruct Registrar { Registrar(int n) { factor = n; } };\nconst Registrar r = {100};\n"
        "void Plugin() {}",
    )
    project.make_matmul("value * factor", "int factor = 1;\nvoid Plugin();\nvoid Unused() { Plugin(); }")
    built(project, MATMUL)
    assert project.matmul() == 300


def test_local_overloads_called_through_a_macro(project):
    overloads = """static double Pick(double v) { return v; }
static double Pick(double v, int) { return GetMlasPlatform().GemmQuantKernel(v); }
static double Pick(double v, int, int) { return v; }
#define PICK(v) Pick(v, 1)
double MlasGemm(double value) { return Pick(value) + PICK(value) + Pick(0, 0, 0); }"""
    project.edit(
        "gemm.cpp", "double MlasGemm(double value) { return GetMlasPlatform().GemmFloatKernel(value); }", overloads
    )
    built(project, MATMUL)
    assert project.matmul() == 12


def test_an_override_that_only_another_library_calls(project):
    project.append(
        "counter.h", "struct Source { virtual ~Source() {} virtual int Give() = 0; };\nint Ask(Source&& one);"
    )
    project.append("counter.cc", "int Ask(Source&& one) { return one.Give(); }")
    mine = '#include "counter/counter.h"\nstruct Mine : Source { virtual int Give(); };\nint Mine::Give() { return 5; }'
    project.make_matmul("value * Ask(Mine())", mine)
    built(project, MATMUL, "--enable", "virtuals")
    assert project.matmul() == 15


def test_a_macro_that_a_later_flag_undefines(project):
    debug = "struct A { virtual int Checked(); };\nint A::Checked() { return 5; }\n"
    debug += "int Factor() {\n#ifndef NDEBUG\nreturn A().Checked();\n#else\nreturn 1;\n#endif\n}"
    project.make_matmul("value * Factor()", debug)
    built(project, MATMUL, "--enable", "virtuals", options=["CMAKE_CXX_FLAGS_MINSIZEREL=-DNDEBUG -UNDEBUG"])
    assert project.matmul() == 15


def test_a_header_that_starts_with_a_byte_order_mark(project):
    header = project.path("constants.h")
    header.write_bytes(b"\xef\xbb\xbf" + header.read_bytes())
    project.edit("matmul.cc", '#include "core/mlas', '#include "core/graph/constants.h"\n#include "core/mlas')
    summary = built(project, "ai.onnx;13;MatMul,Resize,Softmax,Cast\nai.onnx;14;Add")
    assert "precompiled_headers: op_kernel.h" in summary


def test_a_library_whose_headers_lie_apart_from_its_sources(project):
    project.write("cmake/external/package/include/package.h", "int Opened();")
    project.write("cmake/external/package/src/private.h", "")
    project.write("cmake/external/package/src/private.cc", "int Opened() { return 5; }")
    lists = "add_library(package src/private.cc src/private.h)\ntarget_include_directories(package PUBLIC include)"
    project.write("cmake/external/package/CMakeLists.txt", lists)
    with (project.root / "cmake/CMakeLists.txt").open("a") as lists:
        lists.write("add_subdirectory(external/package)\ntarget_link_libraries(onnxruntime_providers package)\n")
    project.make_matmul("value * Opened()", '#include "package.h"')
    built(project, MATMUL)
    assert project.matmul() == 15


def test_a_target_that_is_given_in_compile_options(project, tmp_path):
    if subprocess.run("clang++ --version", shell=True, capture_output=True).returncode:
        pytest.skip("needs Clang")
    project.write("onnxruntime/core/framework/neon.cc", "double Neon(double v) { return v; }")
    project.make_matmul("Fast(value)", "double Neon(double);\n#ifdef __aarch64__\n#define Fast Neon\n#endif")
    (tmp_path / "own.cmake").write_text("add_compile_options(--target=aarch64-linux-gnu)")
    project.reduce(MATMUL)
    project.configure("CMAKE_CXX_COMPILER=clang++", f"OPREDUCE_PROJECT_INCLUDE={tmp_path / 'own.cmake'}")
    assert project.decisions("source")["neon.cc"] == "keep"
