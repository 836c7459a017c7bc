"""Reduces the miniature runtime, builds it with -Wall -Wextra -Werror, and runs it."""

import os
import subprocess
import sys

import pytest

FLOAT = '{"inputs": {"0": ["float"]}}'


def test_plain_cmake(project, mini):
    project.reduce((mini / "required_ops.config").read_text())
    project.configure()
    compiled = project.build()
    assert project.run("kernels") == [
        "cpu MemcpyFromHost 1 T=bool,float,double,int32_t,int64_t,std::string",
        "cpu Add 14 T=float",
        "cpu Add 14 T=int64_t",
        "cpu Relu 14 T=float",
        "cpu MatMul 13 T=float",
        "cpu Cast 13 T1=bool,int64_t T2=float",
        "cpu Gelu 1 T=float",
    ]
    assert project.run("MatMul", "float", "3") == ["9"]
    assert project.run("Relu", "double", "3", expect=1) == ["no kernel"]
    assert {"matmul.cc", "gemm.cpp", "counter.cc"} <= compiled
    assert not {"conv.cc", "transpose.cc", "qgemm_kernel.cpp", "debug_dump.cc", "text.cc"} & compiled
    assert project.edits("mlas_dispatch") == {"MLAS_PLATFORM::GemmQuantKernel"}
    assert (
        "the kernel MatMul 13+ float > MatMul"
        in project.cli("explain", "MatMul", "--cmake_build_dir", project.folder).out
    )

    project.reduce(project.config.read_text())
    assert project.build() == set()

    with project.config.open("a") as config:
        config.write("ai.onnx;13;Resize\nai.onnx;10;MatMulInteger\nai.onnx.ml;2;LabelEncoder\n")
    compiled = project.build()
    assert {"resize.cc", "upsample.cc", "qgemm_kernel.cpp", "text.cc"} <= compiled
    assert not {"element_wise_ops.cc", "data_types.cc"} & compiled
    assert project.run("Resize", "float", "2") == ["20"]
    assert project.run("MatMulInteger", "uint8_t", "3") == ["6"]

    source = project.root / "onnxruntime/core/providers/cpu/math/element_wise_ops.cc"
    source.write_text(source.read_text().replace("value + value", "value + 100"))
    project.build()
    assert project.run("Add", "float", "1") == ["101"]


