import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from model_builders import conv, dense, model, optimized, saved, unary
from tiny_checkout import CPU, checkout, definition, entry, table

from opreduce.api.checks import check, lint
from opreduce.api.ort import Options

PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
TYPED = Options(enable_type_reduction=True)


@pytest.fixture
def root(tmp_path):
    site = "ORT_SPECIFY_OP_KERNEL_ARG_{}_TYPES_ALL_OPSETS(kCpuExecutionProvider, kOnnxDomain, Sign, Input, 0, {});\n"
    kernels = definition("Abs", "float", "float") + definition("Abs", "int32_t", "int32_t", "uint32_t")
    kernels += site.format("DEFAULT", "float, double, int64_t") + site.format("REQUIRED", "int64_t")
    entries = [entry("Abs", 6, 12), entry("Abs", 13, token="float"), entry("Abs", 13, token="int32_t")]
    entries += [entry("Sign", 13), entry("HardSigmoid", 6), entry("Mul", 14)]
    return checkout(tmp_path / "ort", *entries, cpu=kernels)


@pytest.fixture
def judged(tmp_path):
    def run(made, text, root=None, options=TYPED):
        (tmp_path / "a.config").write_text(text)
        return check([optimized(made, tmp_path / "m.ort", "disable")], [tmp_path / "a.config"], root, options)

    return run


def typed(op, name):
    return f'ai.onnx;13;{op}{{"inputs": {{"0": ["{name}"]}}}}\n'


def kinds(plan):
    return [finding.facts["kind"] for finding in plan.findings]


@pytest.mark.parametrize("with_root", [False, True])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ai.onnx;13;Abs\n", []),
        ("ai.onnx;17;abs\n", []),
        ("!no_ops_specified_means_all_ops_are_required\n", []),
        (typed("Abs", "int32") + typed("Abs", "float"), []),
        ("", ["op"]),
        ("ai.onnx;12;Abs\n", ["opset"]),
        (typed("Abs", "int32"), ["type"]),
        ("!globally_allowed_types;int32_t\nai.onnx;13;Abs\n", ["type"]),
        ("!globally_allowed_types;int32_t\nai.onnx;13;Sign\n", ["op"]),
    ],
)
def test_what_is_lacking_and_the_lines_that_mend_it(judged, root, with_root, text, expected):
    root = root if with_root else None
    plan = judged(unary("Abs"), text, root)
    assert kinds(plan) == expected
    if line := plan.facts["global_types_line"]:
        text = re.sub("!globally.*", line, text)
    mended = text + "\n".join(plan.facts["lines_to_add"])
    assert not judged(unary("Abs"), mended, root).findings
    assert mended.count("!globally") <= 1


def test_types_count_only_with_type_reduction(judged):
    assert not judged(unary("Abs"), typed("Abs", "int32"), options=Options()).findings


def test_the_checkout_knows_more_than_the_text(judged, root):
    shared_kernel = unary("Abs", "uint32"), typed("Abs", "int32")
    function_body = unary("HardSwish"), "ai.onnx;14;HardSwish"
    required_type = unary("Sign", "int64"), typed("Sign", "float")
    for case in (shared_kernel, function_body, required_type):
        assert judged(*case).findings
        assert not judged(*case, root).findings
    for made in (unary("Neg"), unary("Abs", "double")):
        assert kinds(plan := judged(made, "ai.onnx;13;Neg,Abs", root)) == ["kernel"]
        assert plan.facts["lines_to_add"] == []


@pytest.mark.parametrize("text", [typed("Sign", "float"), "!globally_allowed_types;float\nai.onnx;13;Sign"])
def test_a_type_that_an_override_takes_from_an_untyped_kernel(judged, root, text):
    assert kinds(judged(unary("Sign", "double"), text, root)) == ["type"]
    assert kinds(judged(unary("Sign"), text, root)) == []


def test_an_optional_input_that_the_model_leaves_out_is_no_lack(judged):
    made = model("g (float[4] x) => (uint8[4] y) { y = QuantizeLinear(x, s) }", s=np.float32(1))
    assert not judged(made, 'ai.onnx;13;QuantizeLinear{"inputs": {"2": ["uint8"]}}').findings


def test_what_no_model_needs(judged):
    text = 'ai.onnx;13;Tile,Constant,Abs{"inputs": {"0": ["float", "int8"]}}\nai.onnx;6;Abs'
    plan = judged(unary("Abs"), text)
    assert plan.facts["unneeded"] == ["ai.onnx Abs at opset 6", "ai.onnx Abs with int8_t", "ai.onnx Tile"]
    assert not plan.findings


def test_the_fingerprint_follows_the_reduction_alone(judged, root):
    def fingerprint(text, made=None, **more):
        return judged(made or unary("Abs"), text, **more).facts["fingerprint"]

    base = fingerprint("ai.onnx;13;Abs,Sign")
    assert base == fingerprint("\ufeff# note\r\nai.onnx;13;Sign\r\nai.onnx;13;Abs\r\n", unary("Sign"))
    on_root = fingerprint("ai.onnx;13;Abs,Sign", root=root)
    (root / CPU / "cpu_execution_provider.cc").write_text(table(entry("Abs", 13), entry("Sign", 13)))
    others = [
        fingerprint("ai.onnx;13;Abs"),
        fingerprint("ai.onnx;13;Sign\n" + typed("Abs", "float")),
        fingerprint("ai.onnx;13;Abs,Sign", options=Options()),
        fingerprint("ai.onnx;13;Abs,Sign", root=root),
    ]
    assert len({base, on_root, *others}) == 6


