"""With each toolchain, files are left out, a wrong guess is repaired by the same command, and the product links."""

import os
import shutil
import subprocess
import sys

import pytest
import toolchains
from toolchains import llvm, tool

from opreduce.cmake.repair import parse_symbol
from opreduce.cmake.scripts.link import missing_symbols

MATMUL = "ai.onnx;13;MatMul"
FRAMEWORK = "onnxruntime/core/framework"
UNUSED = {"conv.cc", "debug_dump.cc", "text.cc"}
PICKY = 'static_assert(__INCLUDE_LEVEL__ == 0, "not with others");'
# As in the runtime, nothing makes this again once it is there.
BUNDLE = """
set(bundle "${CMAKE_BINARY_DIR}/bundle.a")
add_custom_command(OUTPUT "${bundle}" COMMAND "${CMAKE_COMMAND}" -E copy libonnxruntime_framework.a bundle.a)
add_custom_target(bundling_target ALL DEPENDS "${bundle}")
add_dependencies(bundling_target onnxruntime_framework)
add_library(onnxruntime_webassembly STATIC IMPORTED GLOBAL)
set_target_properties(onnxruntime_webassembly PROPERTIES IMPORTED_LOCATION "${bundle}")"""
# The real script's way to run CMake.
RUN_SUBPROCESS = """
def run_subprocess(args, cwd=None, env=None):
    subprocess.run(args, cwd=cwd, env=os.environ | (env or {}), check=True)


def main():"""


@pytest.fixture
def misjudged(project, overlook):
    """MatMul of 3 is 31, by way of two files that the analysis leaves out."""
    project.write(f"{FRAMEWORK}/helper.cc", "double Inner(double);\ndouble Helper(double v) { return Inner(v) + 1; }")
    project.write(f"{FRAMEWORK}/inner.cc", "double Inner(double v) { return v * 10; }")
    project.make_matmul("Helper(value)", "double Helper(double);")
    overlook("Helper")
    return project


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Gives what a Windows program prints."""
    prefix = str(tmp_path_factory.mktemp("wine"))
    environment = os.environ | {"WINEPREFIX": prefix, "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}

    def run(program, *words):
        command = [tool("wine"), program.name, *words]
        return subprocess.check_output(command, cwd=program.parent, env=environment, text=True, timeout=600).strip()

    yield run
    if os.listdir(prefix):
        subprocess.run([tool("wineserver"), "--wait"], env=environment, timeout=600)
        shutil.rmtree(prefix)


def build_and_repair(project, *options, generator="Ninja"):
    """CMake's output."""
    project.reduce(MATMUL)
    said = project.configure(*options, generator=generator)
    assert project.decisions("source")["helper.cc"] == "drop"
    compiled = project.build()
    assert "matmul.cc" in compiled
    assert any("helper.cc, inner.cc" in line and "Helper" in line for line in project.repairs())
    assert not [path for path in project.folder.rglob("*.o*") if path.stem in UNUSED]
    return said


def with_unmergeable_file(project):
    project.write(f"{FRAMEWORK}/picky.h", "#pragma once\nint Picky();\nint Other();\n")
    project.write(f"{FRAMEWORK}/picky.cc", '#include "picky.h"\nint Picky() { return 0; }\n' + PICKY)
    project.write(f"{FRAMEWORK}/other.cc", '#include "picky.h"\nint Other() { return Picky(); }')
    project.edit("op_kernel.cc", "namespace onnxruntime {", '#include "picky.h"\nnamespace onnxruntime {')
    project.edit("op_kernel.cc", "size_t i = 0", "size_t i = Other()")


def with_file_against_precompiling(project):
    source = project.path("selection.cc")
    source.write_text("#ifdef ORT_ENFORCE\n#error included too early\n#endif\n" + source.read_text())


def defined(path, *options):
    return subprocess.check_output([llvm("llvm-nm"), "-C", "--defined-only", *options, path], text=True)


def test_emscripten(misjudged):
    options, node = toolchains.emscripten(), tool("node")
    with_unmergeable_file(misjudged)
    misjudged.append_to_cmake("set_property(TARGET runner PROPERTY EXCLUDE_FROM_ALL ON)")
    misjudged.append_to_cmake("add_executable(onnxruntime_webassembly ../samples/runner.cc)")
    misjudged.append_to_cmake("target_link_libraries(onnxruntime_webassembly ${libraries})")
    build_and_repair(misjudged, *options, "onnxruntime_BUILD_SHARED_LIB=OFF")
    assert "a separate compile of picky.cc" in misjudged.output
    assert misjudged.edits("error_paths")
    assert misjudged.command(node, misjudged.folder / "onnxruntime_webassembly.js", "MatMul", "float", "3") == "31\n"


