import importlib.util
import os

import numpy as np
import onnx
import pytest
from model_builders import (
    LEVELS,
    branching,
    conv,
    dense,
    model,
    ops_in,
    ops_of,
    optimized,
    quantized_conv,
    saved,
    types_of,
    unary,
    with_functions,
)

from opreduce.core.errors import InputError
from opreduce.core.needs import Need, Origin
from opreduce.formats import protobuf
from opreduce.ort.models import onnx_needs, worker
from opreduce.ort.models.inputs import read_needs
from opreduce.ort.models.onnx_needs import OnnxReader
from opreduce.ort.models.other_targets import with_other_processors
from opreduce.ort.models.package import Package
from opreduce.ort.options import Options

CUSTOM = ', "my": 2'


@pytest.fixture
def read(tmp_path):
    """Reads a model in this process, which is quicker than through the worker."""

    def run(made, level="all", ort_root=None):
        path = saved(made, tmp_path / "model.onnx") if isinstance(made, onnx.ModelProto) else made
        return OnnxReader(str(tmp_path), Options(True, optimization_level=level), ort_root).read(str(path)).needs

    return run


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("build", [dense, conv, lambda: conv("float16"), quantized_conv, branching, with_functions])
def test_covers_what_the_package_runs_up_to_the_level(read, tmp_path, build, level):
    needed = {(need.domain, need.op) for need in read(build(), level)}
    for lower in list(LEVELS)[: list(LEVELS).index(level) + 1]:
        assert ops_in(optimized(build(), tmp_path / "oracle.onnx", lower)) <= needed


@pytest.mark.parametrize(
    ("level", "added"), [("disable", set()), ("basic", {"Gemm"}), ("extended", {"Gemm", "com.microsoft:FusedGemm"})]
)
def test_keeps_nothing_of_a_higher_level(read, level, added):
    assert ops_of(read(dense(), level)) == {"MatMul", "Add", "Relu"} | added


def test_functions_become_their_bodies(read):
    needs = read(with_functions(), "disable")
    assert ops_of(need for need in needs if need.origin.is_certain) == {"Cos", "HardSigmoid", "Mul", "Softplus", "Tanh"}
    assert ops_of(need for need in needs if need.origin.is_for_other_providers) == {"HardSwish", "Mish"}


def test_a_float16_function_op_stays_beside_its_body(read):
    needs = read(unary("Softmax", "float16"))
    assert "MLFloat16" in types_of(needs, "Softmax")
    assert {"Exp", "ReduceSum", "Cast"} <= ops_of(needs)


@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_the_wide_list_has_a_body_where_no_kernel_fits_the_type(read, monkeypatch, dtype):
    monkeypatch.setattr(onnx_needs, "NODE_LIMIT", 0)
    assert ("Exp" in ops_of(read(unary("Softmax", dtype)))) == (dtype == "float16")


def test_a_target_gets_only_its_own_layouts_and_fusions(tmp_path):
    masked = model("g (float[2,4] x, float[4] m) => (float[2,4] y) { a = Add(x, m) y = Softmax(a) }")
    paths = [saved(made, tmp_path / f"{at}.onnx") for at, made in enumerate((conv(), conv("float16"), masked))]
    special = {"com.microsoft.nchwc:Conv", "com.microsoft:BiasSoftmax", "com.ms.internal.nhwc:MaxPool"}
    found = {
        target: ops_of(read_needs(paths, with_types=False, target=target))
        for target in (None, "android-arm64", "wasm", "linux-x64")
    }
    assert special <= found[None]
    assert special & found["android-arm64"] == {"com.ms.internal.nhwc:MaxPool"}
    assert special - found["linux-x64"] == {"com.ms.internal.nhwc:MaxPool"}
    assert {op for op in found["wasm"] if ":" in op} == {"com.microsoft:FusedConv"}


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("is_old_package", [False, True])
def test_a_weight_inside_a_branch(tmp_path, is_external, is_old_package):
    made = model("""g (bool c, float[1,64] x) => (float[1,64] y) { y = If(c) <
        then_branch = t () => (float[1,64] a) { a = MatMul(x, w) },
        else_branch = e () => (float[1,64] b) { b = Abs(x) }>}""")
    made.graph.node[0].attribute[0].g.initializer.append(onnx.numpy_helper.from_array(np.ones((64, 64), "f"), "w"))
    onnx.save(made, tmp_path / "m.onnx", save_as_external_data=is_external)
    os.link(tmp_path / "m.onnx", tmp_path / "hard link")
    (tmp_path / "scratch").mkdir()
    reader = OnnxReader(str(tmp_path / "scratch"), Options(), None)
    reader._package._needs_file = is_old_package
    needs = reader.read(str(tmp_path / "m.onnx")).needs
    assert (ops_of(needs), needs.warnings) == ({"If", "MatMul", "Abs"}, ())


