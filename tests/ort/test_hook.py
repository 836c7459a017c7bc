import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from opreduce.cli.build_py import reducer

LINE_FOR_EXTENSIONS = "ai.onnx.contrib;1;StringJoin,StringUpper"
SCRIPT = "tools/ci_build/build.py"
OLD_CALL = """\
import types
args = types.SimpleNamespace(use_cuda=False)
if True:
\t# a comment that stays
\tfrom reduce_op_kernels import reduce_ops  # noqa
\treduce_ops(config_path="required_ops.config", enable_type_reduction=True, use_cuda=False)
"""


@pytest.mark.parametrize("save", [bytes, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), bytes.rstrip])
def test_remove_gives_the_same_bytes(cli, tree, save):
    script = tree / SCRIPT
    script.write_bytes(original := save(script.read_bytes()))
    assert "+++ b/tools/ci_build/build.py" in cli("hook", "--ort_root", tree, "--dry_run").out
    assert script.read_bytes() == original
    cli("hook", "--ort_root", tree)
    hooked = script.read_bytes()
    assert b"opreduce.cli.build_py" in hooked
    assert "already" in cli("hook", "--ort_root", tree).out
    assert script.read_bytes() == hooked
    cli("hook", "--ort_root", tree, "--remove")
    assert script.read_bytes() == original


def test_the_call_of_an_in_place_release(cli, tree):
    (tree / "cmake/onnxruntime_providers.cmake").write_text("")
    (tree / SCRIPT).write_text(OLD_CALL)
    cli("hook", "--ort_root", tree)
    assert "reduced in place" in subprocess.check_output([sys.executable, SCRIPT], cwd=tree, text=True)


def test_onnxruntime_extensions_gets_a_config_that_it_reads(tree, tmp_path):
    (config := tmp_path / "ops.config").write_text(
        'ai.onnx;14;Add\n AI.onnx.contrib; 1; StringUpper{"inputs": {"0": ["string"]}}, StringJoin  # mine'
    )
    args = Namespace(include_ops_by_config=str(config), extensions_overridden_path="ext", build_dir=str(tmp_path))
    reduce_ops = reducer(str(tree / SCRIPT), args, [])
    for name in ("Debug", "Release"):
        plan = reduce_ops(args.include_ops_by_config, str(tmp_path / name), enable_type_reduction=True)
        assert any(one.kept and one.facts.get("op") == "Add" for one in plan.decisions)
        assert Path(args.include_ops_by_config).read_text().splitlines()[1:] == [LINE_FOR_EXTENSIONS]


def test_a_written_config_has_no_types_for_onnxruntime_extensions(cli, tmp_path):
    (config := tmp_path / "ops.config").write_text('ai.onnx.contrib;1;StringJoin,StringUpper{"inputs": {"0": "str"}}')
    assert LINE_FOR_EXTENSIONS in cli("config", config, "--enable_type_reduction").out.splitlines()


def test_without_opreduce_the_build_says_how_to_install_it(cli, tree):
    (tree / SCRIPT).write_text(OLD_CALL)
    cli("hook", "--ort_root", tree)
    result = subprocess.run([sys.executable, "-I", "-S", SCRIPT], cwd=tree, capture_output=True, text=True)
    assert (result.returncode, "-m pip install" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


@pytest.mark.parametrize(("text", "cause"), [("print(1)\n", "has no line"), ("def (\n", "build.py:1: is not valid")])
def test_an_unknown_script_is_left_alone(cli, tree, text, cause):
    (tree / SCRIPT).write_text(text)
    result = cli("hook", "--ort_root", tree)
    assert (result.status, cause in result.err, (tree / SCRIPT).read_text()) == (2, True, text)


def test_a_script_that_nests_too_deep_is_refused(cli, tree):
    (tree / "tools/ci_build/build.py").write_text("if a" + ".b" * 3000 + ":\n    pass\n")
    result = cli("hook", "--ort_root", tree)
    assert (result.status, "nests deeper" in result.err) == (2, True)