def test_emscripten_s_static_libraries_are_checked_by_a_probe(misjudged):
    options = toolchains.emscripten()
    misjudged.append_to_cmake("set_property(TARGET runner PROPERTY EXCLUDE_FROM_ALL ON)")
    misjudged.append_to_cmake(BUNDLE)
    build_and_repair(misjudged, *options, "onnxruntime_BUILD_SHARED_LIB=OFF")
    assert "the link of opreduce_probe lacked" in misjudged.output
    assert b"_Z5Innerd" in (misjudged.folder / "bundle.a").read_bytes()
    misjudged.edit("inner.cc", "double Inner(", 'extern "C" { int opreduce_is_new = 1; }\ndouble Inner(')
    misjudged.edit("inner.cc", "v * 10", "v * opreduce_is_new")
    misjudged.build()
    assert b"opreduce_is_new" in (misjudged.folder / "bundle.a").read_bytes()


def test_mingw(misjudged, wine):
    with_unmergeable_file(misjudged)
    with_file_against_precompiling(misjudged)
    assert "keeps all that it calls" in build_and_repair(misjudged, *toolchains.mingw())
    assert "a separate compile of picky.cc" in misjudged.output
    assert "a plain compile of selection.cc" in misjudged.output
    assert wine(misjudged.folder / "runner.exe", "MatMul", "float", "3") == "31"


def test_clang_cl(misjudged, tmp_path, wine):
    said = build_and_repair(misjudged, *toolchains.clang_cl(tmp_path))
    assert "error_paths: skipped, since it is not written for MSVC" in said
    assert len(misjudged.repairs()) == 1
    assert "MatMulInteger, 10" not in misjudged.copy_of("matmul.cc")
    assert wine(misjudged.folder / "runner.exe", "MatMul", "float", "3") == "31"


def test_ninja_multi_config(misjudged):
    misjudged.write(f"{FRAMEWORK}/checks.cc", "double Checked(double v) { return -v; }")
    only_in_debug = "\n#ifndef NDEBUG\nvalue = Checked(value);\n#endif\n"
    misjudged.edit("matmul.cc", "return Helper(", only_in_debug + "return Helper(")
    misjudged.edit("matmul.cc", "namespace onnxruntime {", "double Checked(double);\nnamespace onnxruntime {")
    with_file_against_precompiling(misjudged)
    misjudged.configuration = "MinSizeRel"
    build_and_repair(misjudged, "CMAKE_CONFIGURATION_TYPES=Debug;MinSizeRel", generator="Ninja Multi-Config")
    assert "a plain compile of selection.cc" in misjudged.output
    assert misjudged.matmul() == 31
    misjudged.configuration = "Debug"
    misjudged.build()
    assert (misjudged.repairs(), misjudged.matmul()) == ([], -29)


def test_mach_o(misjudged, tmp_path):
    misjudged.write(f"{FRAMEWORK}/sink.mm", "double Logged(double);\ndouble Sink(double v) { return Logged(v); }")
    misjudged.write(f"{FRAMEWORK}/logged.cc", "double Logged(double v) { return v; }")
    misjudged.append_to_cmake('target_sources(onnxruntime_framework PRIVATE "${CORE}/framework/sink.mm")')
    with_file_against_precompiling(misjudged)
    said = build_and_repair(misjudged, *toolchains.apple(tmp_path))
    assert "a plain compile of selection.cc" in misjudged.output
    assert "keeps all that it calls" not in said
    assert misjudged.decisions("source")["logged.cc"] == "keep"
    symbols = defined(misjudged.folder / "libonnxruntime.dylib")
    assert ("Inner(double)" in symbols, "MlasGemmQuantKernel" in symbols) == (True, False)


