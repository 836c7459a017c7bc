"""After each of these, the next build gives what a clean one would."""

import os
import shutil
import subprocess
import sys

import pytest

import opreduce

MATMUL = "ai.onnx;13;MatMul"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_source_saved_while_cmake_configures(project, in_configure_step, generator):
    in_configure_step(f"""
import pathlib
from opreduce.cmake import step
writing = step.write
def write(plan):
    source = pathlib.Path({str(project.path("matmul.cc"))!r})
    if "+ 100" not in source.read_text():
        source.write_text(source.read_text().replace("MlasGemm(input.value)", "MlasGemm(input.value) + 100"))
    return writing(plan)
step.write = write
""")
    project.reduce(MATMUL)
    project.configure(generator=generator)
    project.build()
    assert project.matmul() == 109
    assert project.build() == set()


def test_a_header_created_after_its_include(project):
    project.write("onnxruntime/core/framework/later.cc", "double Later(double v) { return v + 7; }")
    project.make_matmul("CallLater(value)", '#include "core/framework/later.h"')
    project.reduce(MATMUL)
    project.configure()
    header = "#pragma once\ndouble Later(double);\ninline double CallLater(double v) { return Later(v); }"
    project.write("onnxruntime/core/framework/later.h", header)
    project.build()
    assert (project.repairs(), project.matmul()) == ([], 10)


def test_an_older_file_moved_over_the_config(project, tmp_path):
    (tmp_path / "old.config").write_text("ai.onnx;13;Resize")
    os.utime(tmp_path / "old.config", (1e9, 1e9))
    project.reduce(MATMUL)
    project.configure()
    os.replace(tmp_path / "old.config", project.config)
    project.build()
    assert project.run("Resize", "float", "2") == ["20"]


def test_a_model_added_in_a_new_subfolder(project, tmp_path, write_model):
    (tmp_path / "models/empty").mkdir(parents=True)
    write_model(tmp_path / "models/first.onnx", "Sigmoid")
    project.reduce(tmp_path / "models")
    project.configure()
    (tmp_path / "models/empty/new").mkdir()
    write_model(tmp_path / "models/empty/new/second.onnx", "Relu")
    project.build()
    assert project.run("Relu", "float", "-2") == ["0"]


def test_a_copied_build_folder(project):
    project.reduce(MATMUL)
    project.configure()
    first = project.folder
    project.folder = shutil.copytree(first, first.with_name("copy"))
    (project.folder / "CMakeCache.txt").unlink()
    project.configure()
    shutil.rmtree(first)
    project.build()
    assert project.matmul() == 9


def test_another_install(project, tmp_path, monkeypatch):
    project.reduce(MATMUL)
    assert "another install" not in project.configure()
    other = shutil.copytree(os.path.dirname(opreduce.__file__), tmp_path / "other/opreduce")
    registry = other / "ort/passes/registry.py"
    registry.write_text(registry.read_text().replace("matched nothing", "another install"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "other"))
    assert "another install" in project.configure()


def test_a_folder_that_another_version_reduced(project):
    project.reduce(MATMUL)
    include = project.folder / "op_reduction.generated/opreduce.cmake"
    include.write_text(include.read_text().replace("function(opreduce_leave_out", "function(opreduce_older_name"))
    project.configure()
    project.build()
    assert project.matmul() == 9


def test_a_piped_config(project):
    command = [sys.executable, "-m", "opreduce", "reduce", "/dev/stdin", "--ort_root", project.root]
    subprocess.run([*command, "--cmake_build_dir", project.folder], input=MATMUL, text=True, check=True)
    project.configure()
    assert project.decisions("source")["matmul.cc"] == "keep"


def test_build_py_without_a_config_builds_everything(project):
    script = [sys.executable, project.root / "tools/ci_build/build.py", "--build_dir", project.folder]
    project.folder /= "MinSizeRel"
    project.reduce(MATMUL)
    include = f"CMAKE_PROJECT_onnxruntime_INCLUDE={project.folder}/op_reduction.generated/opreduce.cmake"
    project.command(*script, "--minimal_build", "--cmake_extra_defines", include)
    assert project.run("Resize", "float", "2", expect=1) == ["no kernel"]
    project.command(*script, "--minimal_build")
    assert project.run("Resize", "float", "2") == ["20"]
