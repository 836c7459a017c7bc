import json
import shutil
import subprocess
from argparse import Namespace
from pathlib import Path

import onnxruntime
import pytest

from opreduce.api.project import load_project
from opreduce.cli.build_py import reducer
from opreduce.ort.step.folder import OrtFolder
from opreduce.ort.step.request import recorded_request, request_as_recorded

FILE = """\
version: 1
ort_root: onnxruntime
configs: [relu.config]
keep: First
enable_type_reduction: true
targets:
  phone:
    platform: android-arm64
    providers: [xnnpack, nnapi]
    configs: [softmax.config]
    cmake_build_dir: build/phone
  wasm:
    enable_type_reduction: false
    optimization_level: basic
    cmake_build_dir: build/wasm
"""


@pytest.fixture
def project(here):
    (here / "onnxruntime/onnxruntime/core/providers/nnapi").mkdir()
    for op in ("Relu", "Softmax", "Sigmoid"):
        Path(f"{op.lower()}.config").write_text(f"ai.onnx;14;{op}\n")
    (path := here / "opreduce.yaml").write_text(FILE)
    return path


def test_each_target_is_reduced_from_any_folder_below(cli, project, here, monkeypatch, kept_ops):
    (here / "app").mkdir()
    monkeypatch.chdir(here / "app")
    assert "+++ b/wasm/onnxruntime/" in cli("reduce", "--dry_run").out
    result = cli("reduce")
    assert "phone: xnnpack: kept" in result.out and "wasm: xnnpack" not in result.out
    assert (kept_ops(here / "build/phone"), kept_ops(here / "build/wasm")) == ({"Relu", "Softmax"}, {"Relu"})
    assert "needed by ../softmax.config:1" in cli("explain", "Softmax", "--target", "phone").out
    assert cli("hook").status == 0
    assert "registrations of cpu" in cli("lint", "--provider", "cpu").out


def test_values_replace_and_lists_add(project):
    phone, wasm = load_project(keep=["Second"], optimization_level="all")
    assert (phone.options.enable_type_reduction, wasm.options.enable_type_reduction) == (True, False)
    assert (wasm.options.keep, wasm.options.optimization_level) == (("First", "Second"), "all")
    assert (phone.options.target, wasm.options.target) == ("android-arm64", "wasm")


def test_cmake_gets_the_flags_that_a_key_implies(cli, project):
    project.write_text(FILE + "    smallest: true\n")
    cli("reduce", "--target", "wasm")
    folder = OrtFolder("build/wasm")
    assert recorded_request(folder).options == request_as_recorded(folder).options


def test_flags_override_the_file(cli, project, kept_ops):
    assert "several targets" in cli("reduce", "--cmake_build_dir", "other").err
    cli("reduce", project, "sigmoid.config", "--target", "wasm", "--cmake_build_dir", "other")
    assert (kept_ops("other"), Path("build").exists()) == ({"Relu", "Sigmoid"}, False)
    assert "Did you mean 'phone'?" in cli("reduce", "--target", "phon").err


@pytest.mark.parametrize("name", ["relu.config", "relu.yaml"])
def test_a_command_with_inputs_does_not_read_it(cli, project, name, kept_ops):
    project.write_text("version: [")
    Path(name).write_text("# note: this is a config\nai.onnx;14;Relu\n")
    assert cli("reduce", name, "--ort_root", "onnxruntime", "--cmake_build_dir", "b").status == 0
    assert kept_ops("b") == {"Relu"}
    assert cli("config", name).status == 0


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("configs: [relu", "confgs: [relu", 3, "Did you mean 'configs'?"),
        ("    platform:", "    target:", 8, "Did you mean 'platform'?"),
        ("android-arm64", "android", 8, "android-arm64"),
        ("version: 1", "version: 2\nlater_key: 1", 1, "Upgrade opreduce"),
        ("version: 1\n", "", 1, "'version: 1'"),
        ("reduction: true", "reduction: maybe", 5, "true"),
        ("keep: First", "budget: 1,500 MB", 4, "not a clear size"),
        ("keep: First", "library: [a, b]", 4, "one value"),
        ("keep: First", 'library: "a\\0"', 4, "control character"),
        ("[softmax.config]", "[sofmax.config]", 10, "Did you mean 'softmax.config'?"),
        ("build/wasm", "build/phone", 11, "overwrite each other"),
        ("  wasm:", "  models: a\n  wasm:", 12, "indent"),
        (FILE, "", 1, "'version: 1'"),
    ],
)
def test_a_fault_gets_its_line_and_fix(cli, project, old, new, line, said):
    project.write_text(FILE.replace(old, new))
    result = cli("reduce")
    assert (result.status, result.out, Path("build").exists()) == (2, "", False)
    assert result.err.startswith(f"opreduce.yaml:{line}: ") and said in result.err


