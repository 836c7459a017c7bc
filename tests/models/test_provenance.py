import pytest
from model_builders import optimized, saved, unary

from opreduce.api.models import config
from opreduce.ort.checkout import Checkout
from opreduce.ort.selecting import select
from opreduce.ort.targets import target_of


@pytest.fixture
def knows(tmp_path, mini):
    def run(*texts):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.config").write_bytes(text.encode())
        paths = [tmp_path / f"{number}.config" for number in range(len(texts))]
        return select(paths, Checkout(mini)).knows_every_graph_op

    return run


def test_only_onnx_models_and_their_unedited_configs_name_every_graph_op(tmp_path, mini, knows):
    onnx, ort = saved(unary("Relu"), tmp_path / "m.onnx"), optimized(unary("Relu"), tmp_path / "m.ort")
    assert select([onnx], Checkout(mini)).knows_every_graph_op
    assert not select([onnx, ort], Checkout(mini)).knows_every_graph_op
    text = config([onnx]).facts["config"]
    assert knows(text)
    assert knows("\ufeff# Ours.\r\n" + text.replace("\n", " \r\n") + "\r\n")
    assert not knows(text, "ai.onnx;13;Add")
    for edited in (text + "ai.onnx;13;Add", text + text, text.replace("Relu", "Add"), text.replace("all", "basic"), ""):
        assert not knows(edited)
    assert not knows(config([onnx, ort]).facts["config"])


def test_a_merge_passes_on_what_its_configs_were_made_from(tmp_path, knows):
    onnx, first = saved(unary("Relu"), tmp_path / "m.onnx"), tmp_path / "first.config"
    first.write_text(config([onnx]).facts["config"])
    assert knows(config([first, onnx]).facts["config"])
    first.write_text("ai.onnx;13;Add")
    assert not knows(config([first, onnx]).facts["config"])


@pytest.mark.parametrize(
    ("system", "processor", "target"),
    [
        ("Android", "aarch64", "android-arm64"),
        ("Android", "armv7-a", "android-arm32"),
        ("Darwin", "arm64", "macos-arm64"),
        ("Darwin", "arm64;x86_64", None),
        ("iOS", "arm64", "ios-arm64"),
        ("Emscripten", "x86", "wasm"),
        ("Windows", "AMD64", "windows-x64"),
        ("Linux", "riscv64", None),
        ("FreeBSD", "amd64", None),
    ],
)
def test_the_target_of_a_cmake_build(system, processor, target):
    assert target_of(system, processor) == target
