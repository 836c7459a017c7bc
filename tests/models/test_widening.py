"""What a reduction keeps beyond a config that cannot know what the build runs."""

import onnxruntime
import pytest
from model_builders import conv, model, ops_of, saved, types_of
from tiny_checkout import checkout, definition, entry

from opreduce.api.models import config
from opreduce.ort.checkout import Checkout
from opreduce.ort.models.optimizer_patterns import Guards
from opreduce.ort.models.optimizer_sources import could_make, shipped_optimizers
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.selecting import select
from opreduce.ort.tables.reduce import reduce_tables

FUSED, BLOCKED = "com.microsoft:FusedConv", "com.microsoft.nchwc:Conv"
BY_HAND = "ai.onnx;12;Conv,Relu"


@pytest.fixture
def root(tmp_path):
    entries = [entry(op, 1) for op in ("Conv", "Relu", "Add", "Exp", "MaxPool")] + [entry("Softmax", 13, token="float")]
    entries += [entry("FusedConv", 1, domain="kMSDomain"), entry("Conv", 1, domain="kMSNchwcDomain")]
    root = checkout(tmp_path / "ort", *entries, cpu=definition("Softmax", "float", "float"))
    (root / "VERSION_NUMBER").write_text(onnxruntime.__version__)
    return root


@pytest.fixture
def selected(tmp_path, root):
    def run(text, kind=BuildKind.BASIC, **options):
        (tmp_path / "a.config").write_text(text)
        return select([tmp_path / "a.config"], Checkout(root), Options(**options), build_kind=kind)

    return run


@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        (BuildKind.FULL, {}, {FUSED, BLOCKED}),
        (BuildKind.FULL, {"target": "android-arm64"}, {FUSED}),
        (BuildKind.FULL, {"optimization_level": "basic"}, set()),
        (BuildKind.EXTENDED, {}, {FUSED}),
        (BuildKind.BASIC, {"is_extended_minimal_build_or_higher": True}, set()),
        (None, {"is_extended_minimal_build_or_higher": True}, {FUSED, BLOCKED}),
        (None, {}, set()),
    ],
)
def test_a_handwritten_config_gets_what_the_build_s_optimizers_make(selected, kind, options, expected):
    selection = selected(BY_HAND, kind, **options)
    assert ops_of(selection.needs) & {FUSED, BLOCKED} == expected
    assert reduce_tables(selection).warnings == []
    assert not selection.knows_every_graph_op


def test_tables_only_warns_instead(selected):
    selection = selected(BY_HAND, BuildKind.FULL, tables_only=True)
    [warning] = reduce_tables(selection).warnings
    assert "com.microsoft FusedConv, com.microsoft.nchwc Conv" in warning
    assert ops_of(selection.needs) == {"Conv", "Relu"}
    assert reduce_tables(selected("ai.onnx;14;Add", BuildKind.FULL, tables_only=True)).warnings == []


@pytest.mark.parametrize(("types", "has_body"), [('["float"]', False), ('["MLFloat16"]', True), (None, True)])
def test_a_body_is_kept_where_no_kernel_may_fit(selected, types, has_body):
    text = "ai.onnx;13;Softmax" + (f'{{"inputs": {{"0": {types}}}}}' if types else "")
    assert ("Exp" in ops_of(selected(text, BuildKind.FULL, enable_type_reduction=True).needs)) == has_body


def test_global_types_limit_what_is_added(selected):
    needs = selected("!globally_allowed_types;float\n" + BY_HAND, BuildKind.FULL, enable_type_reduction=True).needs
    assert {need.allowed for need in needs} == {frozenset({"float"})}