def test_subgraphs_have_types_and_since_versions(read):
    needs = read(branching())
    assert types_of(needs, "Sin") == types_of(needs, "Sqrt") == {"double"}
    assert {(need.op, need.opset) for need in needs} >= {("Sin", 7), ("Sqrt", 13), ("If", 16), ("Loop", 16)}
    assert str(needs.of("ai.onnx", "Sin")[0].origin).endswith("(node 'v2' in 'y/a')")


def test_types_of_values_that_the_file_does_not_declare(read):
    needs = read(model("g (int32[4] x) => (bool[4] y) { a = Cast<to=11>(x) b = Abs(a) y = Less(b, a) }"))
    assert types_of(needs, "Abs") == types_of(needs, "Less", "Input", 1) == {"double"}
    assert types_of(needs, "Less", "Output") == {"bool"}


def test_a_domain_that_is_not_imported(read):
    assert ops_of(read(unary("com.microsoft.Gelu"))) == {"com.microsoft:Gelu"}


def test_ops_that_only_constant_folding_runs(read):
    # The optimizer quantizes the float bias with ops of its own making, and folds them away.
    text = """g (uint8[1,3,8,8] x) => (uint8[1,4,6,6] y) {
        d = DequantizeLinear(x, s, z) v = DequantizeLinear(w, s, z) c = Conv(d, v, b) y = QuantizeLinear(c, s, z) }"""
    needs = read(model(text, s=np.float32(0.5), z=np.uint8(0), w=np.ones((4, 3, 3, 3), np.uint8), b=(4,)), "basic")
    assert {"Div", "Round", "Cast"} <= ops_of(needs)


def test_int8_as_arm_and_as_x86_run_it(read):
    needs = read(quantized_conv(np.int8))
    assert types_of(needs, "QLinearConv") == {"int8_t", "uint8_t"}
    assert {"com.microsoft:QLinearConv", "com.microsoft:NhwcMaxPool", "Transpose"} <= ops_of(needs)


def test_float16_as_every_processor_runs_it(read):
    needs = read(conv("float16"))
    for op in ("Conv", "Relu", "FusedConv", "Cast"):
        assert types_of(needs, op) == {"float", "MLFloat16"}
    assert {"com.microsoft:NhwcFusedConv", "com.ms.internal.nhwc:MaxPool"} <= ops_of(needs)


def test_float16_that_the_host_casts_away(read):
    text = "g (float[4] x) => (float[4] y) { a = Cast<to=10>(x) b = Relu(a) y = Cast<to=1>(b) }"
    assert "MLFloat16" in types_of(read(model(text)), "Relu")


def test_nchwc_is_added_on_a_host_without_it():
    needs = [Need("ai.onnx", op, 11, Origin("m", 0, "node 'n'")) for op in ("Conv", "Resize", "Add")]
    blocked = {f"com.microsoft.nchwc:{op}" for op in ("Conv", "Upsample", "ReorderInput", "ReorderOutput")}
    assert ops_of(with_other_processors(needs, "all", 11, False)) == ops_of(needs) | blocked | {"Reshape"}
    assert ops_of(with_other_processors(needs, "extended", 11, False)) == ops_of(needs)
    assert ops_of(with_other_processors(needs[1:], "all", 11, False)) == {"Resize", "Add"}


def test_float_convolutions_in_arm_s_layout_where_the_release_has_them(read, monkeypatch):
    for types, expected in (({"MLFloat16"}, False), ({"MLFloat16", "float"}, True)):
        monkeypatch.setattr(Package, "input_types", lambda *args, types=types: types)
        assert ({"com.microsoft:NhwcFusedConv", "Transpose"} <= ops_of(read(conv()))) == expected


def test_a_fusion_that_only_cuda_makes(read):
    needs = read(model("g (float[2,4] x, float[4] m) => (float[2,4] y) { a = Add(x, m) y = Softmax(a) }"))
    assert "CUDA" in needs.of("com.microsoft", "BiasSoftmax")[0].origin.detail


