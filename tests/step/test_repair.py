"""A wrong guess costs time, and never the build or the answer."""

import random
import shutil
import subprocess
import sys

import pytest

from opreduce.cmake.repair import kept_for, parse_symbol

MATMUL = "ai.onnx;13;MatMul"
FRAMEWORK = "onnxruntime/core/framework"
GENERATORS = [
    "Ninja",
    pytest.param("Unix Makefiles", marks=pytest.mark.skipif(not shutil.which("make"), reason="make")),
]


def with_helper(project):
    project.write(f"{FRAMEWORK}/helper.cc", "double Inner(double);\ndouble Helper(double v) { return Inner(v) + 1; }")
    project.write(f"{FRAMEWORK}/inner.cc", "double Inner(double v) { return v * 10; }")
    project.make_matmul("Helper(value)", "double Helper(double);")


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_file_that_was_left_out_goes_back_within_the_build(project, overlook, generator):
    with_helper(project)
    overlook("Helper")
    project.reduce(MATMUL)
    project.configure(generator=generator)
    assert project.decisions("source")["helper.cc"] == "drop"
    project.build()
    (line,) = project.repairs()
    assert all(name in line for name in ("helper.cc", "inner.cc", "Helper(double)"))
    assert "undefined reference" not in project.output
    assert project.matmul() == 31
    assert project.decisions("source")["conv.cc"] == "drop"
    assert project.build() <= {"runner.cc"}
    assert project.repairs() == []
    project.command("cmake", "--build", project.folder, "--clean-first")
    assert project.repairs() == []


def test_the_hook_repairs_too(project, overlook):
    with_helper(project)
    overlook("Helper")
    project.config.write_text(MATMUL)
    project.cli("hook", "--ort_root", project.root)
    script = project.root / "tools/ci_build/build.py"
    project.command(
        sys.executable,
        script,
        "--build_dir",
        project.folder,
        "--minimal_build",
        "--include_ops_by_config",
        project.config,
    )
    assert len(project.repairs()) == 1
    project.folder /= "MinSizeRel"
    assert project.matmul() == 31


@pytest.mark.parametrize("seed", range(4))
def test_random_wrong_guesses_give_the_right_answers(project, overlook, seed):
    names = "MlasGemm GemmFloatKernel MlasGemmFloatKernel GemmQuantKernel MlasGemmQuantKernel DoTranspose Upsample"
    names += " Register RegisterCpuKernels TypeConstraint AllTensorTypes GetTensorType MLAS_PLATFORM Relu Compute"
    overlook(*random.Random(seed).sample(names.split(), 5))
    project.reduce("ai.onnx;13;MatMul,Resize,Softmax\nai.onnx;14;Relu,Add\nai.onnx;10;MatMulInteger")
    project.configure()
    project.build()
    assert project.repairs()
    answers = [project.run(op, "float", "3")[0] for op in ("MatMul", "Resize", "Relu", "Add")]
    assert [*answers, *project.run("MatMulInteger", "uint8_t", "3")] == ["9", "30", "3", "6", "6"]
    assert project.decisions("source")["conv.cc"] == "drop"


def test_an_overlooked_reader_of_a_dispatch_field_fails_to_link(project, overlook):
    overlook("GemmFloatKernel")
    project.reduce(MATMUL)
    project.configure()
    assert "MLAS_PLATFORM::GemmFloatKernel" in project.edits("mlas_dispatch")
    project.build()
    assert "MLAS_PLATFORM::GemmFloatKernel" in project.repairs()[0]
    assert project.matmul() == 9
    assert project.edits("mlas_dispatch") == {"MLAS_PLATFORM::GemmQuantKernel"}


def test_a_library_that_is_used_without_its_header_goes_back(project):
    project.make_matmul('value + LabelNumber("A")', "int LabelNumber(const char*);")
    project.reduce(MATMUL)
    project.configure()
    project.build()
    assert "text.cc" in project.repairs()[0]
    assert project.matmul() == 68


def test_the_last_resort_is_tables_only(project, in_configure_step):
    with_helper(project)
    in_configure_step("""
from opreduce.cmake.sources import Sources
Sources._is_kept = lambda self, file: not file.path.endswith("inner.cc")
""")
    project.reduce(MATMUL)
    project.configure()
    project.build()
    assert "every source file" in project.repairs()[0]
    assert project.matmul() == 31


