import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from opreduce.api.models import read_needs

CONV = "g (float[1,8,8,8] x) => (float[1,8,6,6] y) { a = Conv(x, w) y = Relu(a) }"
QUANTIZED = """g (float[2,8] x) => (float[2,8] y) {
    q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) v = DequantizeLinear(w, s, z) m = MatMul(d, v)
    r = QuantizeLinear(m, s, z) y = DequantizeLinear(r, s, z) }"""
WEIGHTS = np.linspace(-1, 1, 8 * 8 * 3 * 3, dtype=np.float32).reshape(8, 8, 3, 3)


def save(path, graph, external=False, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    model.metadata_props.add(key="labels", value="cat,dog")
    onnx.save(model, path, save_as_external_data=external, location="weights.bin")


def saved_ops(path):
    return {need.op for need in read_needs([path], with_types=False) if need.origin.is_certain}


def test_the_result_gives_the_same_output_and_follows_its_weights(cli, here):
    data = {"x": np.linspace(0, 1, 512, dtype=np.float32).reshape(1, 8, 8, 8)}
    save("m.onnx", CONV, external=True, w=WEIGHTS)
    for weights in (WEIGHTS, -WEIGHTS):
        Path("weights.bin").write_bytes(weights.tobytes())
        assert "1 converted" in cli("convert", "m.onnx", "-o", "out", "--target", "linux-x64").out
        source, result = map(onnxruntime.InferenceSession, ("m.onnx", "out/m.ort"))
        np.testing.assert_allclose(result.run(None, data), source.run(None, data), atol=1e-4)
    assert result.get_modelmeta().custom_metadata_map == {"labels": "cat,dog"}


@pytest.mark.parametrize(
    ("flags", "ops"),
    [
        ("--target linux-x64", {"FusedConv"}),
        ("--provider nnapi", {"Conv", "Relu"}),
        ("--provider xnnpack --build_kind basic", {"FusedConv"}),
        ("--optimization_level basic", {"Conv", "Relu"}),
    ],
)
def test_style_and_level(cli, here, flags, ops):
    save("m.onnx", CONV, w=WEIGHTS)
    assert cli("convert", "m.onnx", *flags.split()).status == 0
    assert saved_ops("m.ort") == ops


@pytest.mark.parametrize(("target", "dtype"), [("android-arm64", "int8_t"), ("wasm", "uint8_t")])
def test_int8_stays_only_for_arm(cli, here, target, dtype):
    save("m.onnx", QUANTIZED, s=np.float32(0.5), z=np.int8(0), w=np.ones((8, 8), np.int8))
    cli("convert", "m.onnx", "--target", target)
    [need] = read_needs(["m.ort"], with_types=True).of("ai.onnx", "QLinearMatMul")
    assert need.types_of(("Input", 0)) == {dtype}


def test_only_what_changed_is_converted(cli, here, save_model, monkeypatch):
    for name in ("a", "b", "sub/a"):
        save_model(f"one/models/{name}.onnx", "Relu")
    assert "3 converted" in cli("convert", "one/models", "-o", "one/out").out
    monkeypatch.chdir(shutil.copytree("one", "a clone", copy_function=shutil.copy))
    assert "3 unchanged" in cli("convert", "models", "-o", "out").out
    save_model("models/sub/a.onnx", "Sigmoid")
    Path("out/b.ort").unlink()
    assert "2 converted, 1 unchanged" in cli("convert", "models", "-o", "out").out
    assert saved_ops("out/sub/a.ort") == {"Sigmoid"}
    assert "3 converted" in cli("convert", "models", "-o", "out", "--optimization_style", "Runtime").out


def test_what_the_checkout_could_not_load_is_refused(cli, here, save_model):
    for name, op, dtype in (("good", "Relu", "float"), ("op", "Tanh", "float"), ("type", "Sigmoid", "double")):
        save_model(f"models/{name}.onnx", op, dtype)
    result = cli("convert", "models", "--ort_root", "onnxruntime")
    assert (result.status, [path.name for path in Path("models").glob("*.ort")]) == (1, ["good.ort"])
    assert "op.onnx: this checkout has no kernel for ai.onnx Tanh" in result.out
    assert "Sigmoid at opset 13 with double" in result.out


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("models/z.onnx", b"\x08\x08\x3a\x7f", "cannot be converted"),
        ("models/z.onnx", b"version https://git-lfs", "git lfs pull"),
        ("out/a.ort", b"my notes", "would be overwritten"),
        ("more/a.onnx", b"\x08", "would both be converted"),
    ],
)
def test_bad_input_writes_nothing(cli, here, save_model, snapshot, path, content, said):
    save_model("models/a.onnx", "Relu")
    save_model("more/b.onnx", "Relu")
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content)
    before = snapshot(here)
    result = cli("convert", "models", "more", "-o", "out")
    assert (result.status, said in result.err, snapshot(here) == before) == (2, True, True)


def test_a_minimal_build_says_that_it_needs_ort(cli, here, save_model):
    save_model("m.onnx", "Relu")
    words = ("reduce", "m.onnx", "--ort_root", "onnxruntime", "--cmake_build_dir", "b")
    assert "only .ort models, and not m.onnx. Make those with 'opreduce convert'" in cli(*words).out
    assert ".ort" not in cli(*words, "--is_extended_minimal_build_or_higher").out