def test_a_config_of_this_release_is_exact_and_one_of_another_is_widened(selected, tmp_path, root):
    text = "g (float[2,4] x, float[2,4] b) => (float[2,4] y) { a = Add(x, b) y = com.microsoft.Gelu(a) }"
    path = saved(model(text, imports=', "com.microsoft": 1'), tmp_path / "m.onnx")
    text = config([path], enable_type_reduction=True).facts["config"]
    assert ops_of(selected(text, BuildKind.FULL).needs) == {"Add", "com.microsoft:Gelu"}
    (root / "VERSION_NUMBER").write_text("1.2.3")
    selection = selected(text, enable_type_reduction=True)
    assert types_of(selection.needs, "BiasGelu") == {"float", "int32_t", "int64_t", "bool"}
    assert "pip install 'onnxruntime==1.2.*'" in reduce_tables(selection).summary[1]
    assert "com.microsoft:BiasGelu" in ops_of(selected(text + "ai.onnx;13;Exp").needs)


def test_a_config_follows_the_target(selected, tmp_path):
    path = saved(conv(), tmp_path / "m.onnx")
    for_any, for_phone = (config([path], target=target).facts["config"] for target in (None, "android-arm64"))
    assert BLOCKED in ops_of(for_any) - ops_of(for_phone)
    assert BLOCKED not in ops_of(selected(for_any, target="android-arm64").needs)
    assert ops_of(selected(for_phone, target="android-arm64").needs) == ops_of(for_phone)
    assert BLOCKED in ops_of(selected(for_phone, target="linux-x64").needs) & ops_of(selected(for_phone).needs)


def test_an_unknown_target(cli, tmp_path):
    status, _, err = cli("config", saved(conv(), tmp_path / "m.onnx"), "--target", "android-arm46")
    assert (status, "Did you mean 'android-arm64'?" in err) == (2, True)


def test_no_warning_on_what_opreduce_wrote(selected, tmp_path):
    text = "g (float[2,4] x, float[4] m) => (float[2,4] y) { a = Add(x, m) b = Softmax(a) y = my.Magic(b) }"
    text = config([saved(model(text, imports=', "my": 1'), tmp_path / "m.onnx")]).facts["config"]
    assert "BiasSoftmax" in text
    assert reduce_tables(selected(text)).warnings == []
    assert reduce_tables(selected("com.microsoft;1;BiasSoftmax")).warnings == []


@pytest.mark.parametrize(
    ("ops", "made", "not_made"),
    [
        ("Sub", "", "Conv LayerNormalization"),
        ("Relu Add Mul", "", "FusedConv FusedGemm Gelu Attention"),
        ("Div Erf Add Mul", "Gelu BiasGelu", "LayerNormalization"),
        ("MatMul Add Relu", "Gemm FusedGemm", "QGemm"),
        ("DequantizeLinear Conv", "QLinearConv Transpose", "QLinearAdd QLinearSoftmax"),
    ],
)
def test_an_optimizer_needs_its_whole_pattern(ops, made, not_made):
    found = {need.op for need in could_make(set(ops.split()), shipped_optimizers(), "", 17)}
    assert found >= set(made.split())
    assert found.isdisjoint(not_made.split())


FUSION = """
static void Build(Graph& graph, Node& node) {
  if (node.OpType() != "Mul") return;
  HELPER;
}

Status Fusion::ApplyImpl(Graph& graph) const {
  for (Node& node : graph.Nodes()) {
    if (!IsSupportedOptypeVersionAndDomain(node, "Add", {13}) || !IsAlone(node)) {
      continue;
    }
    if (IsWide(node)) {
      if (node.OpType() != "Cast") continue;
      NESTED;
    }
    if (next.OpType() != "Exp" && IsAlone(next)) continue;
    if (next.OpType() != "Log") {
      if (IsAlone(next)) continue;
    }
    PLAIN;
    if (next.OpType() == "Relu" || next.OpType() == "Tanh") {
      Build(graph, node);
    } else {
      OTHERWISE;
    }
  }
  AFTER;
}
"""


@pytest.mark.parametrize(
    ("place", "expected"),
    [("PLAIN", "Add"), ("NESTED", "Add Cast"), ("HELPER", "Add Mul Relu|Tanh"), ("OTHERWISE", "Add"), ("AFTER", "")],
)
def test_the_ops_that_lead_to_a_place_in_an_optimizer(place, expected):
    pattern = frozenset(frozenset(ops.split("|")) for ops in expected.split())
    assert Guards(FUSION).patterns_at(FUSION.index(place)) == {pattern}