def test_hooked_build_script(project, tmp_path):
    for path in project.root.rglob("*.[ch]*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "own.cmake").write_text('message(STATUS "my own include ran")\n')
    (tmp_path / "app.cc").write_text(
        "Ort::Session session; session.Evaluate(); api->PrintKernels(); api->PrintSchemas();"
    )
    project.config.write_text(f"ai.onnx;14;Add\nai.onnx;17;LayerNormalization{FLOAT}\nai.onnx;13;Softmax{FLOAT}")
    project.cli("hook", "--ort_root", project.root)
    command = [sys.executable, project.root / "tools/ci_build/build.py", "--build_dir", project.folder, "--use_xnnpack"]
    command += ["--include_ops_by_config", project.config, "--enable_reduced_operator_type_support", "--use_cuda"]
    command += ["--cmake_extra_defines", f"CMAKE_PROJECT_onnxruntime_INCLUDE={tmp_path / 'own.cmake'}"]
    flags = {"OPREDUCE_FLAGS": f"--api-used-by '{tmp_path / 'app.cc'}'"}
    assert "my own include ran" in subprocess.check_output(command, env=os.environ | flags, text=True)
    project.folder /= "MinSizeRel"
    others = [line.split()[:2] for line in project.run("kernels") if not line.startswith("cpu")]
    assert {op for provider, op in others if provider == "xnnpack"} == {"Softmax", "QLinearSoftmax"}
    # A full build's optimizers may make Attention from these ops.
    assert {op for provider, op in others if provider == "cuda"} == {"Attention", "MemcpyToHost", "Where"}
    # Nothing says what the models of a hand-written config hold before they are optimized.
    assert project.run("schemas") == ["Add", "Conv", "HardSwish", "AddFusion", "LabelEncoderFusion", "QDQCleanup"]
    assert project.run("LayerNormalization", "float", "8") == ["2"]
    assert "OrtApi::CountCalls was left out" in project.run("count", expect=1)[0]
    symbols = subprocess.check_output(["nm", "-C", project.folder / "libonnxruntime.so"], text=True)
    assert ("Normalize<float>" in symbols, "Normalize<double>" in symbols) == (True, False)


def test_cmake_says_that_a_build_is_extended(project):
    project.reduce("ai.onnx;14;Add")
    project.configure()
    assert project.decisions("entry")["cpu MatMulInteger 10+ uint8_t"] == "drop"
    project.configure("onnxruntime_EXTENDED_MINIMAL_BUILD=ON")
    assert project.decisions("entry")["cpu MatMulInteger 10+ uint8_t"] == "keep"
    project.build()
    project.reduce("ai.onnx;14;Add")  # it writes the tables of a basic build, and CMake the same ones as before
    assert project.build() == set()


def test_exact_types_in_a_static_library(project):
    project.reduce(
        f"ai.onnx;14;Add{FLOAT}\nai.onnx;13;Cast" + '{"inputs": {"0": ["float"]}, "outputs": {"0": ["int64"]}}',
        "--exact_types",
    )
    assert "static library" in project.configure("onnxruntime_BUILD_SHARED_LIB=OFF")
    assert "conv.cc" not in project.build()
    assert project.run("kernels")[1:3] == ["cpu Add 14 T=float", "cpu Cast 13 T1=float T2=int64_t"]
    assert project.run("types") == ["float", "int64_t"]


def test_tables_only_compiles_everything(project):
    project.reduce("!globally_allowed_types;double\nai.onnx;13;Transpose,Equal\nai.onnx;14;Relu", "--tables_only")
    assert "compiled as it is" in project.configure()
    assert "conv.cc" in project.build()
    assert project.run("kernels")[1:4] == [
        "cpu Relu 14 T=double",
        "cpu Equal 13 T=double T1=bool",
        "cpu Transpose 13 T=double",
    ]


def test_a_test_program_adds_roots_and_an_unchanged_run_is_cached(project):
    project.reduce("ai.onnx;14;Add")
    assert "no --gc-sections" not in project.configure("onnxruntime_BUILD_UNIT_TESTS=ON")
    assert "internals_test.cc" in project.build()
    assert project.decisions("source")["debug_dump.cc"] == "keep"
    record = project.folder / "op_reduction.local/cache.json"
    before = record.stat().st_mtime_ns
    project.config.touch()
    project.configure()
    assert record.stat().st_mtime_ns == before
    record.write_text("[[")
    project.configure("onnxruntime_BUILD_UNIT_TESTS=OFF")
    assert project.decisions("source")["debug_dump.cc"] == "drop"
    (project.folder / "op_reduction.local/sources/apply.cmake").write_text("spoilt(")
    assert "compiling" in project.configure()


def test_a_function_whose_brackets_depend_on_a_branch_is_left_alone(project):
    source = project.root / "onnxruntime/core/mlas/lib/gemm.cpp"
    branches = "\n#if __has_include(<a>)\nswitch ((1\n#else\nswitch ((2\n#endif\n)) {}\nreturn value * value;"
    source.write_text(source.read_text().replace("return value * value;", branches))
    project.reduce(f"ai.onnx;13;MatMul{FLOAT}")
    assert "type_switches: matched nothing" in project.configure()


def test_a_platform_without_a_repair_is_skipped(project):
    project.reduce("ai.onnx;14;Add")
    assert "cannot be repaired on FreeBSD" in project.configure("CMAKE_SYSTEM_NAME=FreeBSD")


@pytest.mark.parametrize(
    ("config", "option", "cause"),
    [
        ("ai.onnx.ml;2;LabelEncoder", "DISABLE_ML_OPS=ON", ":1: needs LabelEncoder, but this build sets"),
        ("\ncom.microsoft;1;Gelu", "DISABLE_CONTRIB_OPS=ON", "Remove --disable_contrib_ops"),
        ('ai.onnx;13;Cast{"inputs": {"0": ["Float8E5M2"]}}', "DISABLE_FLOAT8_TYPES=ON", "--disable_types float8"),
        ("", "USE_CUDA=ON", "--provider cuda"),
    ],
)
def test_contradictions_stop_the_configure_step(project, config, option, cause):
    project.reduce(config)
    assert cause in project.configure(f"onnxruntime_{option}", expect=1)


def test_third_party_libraries_with_the_same_flags_are_merged(project):
    lists, calls = "include_directories(.)\n", []
    # As in protobuf: this has no guard, and a source may leave its macros defined.
    once = "#ifndef __has_x\n#define __has_x 0\n#endif\n#ifdef INSIDE\n#error again\n#endif\n#define INSIDE\n"
    project.write("cmake/external/many/port_def.inc", once + 'static_assert(sizeof(int) > 1, "");\n')
    project.write("cmake/external/many/port_undef.inc", "#undef INSIDE\n")
    for number in range(8):
        local = "kFirst" if number < 2 else f"k{number}"
        project.write(f"cmake/external/many/part{number}.h", f"#pragma once\nint Part{number}();\n")
        source = f'#include "part{number}.h"\n#include "port_def.inc"\n#define VALUE {number}\n'
        source += f"static int {local}() {{ return VALUE; }}\n"
        source += f'__attribute__((visibility("default"))) int Exported{number}() {{ return 0; }}\n'
        project.write(f"cmake/external/many/part{number}.cc", source + f"int Part{number}() {{ return {local}(); }}\n")
        lists += f"add_library(part{number} part{number}.cc part{number}.h)\n"
        calls.append(f"Part{number}()")
    project.write("cmake/external/many/CMakeLists.txt", lists)
    with (project.root / "cmake/CMakeLists.txt").open("a") as main:
        parts = " ".join(f"part{number}" for number in range(8))
        main.write(f"add_subdirectory(external/many)\ntarget_link_libraries(onnxruntime_providers {parts})\n")
    project.make_matmul("value + " + " + ".join(calls), "".join(f'#include "many/part{n}.h"\n' for n in range(8)))
    project.reduce("ai.onnx;13;MatMul")
    project.configure()
    project.build()
    assert {f"part{number}.cc" for number in range(8) if number != 1} in project.merged()
    assert (project.repairs(), project.matmul()) == ([], 31)
