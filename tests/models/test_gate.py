"""`check` passes only what loads, fails only what does not, and otherwise says that it cannot tell."""

import numpy as np
import onnxruntime
import pytest
from model_builders import conv, dense, model, optimized, quantized_conv, runtime_style, saved, unary
from tiny_checkout import checkout, definition, entry

from opreduce.api.models import config
from opreduce.ort.checkout import Checkout
from opreduce.ort.options import Options
from opreduce.ort.selecting import select
from opreduce.ort.tables.possible_types import types_of_models

TYPES = "--enable_type_reduction"
EXACT = TYPES, "--exact_types"
SEQUENCES = (
    "\nONNX_OPERATOR_KERNEL_EX(SequenceLength, kOnnxDomain, 11, kCpuExecutionProvider, "
    'KernelDefBuilder().TypeConstraint("S", DataTypeImpl::AllSequenceTensorTypes()), K);\n'
)
DOCS = """## Operators implemented by CPUExecutionProvider
|**Operator Domain:** *ai.onnx*||||
|Sign|*in* input:**T**<br> *out* output:**T**|13+|**T** = tensor(float), tensor(int8)|
"""


@pytest.fixture
def root(tmp_path):
    """A checkout of the installed package's release, with ONNX 1.17."""
    entries = [entry("Abs", 13, token="float"), entry("Sign", 13), entry("Neg", 6)]
    entries += [entry(*pair) for pair in (("Relu", 14), ("Conv", 11), ("MaxPool", 12), ("SequenceLength", 11))]
    entries += [entry(*pair) for pair in (("MatMul", 13), ("Add", 14), ("Gemm", 13), ("Mul", 14), ("HardSigmoid", 6))]
    entries += [entry("Cos", 7, token="float"), entry("FusedConv", 1, domain="kMSDomain")]
    kernels = definition("Abs", "float", "float") + definition("Cos", "float", "float").replace("13", "7")
    root = checkout(tmp_path / "ort", *entries, cpu=kernels + SEQUENCES)
    (root / "VERSION_NUMBER").write_text(onnxruntime.__version__)
    (root / "cmake/deps.txt").write_text("onnx;https://example.com/v1.17.0.zip;0\n")
    return root


@pytest.fixture
def old_root(root):
    (root / "VERSION_NUMBER").write_text("1.2.0\n")
    return root


@pytest.fixture
def checked(cli, tmp_path):
    """Checks a model against a config's text, or else against the config that is made from it."""

    def run(made, root, *flags, text=None, suffix="onnx"):
        path = tmp_path / f"m.{suffix}"
        if hasattr(made, "graph"):
            path = saved(made, path) if suffix == "onnx" else optimized(made, path, "disable")
        else:
            path = made
        text = text or config([path], enable_type_reduction=TYPES in flags).facts["config"]
        (tmp_path / "a.config").write_text(text)
        return cli("check", path, "--config", tmp_path / "a.config", *(["--ort_root", root] if root else []), *flags)

    return run


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
def test_an_opset_that_is_too_new(checked, old_root, suffix):
    status, out, _ = checked(unary("Relu", opset=23), old_root, suffix=suffix)
    assert status == 1
    assert "its ai.onnx opset is 23, and this checkout loads up to 22" in out


def test_a_minimal_build_minds_no_opset_but_the_op_s_own(checked, old_root):
    assert checked(unary("Relu", opset=23), old_root, "--build_kind", "basic", suffix="ort").status == 0


@pytest.mark.parametrize("which", ["root", "old_root"])
def test_an_ir_version_that_is_too_new(checked, request, which):
    made = unary("Relu")
    made.ir_version = 99
    status, out, _ = checked(made, request.getfixturevalue(which))
    assert (status, "its IR version is 99" in out) == (1, True)


def test_an_ort_format_that_is_too_new(checked, root):
    (root / "onnxruntime/core/flatbuffers").mkdir()
    (root / "onnxruntime/core/flatbuffers/ort_format_version.h").write_text("int kOrtModelVersion = 5;")
    assert "its format version is 6" in checked(unary("Relu"), root, suffix="ort").out