def test_the_reports_name_each_model_and_node(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(unary("Abs"), Path("a.onnx"))
    optimized(unary("Abs"), "b.ort")
    Path("c.config").write_text("ai.onnx;13;Neg")
    words = "check", "a.onnx", "b.ort", "--config", "c.config"
    status, out, err = cli(*words)
    assert (status, err) == (1, "")
    assert re.sub("[0-9a-f]{32}", "HASH", out) == (
        "a.onnx: the build would lack ai.onnx Abs at opset 13: node 'only'\n"
        "b.ort: the build would lack ai.onnx Abs at opset 13: node 'only'\n"
        "2 models checked: 2 lacking\n"
        "add to the config:\n"
        "  ai.onnx;13;Abs\n"
        "kept, but needed by no model: ai.onnx Neg\n"
        "fingerprint: HASH\n"
    )
    assert cli(*words, "--format", "github").out.startswith("::error file=a.onnx,title=opreduce::the build would lack")
    assert "### Findings" in cli(*words, "--format", "markdown").out
    report = json.loads(cli(*words, "--format", "json").out)
    assert (report["findings"][1]["op"], report["lines_to_add"]) == ("Abs", ["ai.onnx;13;Abs"])
    assert cli(*words, "--fingerprint")[:2] == (1, report["fingerprint"] + "\n")
    assert "name it with --config" in cli("check", "c.config", "--config", "c.config").err
    assert "is a model" in cli("check", "a.onnx", "--config", "b.ort").err


def test_the_commands_of_the_docs(cli, tmp_path, monkeypatch, root):
    commands = re.findall(r"^opreduce ((?:config|check|lint) .*)", PAGE, re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    root.rename("onnxruntime")
    saved(unary("Abs"), Path("models/a.onnx"))
    Path("other.config").write_text("ai.onnx;13;Sign")
    assert len(commands) > 3
    for command in commands:
        assert cli(*shlex.split(command)).status == 0, command
    Path("required_ops.config").unlink()
    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(code, names)
    assert "ai.onnx;13;Abs{" in Path("required_ops.config").read_text()
    assert (names["plan"].findings, len(names["plan"].facts["fingerprint"])) == ((), 32)


def test_the_report_of_the_docs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(conv(), Path("conv.onnx"))
    Path("a.config").write_text("ai.onnx;17;Conv,Relu,MaxPool,Tile")
    out = cli("check", "conv.onnx", "--config", "a.config", "--optimization_level", "extended").out
    assert out.partition("fingerprint: ")[0] in re.findall(r"```text\n(.*?)fingerprint: ", PAGE, re.DOTALL)


def test_a_config_from_the_command_passes_the_check(cli, tmp_path):
    path, config = saved(dense(), tmp_path / "m.onnx"), tmp_path / "a.config"
    cli("config", path, "-o", config, "--enable_type_reduction", "--optimization_level", "basic")
    words = "check", path, "--config", config, "--enable_type_reduction"
    assert cli(*words, "--optimization_level", "basic").status == 0
    status, out, _ = cli(*words)
    assert status == 1
    assert re.search("lack com.microsoft FusedGemm at opset 1: node .*, at optimization level extended", out)


@pytest.mark.parametrize(
    ("entries", "faults", "oddities"),
    [
        ([entry("Abs", 6, 12), entry("Abs", 13, token="float"), entry("Abs", 13, token="double")], [], 0),
        ([entry("Scatter", 9, 10)], [], 0),
        (["#if A", entry("Abs", 13), "#else", entry("Abs", 13), "#endif"], [], 0),
        ([entry("Relu", 6, 12), entry("Relu", 14)], [("gap", 3)], 0),
        ([entry("Abs", 6, 10), entry("Abs", 13)], [], 1),
        ([entry("Abs", 6, 13), entry("Abs", 13)], [("overlap", 3)], 0),
        ([entry("Abs", 13), entry("Abs", 6)], [("superseded", 4)], 0),
        ([entry("Abs", 6, token="float"), entry("Abs", 13, token="double")], [("superseded", 3)], 0),
        ([entry("Abs", 13), "#if A", entry("Abs", 13), "#endif"], [("duplicate", 5)], 0),
        ([entry("Abs", 6, 12)], [("closed", 3)], 0),
        ([entry("Abs", 12, 6), entry("Abs", 13)], [("reversed", 3)], 0),
    ],
)
def test_lint(tmp_path, entries, faults, oddities):
    plan = lint(checkout(tmp_path, *entries))
    assert [(finding.facts["kind"], finding.line) for finding in plan.findings] == faults
    assert len(plan.warnings) == oddities


def test_lint_covers_every_provider_and_each_on_its_own(cli, tmp_path):
    entries = entry("Abs", 6, provider="Js"), entry("Abs", 13, provider="Js"), entry("Neg", 6, 12, provider="Js")
    checkout(tmp_path, entry("Abs", 13), js=table(*entries))
    status, out, err = cli("lint", "--ort_root", tmp_path)
    assert (status, out.splitlines()) == (
        1,
        [
            "onnxruntime/core/providers/js/kernels.cc:3: js ai.onnx Abs 6+ has no end, but 13+ supersedes it. "
            "End it at 12.",
            "4 registrations of cpu, js: 1 fault",
        ],
    )
    assert "js ai.onnx Neg 6-12 is the last range" in err
    assert cli("lint", "--ort_root", tmp_path, "--provider", "cpu") == (0, "1 registration of cpu: 0 faults\n", "")


def test_the_miniature_runtime(judged):
    miniature = Path(__file__).parents[2] / "fixtures/kernel_registrations"
    assert not lint(miniature).findings
    made = model("g (float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }")
    assert kinds(judged(made, typed("MatMul", "float"), miniature)) == []
    assert kinds(judged(made, typed("MatMul", "int32"), miniature)) == ["type"]