def test_a_file_as_windows_saves_it(project):
    clean = [one._replace(places={}) for one in load_project()]
    typed = FILE.replace("build/", ".\\build\\").replace("true", "True").replace("ort_root", "ort-root")
    project.write_bytes(b"\xef\xbb\xbf" + typed.replace("\n", "\r\n").encode())
    assert [one._replace(places={}) for one in load_project()] == clean


def test_init_sorts_its_inputs_and_replaces_nothing(cli, here, save_model):
    save_model("my models/#1: a.onnx", "Relu")
    Path("a.config").write_text("ai.onnx;14;Add")
    assert cli("init", "my models/#1: a.onnx", here / "a.config").status == 0
    [target] = load_project()
    assert (target.models, target.configs, target.ort_root) == (("my models/#1: a.onnx",), ("a.config",), "onnxruntime")
    before = Path("opreduce.yaml").read_bytes()
    assert (cli("init", "a.config").status, Path("opreduce.yaml").read_bytes()) == (2, before)


def test_check_holds_the_models_against_each_targets_configs(cli, project, save_model):
    save_model("m.onnx", "Softmax")
    cli("convert", "m.onnx")
    project.write_text(FILE + "models: m.ort\n")
    result = cli("check", "--format", "json")
    found = [(one["target"], one["op"]) for one in json.loads(result.out)["findings"]]
    assert (result.status, found) == (1, [("wasm", "Softmax")])
    assert cli("check", "--config", "softmax.config").status == 0
    assert "is no .onnx or .ort model" in cli("check", "relu.config").err


@pytest.mark.parametrize(
    ("flags", "folder", "expected"),
    [
        ({"android": True, "android_abi": "arm64-v8a"}, "elsewhere", {"Relu", "Softmax"}),
        ({"build_wasm": True}, "elsewhere", {"Relu"}),
        ({}, "build/phone", {"Relu", "Softmax"}),
    ],
)
def test_build_py_finds_its_target(project, here, kept_ops, flags, folder, expected):
    args = Namespace(include_ops_by_config="opreduce.yaml", **flags)
    reducer(str(here / "onnxruntime/tools/ci_build/build.py"), args, [])("opreduce.yaml", folder)
    assert kept_ops(folder) == expected


def test_build_py_does_not_guess_a_target(project, here, capfd):
    args = Namespace(include_ops_by_config="opreduce.yaml", android=True, android_abi="x86")
    with pytest.raises(SystemExit):
        reducer(str(here / "onnxruntime/tools/ci_build/build.py"), args, [])("opreduce.yaml", "elsewhere")
    assert 'OPREDUCE_FLAGS="--target NAME"' in capfd.readouterr().err


@pytest.mark.skipif(not shutil.which("c++"), reason="CMake needs a compiler to configure")
def test_cmake_notices_a_change_of_the_file(cli, project, here, kept_ops):
    project.write_text(
        "version: 1\nort_root: onnxruntime\ncmake_build_dir: b\nbuild_kind: full\nconfigs:\n- relu.config\n"
    )
    cli("reduce")
    include = f"-DCMAKE_PROJECT_onnxruntime_INCLUDE={here}/b/op_reduction.generated/opreduce.cmake"
    subprocess.run(["cmake", "-S", "onnxruntime/cmake", "-B", "b", "-G", "Ninja", include], check=True)
    assert (cli("reduce", "--dry_run").out, cli("diff", "b").out) == ("", "no change\n")
    project.write_text(project.read_text() + "- sigmoid.config\n")
    subprocess.run(["cmake", "--build", "b", "--target", "build.ninja"], check=True)
    assert kept_ops("b") == {"Relu", "Sigmoid"}


def test_an_empty_project_file_is_not_an_empty_config(cli, project):
    project.write_text("")
    assert "has no version" in cli("reduce", project, "--ort_root", "onnxruntime", "--cmake_build_dir", "b").err


def test_a_provider_flag_does_not_outdate_the_converted_models(cli, project, save_model, kept_ops):
    save_model("m.onnx", "Softmax")
    project.write_text("version: 1\nort_root: onnxruntime\nmodels: m.onnx\nconverted: ort\ncmake_build_dir: b\n")
    cli("convert")
    assert (cli("reduce", "--provider", "xnnpack").status, kept_ops("b")) == (0, {"Softmax"})


def test_config_and_verify_take_the_projects_models(cli, project, save_model):
    save_model("m.onnx", "Softmax")
    project.write_text("version: 1\nmodels: m.onnx\nconfigs: relu.config\n")
    assert cli("config").out.endswith("ai.onnx;13;Softmax\n")
    assert "has no 'library'" in cli("verify").err
    project.write_text(project.read_text() + f"library: {json.dumps(onnxruntime.__path__[0])}\n")
    result = cli("verify")
    assert (result.status, "1 model" in result.out) == (0, True)