def test_an_ort_model_runs_no_function_body(checked, root):
    made = model("g (float[2,4] x) => (float[2,4] y) { y = LayerNormalization(x, s) }", s=(4,))
    status, out, _ = checked(made, root, suffix="ort")
    assert (status, "has no kernel for ai.onnx LayerNormalization" in out) == (1, True)


def test_an_open_ended_kernel_serves_no_later_version_of_its_op(checked, root):
    assert "has no kernel for ai.onnx Neg at opset 13" in checked(unary("Neg"), root, suffix="ort").out


@pytest.mark.parametrize("which", ["root", "old_root"])
@pytest.mark.parametrize("op", ["Atan", "Cos"])
def test_a_type_that_has_no_kernel(checked, request, which, op):
    root = request.getfixturevalue(which)
    atan = definition("Atan", "float", "float").replace("13", "7")
    checkout(root, entry("Atan", 7, token="float"), entry("Cos", 7, token="float"), entry("Cast", 13))
    with (root / "onnxruntime/core/providers/cpu/kernels.cc").open("a") as kernels:
        kernels.write(atan)
    made = model(f"g (float[4] x) => (float[4] y) {{ a = Cast<to=11>(x) b = {op}(a) y = Cast<to=1>(b) }}")
    status, out, _ = checked(made, root)
    assert (status, f"has no kernel for ai.onnx {op} at opset 7 with double" in out) == (1, True)


def test_types_that_only_the_checkout_s_table_of_kernels_tells(checked, root):
    (root / "docs").mkdir()
    (root / "docs/OperatorKernels.md").write_text(DOCS)
    assert checked(unary("Sign", "int8"), root, suffix="ort").status == 0
    assert checked(unary("Sign", "int16"), root, suffix="ort").status == 1


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
def test_a_node_s_name_has_no_say(checked, root, suffix):
    made = unary("Tan")
    made.graph.node[0].name = "a; b"
    status, out, _ = checked(made, root, suffix=suffix)
    assert (status, "has no kernel for ai.onnx Tan at opset 7: node 'a; b'" in out) == (1, True)


UNUSED_STRING = "g (float[4] x, string[1] s) => (float[4] y) { y = Abs(x) }"
BYTE_SEQUENCE = "g (seq(uint8[2]) s) => (int64 y) { y = SequenceLength(s) }"
UNUSED_SEQUENCE = "g (float[4] x, seq(float[1]) s) => (float[4] y) { y = Abs(x) }"


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
@pytest.mark.parametrize(
    ("text", "config_text", "dropped"),
    [
        (UNUSED_STRING, None, "the type std::string: value 's'"),
        (BYTE_SEQUENCE, "!globally_allowed_types;int64_t\nai.onnx;11;SequenceLength", "the type uint8_t: value 's'"),
        (UNUSED_SEQUENCE, None, "every sequence type: value 's'"),
    ],
)
def test_values_whose_types_exact_types_would_drop(checked, root, suffix, text, config_text, dropped):
    status, out, _ = checked(model(text), root, *EXACT, text=config_text, suffix=suffix)
    assert (status, f"--exact_types would drop {dropped}" in out) == (1, True)
    assert checked(model(text), root, TYPES, text=config_text, suffix=suffix).status == 0


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
def test_exact_types_keeps_the_types_of_a_model_s_values(tmp_path, root, suffix):
    def kept(text, **weights):
        made, path = model(text, **weights), tmp_path / f"m.{suffix}"
        path = saved(made, path) if suffix == "onnx" else optimized(made, path, "disable")
        return types_of_models(select([path], Checkout(root), Options(True, exact_types=True)))

    assert "std::string" in kept(UNUSED_STRING)
    assert "uint8_t" in kept(BYTE_SEQUENCE)
    assert "int16_t" in kept("g (float[4] x) => (float[4] y, int16 w) { y = Abs(x) }", w=np.int16(1))
    assert "int16_t" not in kept("g (float[4] x) => (float[4] y) { y = Abs(x) }", w=np.int16(1))
    assert not isinstance(kept(UNUSED_SEQUENCE), frozenset)


