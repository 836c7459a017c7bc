import os
import random
import subprocess
import sys

import pytest
from model_builders import conv, dense, model, ops_of, optimized, saved, types_of, unary

from opreduce.core.needs import Arg, Need, Origin
from opreduce.ort.config.parser import ALL_OPS, parse_config
from opreduce.ort.config.text import HEADER, config_text
from opreduce.ort.models.inputs import input_files


def op_lines(text):
    return [line for line in text.splitlines() if not line.startswith("#")]


def merged(cli, tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.config").write_text(text)
    result = cli("config", *sorted(tmp_path.glob("*.config")), "--enable_type_reduction")
    assert result.status == 0
    return result.out.removeprefix(HEADER + "\n"), result.err


def test_any_mix_of_inputs_in_any_order(cli, tmp_path):
    saved(dense(), tmp_path / "models/deep/dense.ONNX")
    optimized(unary("Abs"), tmp_path / "models/abs.ort")
    (tmp_path / "old.config").write_text("ai.onnx;13;Tile\n")
    inputs = [tmp_path / "models", tmp_path / "old.config"]
    status, expected, err = cli("config", *inputs)
    assert (status, err) == (0, "")
    assert op_lines(expected) == ["ai.onnx;13;Abs,Gemm,MatMul,Tile", "ai.onnx;14;Add,Relu", "com.microsoft;1;FusedGemm"]
    output = tmp_path / "new/out.config"
    assert cli("config", *reversed(inputs), "-o", output) == (0, "", f"{output}: 7 ops\n")
    assert output.read_text() == expected


def test_types_and_level(cli, tmp_path):
    path = saved(unary("Abs", "int32"), tmp_path / "m.onnx")
    result = cli("config", path, "--enable-type-reduction", "--optimization_level", "disable")
    assert op_lines(result.out) == ['ai.onnx;13;Abs{"inputs": {"0": ["int32_t"]}, "outputs": {"0": ["int32_t"]}}']


def test_a_model_is_known_by_its_content(cli, tmp_path):
    os.rename(optimized(unary("Abs"), tmp_path / "m.ort"), tmp_path / "a.bin")
    (tmp_path / "b.pb").write_bytes(unary("Neg").SerializeToString())
    assert ops_of(cli("config", tmp_path / "a.bin", tmp_path / "b.pb").out) == {"Abs", "Neg"}


def test_a_folder_leaves_out_hidden_files_and_survives_a_loop(tmp_path):
    for name in ("b.ort", "a/c.onnx", "._b.ort", ".venv/d.onnx", "e.config"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert input_files([tmp_path]) == [str(tmp_path / "b.ort"), str(tmp_path / "a/c.onnx")]


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda whole: b"", "is empty (0 bytes)"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (lambda whole: whole[: len(whole) // 2], "cut off"),
        (lambda whole: b"<!DOCTYPE html><html>Not found</html>", "download"),
    ],
)
def test_a_bad_model_gets_one_message_and_nothing_is_written(cli, tmp_path, suffix, spoil, message):
    path = optimized(dense(), tmp_path / f"m.{suffix}")
    path.write_bytes(spoil(path.read_bytes()))
    (tmp_path / "out.config").write_text("kept")
    status, out, err = cli("config", path, "-o", tmp_path / "out.config")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(f"{path}: ")
    assert message in err
    assert (tmp_path / "out.config").read_text() == "kept"


def test_bad_paths(cli, tmp_path):
    assert "holds no .onnx or .ort model" in cli("config", tmp_path).err
    (tmp_path / "failed.bin").touch()
    assert "is empty" in cli("config", tmp_path / "failed.bin").err
    path = saved(conv(), tmp_path / "model.onnx")
    assert "Did you mean 'model.onnx'?" in cli("config", tmp_path / "modle.onnx").err
    assert cli("config", path, "-o", path).status == 2
    assert path.read_bytes() == conv().SerializeToString()


def test_a_custom_name_that_no_config_can_hold(cli, tmp_path):
    made = model("g (float[4] x) => (float[4] y) { a = Abs(x) y = my.Op(a) }", imports=', "my": 1')
    made.graph.node[1].op_type = "Two, words"
    status, out, err = cli("config", saved(made, tmp_path / "m.onnx"))
    assert (status, ops_of(out)) == (0, {"Abs"})
    assert "'my:Two, words' is left out" in err


def test_merged_types_are_the_same_on_each_line(cli, tmp_path):
    first, second = 'ai.onnx;6;Abs{"inputs": {"0": ["float"]}}', 'ai.onnx;13;Abs{"inputs": {"0": ["int8"]}}'
    both = 'Abs{"inputs": {"0": ["float", "int8_t"]}}'
    assert merged(cli, tmp_path, first, second) == (f"ai.onnx;6;{both}\nai.onnx;13;{both}\n", "")
    assert merged(cli, tmp_path, first, "ai.onnx;13;Abs") == ("ai.onnx;6;Abs\nai.onnx;13;Abs\n", "")


def test_merged_directives(cli, tmp_path):
    floats, integers = "!globally_allowed_types;float\nai.onnx;13;Abs", "!globally_allowed_types;int8\nai.onnx;13;Neg"
    assert merged(cli, tmp_path, floats, integers)[0] == "!globally_allowed_types;float,int8_t\nai.onnx;13;Abs,Neg\n"
    out, err = merged(cli, tmp_path, floats, "ai.onnx;13;Neg")
    assert out == "ai.onnx;13;Abs,Neg\n"
    assert "keep every type" in err
    assert merged(cli, tmp_path, "ai.onnx;13;Neg", ALL_OPS)[0] == ALL_OPS + "\n"


def test_one_hot_is_written_as_triples(cli, tmp_path):
    made = model("g (int64[2] i, int32 d, float[2] v) => (float[?,?] y) { y = OneHot(i, d, v) }")
    out = cli("config", optimized(made, tmp_path / "m.ort"), "--enable_type_reduction").out
    assert out.endswith('OneHot{"custom": [["int64_t", "float", "int32_t"]]}\n')
    assert types_of(parse_config(out, with_types=True), "OneHot", "Input", 1) == {"int32_t"}


def test_the_written_config_is_never_narrower_than_a_need():
    draw, names = random.Random(0), ["float", "int8_t", "bool", "Int4x2"]
    args = [Arg("Input", 0), Arg("Input", 1), Arg("Input", 2), Arg("Output", 0)]
    for _ in range(300):
        needs = [
            Need(
                "ai.onnx",
                draw.choice(["Add", "OneHot"]),
                draw.choice([9, 11]),
                Origin("m"),
                tuple((arg, frozenset({draw.choice(names)})) for arg in args if draw.random() < 0.85),
            )
            for _ in range(draw.randint(1, 4))
        ]
        text = config_text(needs)
        read = parse_config(text, with_types=True)
        assert config_text(reversed(needs)) == config_text(read) == text
        for need in needs:
            same = [one for one in read.of(need.domain, need.op) if one.opset == need.opset]
            assert any(all(types >= (need.types_of(arg) or {None}) for arg, types in one.types) for one in same)


@pytest.mark.parametrize("name", ["a.config", "a.ort"])
def test_light_inputs_load_nothing_heavy(tmp_path, name):
    (tmp_path / "a.config").write_text("ai.onnx;13;Abs")
    optimized(dense(), tmp_path / "a.ort")
    code = """
import sys
before = set(sys.modules)
from opreduce.ort.models.inputs import read_needs
read_needs(sys.argv[1:], with_types=True)
print(*set(sys.modules) - before)"""
    loaded = set(subprocess.check_output([sys.executable, "-c", code, tmp_path / name], text=True).split())
    assert not loaded & {"dataclasses", "pathlib", "rich", "onnx", "onnxruntime", "numpy", "flatbuffers", "subprocess"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_progress_bar_shows_on_a_terminal_only(tmp_path):
    # The config comes through a pipe, so the work lasts until the bar has been seen.
    os.mkfifo(tmp_path / "slow[x].config")
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "opreduce", "config", tmp_path / "slow[x].config"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        while b"slow[x].config" not in shown:
            shown += os.read(ours, 4096)
        (tmp_path / "slow[x].config").write_text("ai.onnx;13;Abs")
        assert process.communicate()[0].decode() == f"{HEADER}\nai.onnx;13;Abs\n"
    os.close(ours)
    assert b"0/1" in shown
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as process:
        (tmp_path / "slow[x].config").write_text("ai.onnx;13;Abs")
        assert process.communicate()[1] == b""
