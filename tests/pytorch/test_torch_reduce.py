"""`torch reduce` on a miniature of ExecuTorch's build, with real compiles."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"
MINIATURE = Path(__file__).parents[2] / "fixtures" / "executorch_app"


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(MINIATURE, tmp_path / "my app"))
    shutil.copy(DATA / "mixed.pte", "model.pte")


@pytest.fixture
def reduce(cli):
    folders = "--executorch_root", "executorch", "--cmake_build_dir", "build"
    return lambda *words: cli("torch", "reduce", *words, *folders)


def run(*words):
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def configure(reduced, source=".", generator="Ninja"):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("needs Linux and g++")
    definitions = shlex.split(reduced.out.partition("command: ")[2])
    return run("cmake", "-G", generator, "-S", source, "-Bbuild", f"-DPYTHON_EXECUTABLE={sys.executable}", *definitions)


def build():
    run("cmake", "--build", "build")
    return run("build/app").splitlines()


def compiled():
    report = json.loads(Path("build/op_reduction.local/sources/report.json").read_text())
    kept = (Path(one["subject"]) for one in report["decisions"] if one["decision"] == "keep")
    return {path.name for path in kept if path.suffix == ".cpp"}


def test_build_has_only_what_the_models_need_and_follows_them(reduce, snapshot):
    before = snapshot(Path("executorch"))
    Path("more.txt").write_text("executorch_prim::mul.Scalar\n")
    assert "compiling 5 of the runtime's 7 source files" in configure(reduce("model.pte", "more.txt"))
    assert build() == [
        "prim executorch_prim::mul.Scalar",
        "aten::add.out Half Float",
        "aten::cat.out Half Float",
        "aten::mul.out Float",
        "dim_order_ops::_to_dim_order_copy.out Half Float Long",
    ]
    assert compiled() == {"op_add.cpp", "op_cat.cpp", "op_mul.cpp", "op_copy.cpp", "shapes.cpp"}

    # The kernel of square switches under the name of mul, so mul keeps the dtypes that square may need.
    Path("more.txt").write_text("aten::square.out\n")
    lines = build()
    assert {"aten::square.out Half Float Long", "aten::mul.out Half Float Long"} < set(lines)
    assert "prim executorch_prim::mul.Scalar" not in lines
    assert snapshot(Path("executorch")) == before


def test_a_source_that_the_application_calls_unseen_is_put_back(reduce):
    Path("main.cpp").write_text('void hidden() asm("_Z8tanh" "_outv");\nint main() { hidden(); }\n')
    configure(reduce("model.pte"))
    assert "op_tanh.cpp" not in compiled()
    assert "tanh" in build()[-1]
    assert "op_tanh.cpp" in compiled()


def test_libraries_alone_are_proved_by_a_link(reduce):
    """ExecuTorch is the project, with Makefiles and no program."""
    path = Path("executorch/CMakeLists.txt")
    links = "target_link_libraries(portable_ops_lib portable_kernels)\n"
    path.write_text(f"cmake_minimum_required(VERSION 3.19)\n{path.read_text()}{links}")
    configure(reduce("model.pte"), source="executorch", generator="Unix Makefiles")
    assert "Built target opreduce_probe" in run("cmake", "--build", "build")
    assert "op_tanh.cpp" not in compiled()


def test_the_flatbuffers_compiler_gets_a_precompiled_header(reduce):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.19)\nproject(FlatBuffers CXX)\n"
        "add_executable(flatc src/idl_parser.cpp src/util.cpp)\n",
        "include/flatbuffers/idl.h": "#define PRECOMPILED 0\n",
        "src/idl_parser.cpp": "int main() { return PRECOMPILED; }\n",
        "src/util.cpp": "int PRECOMPILED;\n",
    }
    for name, text in files.items():
        Path("flatbuffers", name).parent.mkdir(parents=True, exist_ok=True)
        Path("flatbuffers", name).write_text(text)
    with open("executorch/CMakeLists.txt", "a") as project:
        project.write("include(ExternalProject)\n")
        project.write('ExternalProject_Add(flatbuffers_ep SOURCE_DIR "${CMAKE_SOURCE_DIR}/flatbuffers"\n')
        project.write('  INSTALL_COMMAND "")\n')
    configure(reduce("model.pte"))
    assert "cmake_pch" in run("cmake", "--build", "build", "--target", "flatbuffers_ep")


def test_options_keep_dtypes_and_sources_also_after_an_upgrade(reduce):
    reduced = reduce("model.pte", "--all_dtypes", "--all_sources")
    with open("build/op_reduction.generated/opreduce.cmake", "a") as include:
        include.write("# as an earlier version of opreduce wrote it\n")
    assert "compiled as it is: --all_sources" in configure(reduced)
    assert [line for line in build() if "aten::mul" in line or "tanh" in line] == ["aten::mul.out Half Float Long"]


def test_changed_code_generation_gives_a_whole_build(reduce):
    path = Path("executorch/kernels/portable/CMakeLists.txt")
    path.write_text(path.read_text().replace("_oplist_yaml", "_selection"))
    assert "no op library of this build took the selection" in configure(reduce("model.pte"))
    assert "aten::tanh.out tanh" in build()


def test_op_without_a_kernel_is_named(reduce):
    Path("ops.txt").write_text("aten::tan.out executorch_prim::mul.Scalar")
    [warning] = reduce("ops.txt").err.splitlines()
    assert warning.endswith("no kernel for aten::tan.out. Link a library that has one. Did you mean 'aten::tanh.out'?")


@pytest.mark.parametrize(
    ("name", "message"), [("mixed.ptl", "Pass the .pte"), ("mixed.pt2", "Pass the .pte"), ("none.pte", "not a file")]
)
def test_bad_input_writes_nothing(reduce, name, message):
    result = reduce(DATA / name)
    assert (result.status, Path("build").exists()) == (2, False)
    assert message in result.err


def test_wrong_root(cli):
    result = cli("torch", "reduce", "model.pte", "--executorch_root", ".", "--cmake_build_dir", "build")
    assert result.status == 2
    assert "Name the top folder of ExecuTorch" in result.err


def test_command_in_the_docs(cli):
    page = (DATA.parents[2] / "docs/pytorch.md").read_text()
    [command] = re.findall(r"^opreduce (torch reduce.*)", page, re.MULTILINE)
    shutil.copy(DATA / "mixed.pte", "other.pte")
    result = cli(*shlex.split(command))
    assert result.status == 0
    assert result.out.partition("command: ")[2].strip("'\n").replace(str(Path.cwd()), "$PWD") in page