def test_a_universal_library_has_each_architectures_files(misjudged, tmp_path):
    for name in ("Neon", "Sse", "Altivec"):
        misjudged.write(f"{FRAMEWORK}/{name}.cc", f"double {name}(double v) {{ return v; }}")
    choice = "#ifdef __aarch64__\n#define F Neon\n#elif defined(__powerpc__)\n#define F Altivec\n"
    choice += "#else\n#define F Sse\n#endif"
    misjudged.edit("matmul.cc", "namespace onnxruntime {", choice + "\ndouble F(double);\nnamespace onnxruntime {")
    misjudged.edit("matmul.cc", "return Helper(value)", "return Helper(F(value))")
    with_file_against_precompiling(misjudged)
    build_and_repair(misjudged, *toolchains.apple(tmp_path, "arm64;x86_64"))
    assert ["a plain compile of selection.cc" in line for line in misjudged.repairs()] == [True, False]
    assert misjudged.decisions("source")["Altivec.cc"] == "drop"
    library = misjudged.folder / "libonnxruntime.dylib"
    assert "Neon(double)" in defined(library, "--arch=arm64")
    assert "Sse(double)" in defined(library, "--arch=x86_64")


def test_a_static_framework_lacks_nothing_even_in_dead_code(misjudged, tmp_path):
    """The library's own link drops that code, and would not notice."""
    misjudged.edit("matmul.cc", "return Helper(value)", "return value")
    misjudged.append("matmul.cc", "double NeverCalled(double v) { return Helper(v); }")
    misjudged.append_to_cmake(
        "add_custom_command(TARGET onnxruntime POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy"
        " $<TARGET_FILE:onnxruntime_framework> static_framework.a)"
    )
    build_and_repair(misjudged, *toolchains.apple(tmp_path), "onnxruntime_BUILD_APPLE_FRAMEWORK=ON")
    assert "Inner(double)" in defined(misjudged.folder / "static_framework.a")


@pytest.mark.parametrize("toolchain", [toolchains.clang_cl, toolchains.apple])
def test_a_static_library_is_checked_whole(misjudged, tmp_path, toolchain):
    misjudged.append_to_cmake("set_property(TARGET runner PROPERTY EXCLUDE_FROM_ALL ON)")
    build_and_repair(misjudged, *toolchain(tmp_path), "onnxruntime_BUILD_SHARED_LIB=OFF")
    assert "opreduce_probe" in misjudged.repairs()[0]


def test_a_probe_that_cannot_link_costs_the_edits_and_not_the_build(project, tmp_path):
    project.append_to_cmake("set_property(TARGET runner PROPERTY EXCLUDE_FROM_ALL ON)")
    project.reduce(MATMUL)
    options = ("onnxruntime_BUILD_SHARED_LIB=OFF", "CMAKE_MODULE_LINKER_FLAGS=-fuse-ld=lld -lnowhere")
    project.configure(*toolchains.apple(tmp_path), *options)
    project.build()
    assert ["every source file" in line for line in project.repairs()] == [True]
    assert "DumpForTests" in defined(project.folder / "libonnxruntime_framework.a")


def test_a_mach_o_module_is_checked_by_a_second_link(misjudged, tmp_path):
    misjudged.edit("matmul.cc", "return Helper(value)", "return value")
    module = 'double Helper(double);\nextern "C" int PyInit();\ndouble Init() { return Helper(PyInit()); }'
    misjudged.write("onnxruntime/module.cc", module)
    misjudged.append_to_cmake("add_library(state MODULE ../onnxruntime/module.cc)")
    misjudged.append_to_cmake("target_link_libraries(state ${libraries} -Wl,-undefined,dynamic_lookup)")
    build_and_repair(misjudged, *toolchains.apple(tmp_path))
    assert "Inner(double)" in defined(misjudged.folder / "libstate.so")


# Visual Studio, Xcode and a Windows host have no launchers. These tests only say that the host is one.


@pytest.fixture
def no_launchers(project, tmp_path):
    """The options of such a build."""
    project.append_to_cmake("set(CMAKE_HOST_WIN32 ON)")
    return toolchains.apple(tmp_path)


@pytest.fixture
def build_py(project, no_launchers):
    project.edit("build.py", "\ndef main():", RUN_SUBPROCESS)
    project.edit("build.py", "    args = parser", "    parser.set_defaults(build=True)\n    args = parser")
    project.edit("build.py", 'subprocess.run(["cmake", "-S"', 'run_subprocess(["cmake", "-G", "Ninja", "-S"')
    project.edit("build.py", "defines)], check=True)", "defines)], cwd=build_dir)")
    project.edit("build.py", 'subprocess.run(["cmake", "--build"', 'run_subprocess(["cmake", "--build"')
    project.edit("build.py", '"2"], check=True)', '"2"], env={})')
    project.cli("hook", "--ort_root", project.root)
    project.config.write_text(MATMUL)
    command = [sys.executable, project.path("build.py"), "--build_dir", project.folder, "--minimal_build"]
    command += ["--include_ops_by_config", project.config, "--cmake_extra_defines", *no_launchers]
    project.folder /= "MinSizeRel"
    return lambda expect=0: project.command(*command, expect=expect)


