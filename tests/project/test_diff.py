import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = ("--ort_root", "onnxruntime", "--enable_type_reduction")


def typed(op, *names):
    return op + json.dumps({"inputs": {"0": names}})


@pytest.fixture
def lines(cli):
    def run(*words):
        result = cli("diff", *words)
        assert result.status == 0, result.err
        return result.out.splitlines()[:-1]

    return run


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("ai.onnx;14;Add,Constant", "ai.onnx;17;add", []),
        ("ai.onnx;13;Add", "ai.onnx;14;Add", ["+ opset Add 14: b", "- opset Add 13: a"]),
        ("ai.onnx;14;" + typed("Add", "float"), "ai.onnx;14;Add", ["+ type Add every type (input 0): b"]),
        ("ai.onnx;14;Add", "!no_ops_specified_means_all_ops_are_required", ["+ op every op: b"]),
        ("ai.onnx;14;Add", "ai.onnx;14;Add\ncom.microsoft;1;Gelu", ["+ op com.microsoft:Gelu: b"]),
    ],
)
def test_two_configs(here, lines, old, new, expected):
    Path("a").write_text(old)
    Path("b").write_text(new)
    assert lines("a", "b") == expected


def test_each_model_that_is_responsible_is_named(cli, here, save_model, lines):
    save_model("old/a.onnx", "Relu")
    for name, op, dtype in (
        ("a", "Relu", "float"),
        ("b", "Relu", "double"),
        ("c", "Sigmoid", "float"),
        ("d|", "Sigmoid", "float"),
    ):
        save_model(f"new/{name}.onnx", op, dtype)
    assert lines("old", "new", *ROOT) == [
        "+ op Sigmoid: new/c.onnx, new/d|.onnx",
        "+ type Relu double (input 0, output 0): new/b.onnx",
        "+ kernel Relu cpu 14+ double: new/b.onnx",
        "+ kernel Sigmoid cpu 13+ float: new/c.onnx, new/d|.onnx",
    ]
    assert "| removed | Sigmoid | new/c.onnx, new/d\\|.onnx |" in cli("diff", "new", "old", "--format", "markdown").out


def test_a_build_folder_stands_for_what_it_holds(cli, here, lines):
    Path("a").write_text(f"ai.onnx;14;{typed('Add', 'float')},{typed('Transpose', 'float')}")
    cli("reduce", "a", *ROOT, "--cmake_build_dir", "old")
    assert lines("old", "a") == []
    Path("a").write_text(f"ai.onnx;14;{typed('Add', 'float', 'double')},{typed('Transpose', 'float', 'double')}")
    cli("reduce", "a", *ROOT, "--cmake_build_dir", "new")
    expected = ["+ type Add double: a", "+ type Transpose double (input 0): a", "+ kernel Add cpu 14+ double: a"]
    assert lines("old", "a") == lines("old", "new") == expected
    assert "Name that: ./new" in cli("diff", ".", "a").err.replace("\\", "/")
    Path("a").unlink()
    assert lines("old", "new") == [line.removesuffix(": a") for line in expected]
    shutil.rmtree("old/op_reduction.local")
    assert "--ort_root" in cli("diff", "old", "old").err


def test_a_dry_run_shows_only_what_would_change(cli, here, snapshot):
    words = ("reduce", "a", *ROOT, "--cmake_build_dir", "b")
    Path("a").write_text("ai.onnx;14;Add")
    cli(*words, "--use_cuda")
    assert cli(*words, "--use_cuda", "--dry_run").out == ""
    Path("a").write_text("ai.onnx;14;Add,Sigmoid")
    changed = [line for line in cli(*words, "--use_cuda", "--dry_run").out.splitlines() if line[:2] in ("+ ", "- ")]
    assert changed and all("Sigmoid" in line for line in changed)
    generated = here / "b/op_reduction.generated"
    subprocess.run(["git", "apply"], input=cli(*words, "--dry_run").out.encode(), cwd=generated, check=True)
    patched = snapshot(generated)
    cli(*words)
    assert snapshot(generated) == patched