@pytest.mark.parametrize("style", ["fixed", "runtime"])
def test_exact_types_goes_on_with_a_quantized_convolution(tmp_path, root, style):
    made, path = quantized_conv(np.uint8), tmp_path / "m.ort"
    path = optimized(made, path, "extended") if style == "fixed" else runtime_style(made, path)
    (tmp_path / "a.config").write_text(config([path], enable_type_reduction=True).facts["config"])
    checkout(root, entry("Transpose", 13), entry("NhwcMaxPool", 1, domain="kMSDomain"))
    for given in (path, tmp_path / "a.config"):
        types = types_of_models(select([given], Checkout(root), Options(True, exact_types=True)))
        assert types == {"float", "uint8_t", "int32_t", "int64_t", "bool"}


def test_a_type_that_a_rewrite_may_take_out_of_a_switch(checked, root):
    stated, made = 'ai.onnx;13;Sign{"inputs": {"0": ["float"]}}', unary("Sign", "int8")
    assert checked(made, root, TYPES, text=stated).status == 1
    assert checked(made, root, TYPES, "--tables_only", text=stated).status == 0
    assert checked(made, root, TYPES, text="!globally_allowed_types;float\nai.onnx;13;Sign").status == 0


def test_a_package_of_another_release_cannot_pass_a_model(checked, old_root):
    status, out, err = checked(dense(), old_root, text="ai.onnx;13;MatMul\nai.onnx;14;Add,Relu")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "cannot tell" in err
    assert "pip install 'onnxruntime==1.2.*'" in err
    status, out, _ = checked(dense(), old_root, text="ai.onnx;14;Add,Relu")
    assert (status, out.count("would lack"), "MatMul" in out) == (1, 1, True)


def test_a_config_of_another_release_without_a_checkout(checked, tmp_path, old_root):
    text = config([saved(dense(), tmp_path / "d.onnx")], ort_root=old_root, optimization_level="basic").facts["config"]
    status, _, err = checked(dense(), None, text=text)
    assert (status, "pip install 'onnxruntime==1.2.*'" in err) == (2, True)


def test_a_custom_op_needs_the_user_s_word(checked, root):
    made = model("g (float[4] x) => (float[4] y) { y = my.Magic(x) }", imports=', "my": 1')
    status, _, err = checked(made, root)
    assert (status, "--allow_unknown_ops" in err) == (2, True)
    assert checked(made, root, "--allow_unknown_ops").status == 0


@pytest.mark.parametrize("with_root", [False, True])
def test_a_config_need_not_list_what_a_runtime_style_model_makes_at_load(checked, tmp_path, root, with_root):
    path, root = runtime_style(conv(), tmp_path / "r.ort"), root if with_root else None
    text = "ai.onnx;17;Conv,Relu,MaxPool"
    assert checked(path, root, text=text).status == 0
    assert "FusedConv" in checked(path, root, "--tables_only", text=text).out
    assert checked(path, root, "--tables_only", "--build_kind", "basic", text=text).status == 0


@pytest.mark.parametrize("build", [conv, lambda: quantized_conv(np.uint8)])
def test_the_config_of_an_onnx_model_serves_its_runtime_style_twin(checked, tmp_path, build):
    text = config([saved(build(), tmp_path / "a.onnx")], enable_type_reduction=True).facts["config"]
    path = runtime_style(build(), tmp_path / "r.ort")
    assert checked(path, None, TYPES, text=text).status == 0


def test_only_a_full_build_makes_up_for_a_handwritten_config(checked, root):
    text = "ai.onnx;17;Conv,Relu,MaxPool"
    assert "FusedConv" in checked(conv(), root, text=text).out
    assert checked(conv(), root, "--build_kind", "full", text=text).status == 0


def test_a_function_op_is_not_lacking_where_only_its_body_runs(checked, root):
    for given in (root, None):
        assert checked(unary("HardSwish"), given, text="ai.onnx;14;HardSigmoid,Mul").status == 0