def test_the_rest_of_a_model_with_a_custom_op_is_still_optimized(read):
    text = "g (float[2,8] x) => (float[2,8] y) { a = MatMul(x, w) c = Add(a, b) d = Relu(c) y = my.Magic(d) }"
    needs = read(model(text, imports=CUSTOM, w=(8, 8), b=(8,)))
    assert ops_of(needs) == {"MatMul", "Add", "Relu", "Gemm", "com.microsoft:FusedGemm", "my:Magic"}
    assert (types_of(needs, "Relu"), needs.of("my", "Magic")[0].opset, needs.warnings) == ({"float"}, 2, ())


def test_no_type_is_trusted_after_a_custom_op_that_declares_none(read):
    text = "g (string[1] x) => (float[?,?] y) { ids = my.Tokenize(x) e = Gather(w, ids) y = Relu(e) }"
    needs = read(model(text, imports=CUSTOM, w=(8, 8)))
    assert ops_of(needs) == {"Gather", "Relu", "my:Tokenize"}
    assert types_of(needs, "Gather", "Input", 1) is None


@pytest.mark.parametrize("spoil", ["opset", "ir_version"])
def test_a_model_that_is_newer_than_the_package_keeps_all_it_could_need(read, spoil):
    made = dense()
    made.graph.node[-1].op_type = "Mish"
    made.opset_import[0].version = 999 if spoil == "opset" else 18
    made.ir_version = 99 if spoil == "ir_version" else 10
    needs = read(made)
    assert {"MatMul", "Gemm", "com.microsoft:FusedGemm", "Softplus"} <= ops_of(needs)
    assert types_of(needs, "MatMul") is None
    assert "cannot load it" in needs.warnings[0]


def test_a_checkout_of_another_release_adds_what_its_optimizers_make(read, tmp_path):
    sources = tmp_path / "ort/onnxruntime/core/optimizer"
    sources.mkdir(parents=True)
    template = (
        'if (IsSupportedOptypeVersionAndDomain(node, "{}", {{13}})) graph.AddNode(Name("n"), "{}", "", kMSDomain);'
    )
    (sources / "new_fusion.cc").write_text(template.format("Relu", "TurboRelu"))
    (sources / "other_fusion.cc").write_text(template.format("Tan", "TurboTan"))
    (tmp_path / "ort/VERSION_NUMBER").write_text("9.1.0\n")
    needs = read(unary("Relu"), ort_root=str(tmp_path / "ort"))
    assert ops_of(needs) == {"Relu", "com.microsoft:TurboRelu"}
    assert "pip install 'onnxruntime==9.1.*'" in needs.warnings[0]

    (tmp_path / "ort/VERSION_NUMBER").write_text(Package("").version)
    needs = read(unary("Relu"), ort_root=str(tmp_path / "ort"))
    assert (ops_of(needs), needs.warnings) == ({"Relu"}, ())