def test_the_hook_builds_again(misjudged, build_py):
    misjudged.append("matmul.cc", "#ifdef OPREDUCE_ERRORS_COMMON\n#error only the original compiles\n#endif")
    build_py()
    assert "link.py" not in (misjudged.folder / "build.ninja").read_text()
    compile_line, link_line = misjudged.repairs()
    assert "matmul.cc, since the edited file did not compile" in compile_line
    assert link_line == "opreduce: put back helper.cc, inner.cc, since a link lacked Helper(double)"
    assert "Inner(double)" in defined(misjudged.folder / "libonnxruntime.dylib")
    assert misjudged.decisions("source")["conv.cc"] == "drop"
    build_py()
    assert misjudged.repairs() == []
    # Nothing would repair a build that CMake configures by itself.
    assert "compiled as it is" in misjudged.command("cmake", misjudged.folder)


def test_the_hook_forgets_the_users_own_error(project, build_py):
    project.append("runner.cc", "#error my own")
    assert "my own" in build_py(expect=1)
    project.edit("runner.cc", "#error my own", "")
    build_py()
    assert project.decisions("source")["conv.cc"] == "drop"


def test_the_hook_configures_again(project, build_py, in_configure_step):
    in_configure_step("from opreduce.cmake.sources import Sources\nSources.__init__ = None")
    build_py()
    assert project.repairs() == ["opreduce: put back every source file, since CMake failed with the edits"]


def test_without_a_repair_the_edits_are_a_request(project, no_launchers):
    project.reduce(MATMUL)
    assert "compiled as it is: a failed build cannot be repaired" in project.configure(*no_launchers)
    project.reduce(MATMUL, "--enable", "without_repair")
    assert "gave up the repair" in project.configure()
    assert not project.build() & UNUSED
    # Nothing would notice a wrong guess.
    assert "compiled as it is" in project.configure("CMAKE_SHARED_LINKER_FLAGS=-undefined dynamic_lookup")


@pytest.mark.parametrize("generator", ["Xcode", "Visual Studio 17 2022"])
def test_an_ides_generator_has_no_launchers(project, generator):
    project.append_to_cmake(f'set(CMAKE_GENERATOR "{generator}")')
    project.reduce(MATMUL)
    assert f"compiled as it is: a failed build cannot be repaired under {generator}" in project.configure()


def test_msvcs_spelling_of_a_definition_counts(project, tmp_path):
    project.reduce(MATMUL)
    project.append_to_cmake('string(APPEND CMAKE_CXX_FLAGS " /DORT_MINIMAL_BUILD")')
    said = project.configure(*toolchains.clang_cl(tmp_path), "onnxruntime_MINIMAL_BUILD=OFF")
    assert "op_schemas: skipped, since a minimal build has none" in said


@pytest.mark.parametrize(
    ("message", "prefix", "name", "owner"),
    [
        (
            'a.lib(b.obj) : error LNK2019: unresolved external symbol "public: void __cdecl ns::Pool<float>::Run(int)'
            'const " (?Run@?$Pool@M@ns@@QEBAXH@Z) referenced in function "void __cdecl Go(void)" (?Go@@YAXXZ)',
            "",
            "Run",
            "Pool",
        ),
        (
            'b.obj : error LNK2001: Nicht aufgelöstes externes Symbol ""int ns::count" (?count@ns@@3HA)".',
            "",
            "count",
            "ns",
        ),
        ("b.obj : error LNK2019: unresolved external symbol MlasSum referenced in function Go", "", "MlasSum", ""),
        ("lld-link: error: undefined symbol: const ns::Pool::`vftable'", "", "Pool", "ns"),
        (
            'Undefined symbols for architecture arm64:\n  "_MlasSum", referenced from:\n      Go() in b.o',
            "_",
            "MlasSum",
            "",
        ),
        ("ld: Undefined symbols:\n  ns::Pool::Run(int), referenced from:\n      Go() in b.o", "_", "Run", "Pool"),
    ],
)
def test_the_wording_of_linkers_that_do_not_run_here(message, prefix, name, owner):
    (symbol,) = missing_symbols(message, {"symbol_prefix": prefix})
    assert parse_symbol(symbol)[:2] == (name, owner)