def test_a_copy_that_does_not_compile_gives_way_to_the_original(project):
    project.append("matmul.cc", "#ifdef OPREDUCE_ERRORS_COMMON\n#error only the original compiles\n#endif")
    project.reduce(MATMUL)
    project.configure()
    project.build()
    assert project.repairs() == [
        "opreduce: put back the original of matmul.cc, since the edited build failed: #error only the original compiles"
    ]
    assert project.matmul() == 9
    assert project.build() == set()
    project.command("cmake", "--build", project.folder, "--clean-first")
    assert project.repairs() == []


def test_a_merged_file_that_does_not_compile_is_compiled_apart(project):
    project.write(f"{FRAMEWORK}/factor.h", "#pragma once\nconstexpr int kFactor = 2;\nint Factor();\n")
    project.write(f"{FRAMEWORK}/picky.cc", '#include "factor.h"\nint Factor() { return kFactor; }\n')
    project.append("picky.cc", 'static_assert(__INCLUDE_LEVEL__ == 0, "not with others");')
    project.write(f"{FRAMEWORK}/other.cc", '#include "factor.h"\nint Other() { return Factor(); }')
    project.edit("onnxruntime_c_api.cc", "namespace onnxruntime {", "int Other();\nnamespace onnxruntime {")
    project.edit("onnxruntime_c_api.cc", "*count = NextNumber();", "*count = NextNumber() + Other();")
    project.make_matmul("value * Other()", "int Other();")
    project.reduce(MATMUL)
    project.configure()
    assert any({"picky.cc", "other.cc"} <= unit for unit in project.merged())
    project.build()
    assert ["a separate compile of picky.cc" in line for line in project.repairs()] == [True]
    assert project.matmul() == 6
    project.edit("factor.h", "2", "5")
    project.build()
    assert (project.repairs(), project.matmul()) == ([], 15)


def test_headers_that_clash_when_merged_cost_one_separate_compile(project):
    for name in "abc":
        clash = "#ifdef SEEN\n#error twice\n#endif\n#define SEEN\n" if name != "a" else ""
        project.write(f"{FRAMEWORK}/{name}.h", f"#pragma once\n{clash}int Of_{name}();\n")
        project.write(f"{FRAMEWORK}/{name}.cc", f'#include "{name}.h"\nint Of_{name}() {{ return 2; }}\n')
    project.make_matmul("value + Of_a() + Of_b() + Of_c()", "int Of_a(); int Of_b(); int Of_c();")
    project.reduce(MATMUL)
    project.configure()
    project.build()
    assert ["a separate compile of c.cc," in line for line in project.repairs()] == [True]
    assert project.matmul() == 9


def test_a_users_compile_error_fails_once(project):
    project.append("op_kernel.cc", "int broken = no_such_name;")
    project.reduce(MATMUL)
    project.configure()
    project.build(expect=None)
    assert sum("error" in line and "no_such_name" in line for line in project.output.splitlines()) == 1
    assert project.repairs() == []
    assert not (project.folder / "op_reduction.local/compile_repairs.jsonl").exists()


def test_a_users_missing_symbol_fails_once_and_leaves_no_trace(project):
    project.make_matmul("NeverDefined(value)", "double NeverDefined(double);")
    project.reduce(MATMUL)
    project.configure()
    project.build(expect=None)
    assert project.output.count("undefined reference to `NeverDefined") == 1
    assert project.repairs() == []
    assert not list(project.folder.rglob("conv.cc.o"))
    project.append("matmul.cc", "double NeverDefined(double v) { return v; }")
    project.build()
    assert (project.matmul(), project.decisions("source")["conv.cc"]) == (3, "drop")


@pytest.mark.parametrize("warning", ["int narrow{1.5 * value};  (void)narrow;", "[](int) -> int {}(0);"])
def test_a_copy_keeps_the_users_warnings(project, warning):
    project.edit("matmul.cc", "return MlasGemm(input.value);", f"double value = input.value; {warning} return value;")
    project.reduce(MATMUL)
    project.configure()
    project.build(expect=None)
    assert "matmul.cc" in project.output
    assert "error:" in project.output