def with_external_data(folder):
    folder.mkdir()
    onnx.save(dense(), folder / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    return folder / "m.onnx"


def test_external_data_also_behind_links(read, tmp_path):
    expected = ops_of(read(dense()))
    path = with_external_data(tmp_path / "a")
    assert ops_of(read(path)) == expected
    (tmp_path / "blobs").mkdir()
    for number, name in enumerate(("m.onnx", "m.data")):
        (path.parent / name).rename(tmp_path / "blobs" / str(number))
        (path.parent / name).symlink_to(f"../blobs/{number}")
    assert ops_of(read(path)) == expected


def test_faults_in_external_data(read, tmp_path):
    path = with_external_data(tmp_path / "a")
    os.truncate(path.parent / "m.data", 100)
    with pytest.raises(InputError, match=r"'m\.data', which is cut off"):
        read(path)
    (path.parent / "m.data").unlink()
    with pytest.raises(InputError, match=r"'m\.data', which is missing"):
        read(path)
    path.write_bytes(path.read_bytes().replace(b"m.data", b"../m.d"))
    with pytest.raises(InputError, match="outside its folder"):
        read(path)


def test_a_retrained_model_needs_no_new_inference(tmp_path, monkeypatch):
    formats, save = [], Package.save
    monkeypatch.setattr(Package, "save", lambda *args: formats.append(args[-1]) or save(*args))
    reader = OnnxReader(str(tmp_path), Options(True), None)
    first = reader.read(str(saved(dense(64), tmp_path / "a.onnx"))).needs
    assert ".ort" in formats
    formats.clear()
    second = reader.read(str(saved(dense(48), tmp_path / "b.onnx"))).needs
    assert ".ort" not in formats
    assert [need._replace(origin=None) for need in first] == [need._replace(origin=None) for need in second]


def test_the_cache_does_not_mix_up_types(tmp_path):
    reader = OnnxReader(str(tmp_path), Options(True, optimization_level="basic"), None)
    for number, name in ((1, "float"), (11, "double")):
        text = f"g (int32[4] x) => (bool[4] y) {{ a = Cast<to={number}>(x) b = Abs(a) y = IsNaN(b) }}"
        assert types_of(reader.read(str(saved(model(text), tmp_path / "m.onnx"))).needs, "Abs") == {name}


@pytest.mark.parametrize(("kind", "op"), [("seq", "SequenceAt"), ("optional", "OptionalGetElement")])
def test_the_cache_tells_containers_apart_by_their_elements(read, kind, op):
    index = ", i" * (kind == "seq")
    text = f"""g ({kind}(float[2]) s, {kind}(double[2]) t, int64 i) => (bool[2] y, bool[2] z) {{
        a = {op}(s{index}) b = Abs(a) y = IsNaN(b) c = {op}(t{index}) d = Abs(c) z = IsNaN(d) }}"""
    assert types_of(read(model(text)), "Abs") == ({"float", "double"} if kind == "seq" else None)


def test_a_model_past_the_node_limit_keeps_all_it_could_need(read, monkeypatch):
    exact = ops_of(read(dense()))
    monkeypatch.setattr(onnx_needs, "NODE_LIMIT", 2)
    needs = read(dense())
    assert exact < ops_of(needs)
    assert types_of(needs, "MatMul") is None
    assert "has over 2 nodes" in needs.warnings[0]
    assert types_of(read(dense(), "disable"), "MatMul") == {"float"}


@pytest.mark.parametrize("level", ["disable", "all"])
def test_functions_that_unfold_without_end_are_not_inlined(read, level):
    head = '<domain: "my", opset_import: ["": 17, "my": 2]>'
    text = "g (float[4] x) => (float[4] y) { y = my.F0(x) }" + head + "F40 (x) => (y) { y = Cos(x) }"
    text += "".join(f"{head} F{at} (x) => (y) {{ a = my.F{at + 1}(x) y = my.F{at + 1}(a) }}" for at in range(40))
    needs = read(model(text, imports=CUSTOM), level)
    assert "Cos" in ops_of(needs)
    assert "has over 50,000 nodes" in needs.warnings[0]


def test_the_items_of_a_long_list_are_not_read(read, monkeypatch):
    made = model(
        "g (int64[1] x) => (bool[1] y) { a = ai.onnx.ml.LabelEncoder(x) y = IsNaN(a) }", 17, ', "ai.onnx.ml": 2'
    )
    lists = {"keys_int64s": range(5000), "values_floats": [0.5] * 5000}
    made.graph.node[0].attribute.extend(onnx.helper.make_attribute(*pair) for pair in lists.items())
    numbers, varint = [], protobuf._varint
    monkeypatch.setattr(protobuf, "_varint", lambda *args: numbers.append(1) or varint(*args))
    assert types_of(read(made), "IsNaN") == {"float"}
    assert len(numbers) < 1000


def test_a_package_that_does_not_import_is_not_blamed_on_the_model(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('DLL load failed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"^onnxruntime: is installed, but cannot be imported \('DLL load failed'"):
        read_needs([saved(dense(), tmp_path / "m.onnx")], with_types=False)


def test_invalid_models(read):
    with pytest.raises(InputError, match="does not load in onnxruntime"):
        read(unary("Relu", "string"))
    deep = unary("Relu").graph
    for _ in range(33):
        outer = onnx.GraphProto()
        outer.node.add(op_type="If").attribute.add(name="then_branch").g.CopyFrom(deep)
        deep = outer
    with pytest.raises(InputError, match="deeper than the limit"):
        read(onnx.helper.make_model(deep))


def test_without_the_package_the_message_has_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install onnxruntime"):
        read_needs([saved(dense(), tmp_path / "m.onnx")], with_types=False)


def test_a_crash_of_the_package_names_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_START", "import os, sys; sys.stdin.buffer.read(1); os._exit(70)")
    with pytest.raises(InputError, match=r"m\.onnx: ended onnxruntime's process \(status 70\)"):
        read_needs([saved(dense(), tmp_path / "m.onnx")], with_types=False)
