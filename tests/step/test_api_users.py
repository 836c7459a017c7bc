"""Who counts as a caller of the C API: a language binding, or the sources of a WebAssembly module."""

import pytest

from opreduce.ort.checkout import Checkout
from opreduce.ort.passes.api_table import entries_used_by

OPTIONAL = {"PrintKernels", "PrintSchemas", "PrintTypes", "CountCalls"}
# The field Counter is the table's CountCalls.
CSHARP = """
#if OLD
public class OrtApi
#else
public struct OrtApi
#endif
{
    public IntPtr CreateStatus;
    public IntPtr GetErrorMessage;  // a comment
    public IntPtr PrintKernels;
    public IntPtr PrintSchemas;
    public IntPtr PrintTypes;
    public IntPtr Run;
    public IntPtr Counter;
}
static class Native { static OrtApi api_; static Native() { Fetch(api_.PrintTypes); Fetch(api_.Counter); } }
"""
# As C# does: it fetches each entry by its place, and then calls one.
BY_POSITION = """
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include "core/session/onnxruntime_c_api.h"
int main(int, char** argv) {
  OrtStatus* (*entries[7])(int*);
  std::memcpy(entries, OrtGetApiBase(), sizeof entries);
  for (auto entry : entries) if (!entry) return 3;
  int count = 0;
  OrtStatus* status = entries[std::atoi(argv[1])](&count);
  std::puts(status ? OrtGetApiBase()->GetErrorMessage(status) : "done");
}
"""
MODULE = """
set(CMAKE_SYSTEM_NAME Emscripten)
add_library(other STATIC ../other.cc)
add_subdirectory(external/ops)
add_executable(onnxruntime_webassembly ../onnxruntime/wasm/api.cc)
target_link_libraries(onnxruntime_webassembly PRIVATE ${libraries} other ops)
"""
INCLUDE = '#include "core/session/onnxruntime_cxx_api.h"\n'


@pytest.fixture
def bindings(project):
    project.write("java/src/main/native/session.c", "void f(const OrtApi* api) { api->PrintKernels(); }")
    project.write("objectivec/session.mm", "void f(Ort::Session& session) { session.Calls(nullptr); }")
    project.write("objectivec/test/session_test.mm", "Ort::GetApi().PrintSchemas();")
    project.write("csharp/src/Microsoft.ML.OnnxRuntime/Native/Methods.cs", CSHARP)
    return project


@pytest.mark.parametrize(
    ("app", "used"),
    [
        ("import ai.onnxruntime.*", {"PrintKernels"}),
        ("let env = try ORTEnv(loggingLevel: .warning)", {"CountCalls"}),
        ("using Microsoft.ML.OnnxRuntime;", {"PrintTypes", "CountCalls"}),
        ("import ai.onnxruntime.OrtSession; api->PrintSchemas();", {"PrintKernels", "PrintSchemas"}),
        ("const OrtApi* api = ORT_API;", set()),
    ],
)
def test_a_binding_calls_for_the_application(bindings, tmp_path, app, used):
    (tmp_path / "app").write_text(app)
    assert entries_used_by((str(tmp_path / "app"),), Checkout(bindings.root)) & OPTIONAL == used


def test_a_struct_that_is_not_understood_keeps_every_entry(bindings, tmp_path):
    bindings.edit("Methods.cs", "public IntPtr Run;", "public nint Run;")
    (tmp_path / "App.cs").write_text("using Microsoft.ML.OnnxRuntime;")
    assert {"PrintKernels", "PrintSchemas"} < entries_used_by((str(tmp_path / "App.cs"),), Checkout(bindings.root))


def test_a_checkout_without_the_binding_is_refused(cli, mini, tmp_path):
    (tmp_path / "App.kt").write_text("import ai.onnxruntime.OrtSession")
    words = ("--ort_root", mini, "--cmake_build_dir", tmp_path / "build", "--api_used_by", tmp_path / "App.kt")
    result = cli("reduce", mini / "required_ops.config", *words)
    assert (result.status, "uses the Java binding" in result.err, (tmp_path / "build").exists()) == (2, True, False)


def test_a_dropped_entry_keeps_its_place_and_stops_only_when_called(bindings, tmp_path):
    (tmp_path / "App.cs").write_text("using Microsoft.ML.OnnxRuntime;")
    bindings.write("samples/runner.cc", BY_POSITION)
    bindings.reduce("ai.onnx;14;Add", "--api_used_by", tmp_path / "App.cs")
    bindings.configure()
    bindings.build()
    assert bindings.run("6") == ["done"]
    assert bindings.run("2") == ["OrtApi::PrintKernels was left out of this build by opreduce --api_used_by"]


@pytest.fixture
def module(project):
    """Is only configured, so the host's compiler will do."""
    project.write("cmake/CMakeLists.txt", (project.root / "cmake/CMakeLists.txt").read_text() + MODULE)
    project.write("onnxruntime/wasm/api.cc", INCLUDE + "void OrtList() { Ort::GetApi().PrintKernels(); }")
    project.write("other.cc", "")
    project.write("samples/runner.cc", "int main() {}")
    project.write("cmake/external/ops/CMakeLists.txt", "add_library(ops STATIC ops.cc)")
    project.write("cmake/external/ops/ops.cc", "")
    project.reduce("ai.onnx;14;Add")
    return project


def dropped(project, *options):
    project.configure("onnxruntime_BUILD_SHARED_LIB=OFF", *options)
    return {name.removeprefix("OrtApi::") for name in project.edits("api_table")}


def test_a_module_keeps_what_any_of_its_sources_calls(module):
    assert dropped(module) == OPTIONAL - {"PrintKernels"}
    module.write("other.cc", INCLUDE + "void List(const OrtApi* api) { api->PrintTypes(); }")
    module.append("debug_dump.cc", INCLUDE + "void Unreached(Ort::Session& session) { session.Calls(nullptr); }")
    assert dropped(module) == {"PrintSchemas"}


@pytest.mark.parametrize(
    ("file", "text", "options", "reason"),
    [
        ("ops.cc", "void Make(const struct OrtApi* api);", [], "the library ops may call"),
        ("api.cc", "void OrtInit() { RegisterCustomOps(); }", [], "with RegisterCustomOps in onnxruntime/wasm/api.cc"),
        ("api.cc", "", ["CMAKE_CXX_FLAGS=-DENABLE_EXTENSION_CUSTOM_OPS"], "onnxruntime-extensions calls"),
        ("api.cc", "", ["CMAKE_EXE_LINKER_FLAGS=-Wl,-u,OrtGetApiBase"], "with OrtGetApiBase in the link"),
    ],
)
def test_a_module_with_unknown_callers_keeps_every_entry(module, file, text, options, reason):
    module.append(file, text)
    assert dropped(module, *options) == set()
    assert reason in " ".join(module.output.split())


def test_a_static_library_keeps_every_entry(module):
    lists = module.root / "cmake/CMakeLists.txt"
    lists.write_text(lists.read_text().replace("onnxruntime_webassembly", "a_test_program"))
    assert dropped(module) == set()
    assert "api_table: skipped, since the application is not part of this build" in " ".join(module.output.split())