def test_the_users_launchers_still_run(project, tmp_path):
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\nexec "$@"\n')
    launcher.chmod(0o755)
    project.reduce(MATMUL)
    project.configure(f"CMAKE_CXX_COMPILER_LAUNCHER={launcher}", f"CMAKE_CXX_LINKER_LAUNCHER={launcher}")
    project.build()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert any(call.endswith("matmul.cc") for call in calls)
    assert any("-shared" in call for call in calls)
    assert not any("python" in call.split()[0] for call in calls)


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_serves_a_second_build(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "own.cmake").write_text("set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ccache)")
    project.reduce(MATMUL)
    assert "defeat the compiler's cache" in project.configure(f"OPREDUCE_PROJECT_INCLUDE={tmp_path / 'own.cmake'}")
    project.build()
    project.command("ccache", "--zero-stats")
    project.command("cmake", "--build", project.folder, "--clean-first")
    compiles = project.output.count("Building CXX")
    counts = dict(line.split("\t") for line in project.command("ccache", "--print-stats").splitlines())
    assert int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"]) == compiles


def test_a_static_library_is_checked_by_a_probe(project, overlook):
    with_helper(project)
    overlook("Helper")
    lists = project.root / "cmake/CMakeLists.txt"
    lists.write_text(lists.read_text().partition("add_executable(runner")[0])
    project.reduce(MATMUL)
    project.configure("onnxruntime_BUILD_SHARED_LIB=OFF")
    project.build()
    assert "helper.cc" in project.repairs()[0]
    libraries = ["-Wl,--start-group", *project.folder.rglob("*.a"), "-Wl,--end-group"]
    include = f"-I{project.root / 'include/onnxruntime'}"
    subprocess.check_call(["c++", include, project.path("runner.cc"), *libraries, "-o", project.folder / "runner"])
    assert project.matmul() == 31


def test_a_module_is_checked_but_may_leave_symbols_to_its_host(project, overlook):
    overlook("DumpForTests")
    module = 'namespace onnxruntime { int DumpForTests(); }\nextern "C" int PyLong_AsLong();\n'
    project.write(
        "onnxruntime/module.cc", module + "int Init() { return onnxruntime::DumpForTests() + PyLong_AsLong(); }"
    )
    with (project.root / "cmake/CMakeLists.txt").open("a") as lists:
        lists.write("add_library(state MODULE ../onnxruntime/module.cc)\ntarget_link_libraries(state ${libraries})\n")
    project.reduce(MATMUL)
    project.configure()
    project.build()
    assert ["debug_dump.cc" in line for line in project.repairs()] == [True]
    undefined = project.command("nm", "-C", "--undefined-only", project.folder / "libstate.so")
    assert ("PyLong_AsLong" in undefined, "DumpForTests" in undefined) == (True, False)


@pytest.mark.parametrize(
    ("spelling", "name", "owner"),
    [
        ("plain_c", "plain_c", ""),
        ("ns::Class<std::pair<int, int> >::Run(std::function<void (int)>) const", "Run", "Class"),
        ("std::unique_ptr<ns::A> ns::Make<float>(int)", "Make", "ns"),
        ("vtable for ns::Class<float>", "Class", "ns"),
        ("non-virtual thunk to ns::Class::~Class()", "~Class", "Class"),
        ("ns::Class::operator<<(int)", "operator", "Class"),
        ("MLAS_PLATFORM[abi:opreduce]::Field", "Field", "MLAS_PLATFORM"),
        ("_ZN2ns5Class3RunEPNS_5OtherE", "Run", "Class"),
    ],
)
def test_a_linkers_spelling(spelling, name, owner):
    assert parse_symbol(spelling)[:2] == (name, owner)


def test_more_goes_back_each_time():
    steps = [kept_for([["Run()"]] * count) for count in range(1, 5)]
    assert [(bool(one.files_defining), one.third_party, one.everything) for one in steps] == [
        (False, False, False),
        (True, False, False),
        (True, True, False),
        (True, True, True),
    ]
    assert not kept_for([["A()"], ["B()"], ["C()"]]).files_defining
