from pathlib import Path

import pytest

from opreduce.api import torch
from opreduce.core.errors import InputError

DATA = Path(__file__).parent / "data"


@pytest.fixture
def scan(tmp_path):
    def run(code, ops="[]"):
        (tmp_path / "ops.cpp").write_text(code)
        (tmp_path / "ops.yaml").write_text(ops)
        return torch.scan(tmp_path / "ops.cpp", tmp_path / "ops.yaml")

    return run


def verdicts(plan):
    return [(one.subject, one.facts["verdict"], one.line) for one in plan.decisions]


def test_prediction_equals_what_the_compiled_files_registered():
    plan = torch.scan(DATA, DATA / "demo_ops.yaml")
    kept = {one.subject for one in plan.decisions if one.kept}
    assert sorted(kept) == (DATA / "demo_registered.txt").read_text().split()
    assert plan.summary == ("19 registrations: 6 kept, 7 compiled out, 6 plain.",)


def test_text_report(cli):
    result = cli("torch", "scan", DATA / "operators.cpp", "--selection", DATA / "demo_ops.yaml")
    assert result.status == 0
    assert [line.replace(str(DATA / "operators.cpp"), "").split() for line in result.out.splitlines()[:-1]] == [
        ["kept", "operator", "jitdemo::size", ":13"],
        ["dropped", "operator", "jitdemo::size.list", ":14"],
        ["plain", "operator", "jitdemo::generated", ":16"],
        ["plain", "operator", "jitdemo::direct.int", ":17"],
        ["dropped", "operator", "jitdemo::negate.int", ":18"],
        ["kept", "operator", "jitdemo::negate.float", ":18"],
    ]


def test_misspelt_op_in_an_owned_namespace_is_a_finding(scan):
    plan = scan('TORCH_LIBRARY(my, m) { m.def("resize() -> ()"); }', "- my::rezise\n- aten::add.Tensor\n")
    assert [(one.line, one.message) for one in plan.findings] == [
        (1, "the sources do not register my::rezise. Did you mean 'my::resize'?")
    ]
    assert not any("aten" in warning for warning in plan.warnings)


def test_misspelt_op_in_a_fragment_is_a_warning(scan):
    plan = scan('TORCH_LIBRARY_FRAGMENT(my, m) { m.def("resize.a() -> ()"); }', "[my::resise.a, my::resize_.a, my::x]")
    assert not plan.findings
    assert [warning.partition(": ")[2] for warning in plan.warnings] == [
        "the sources do not register my::resise.a. Did you mean 'my::resize.a'?"
    ]


@pytest.mark.parametrize("typed", ["my::resise", "my::resze", "my::resizze", "my::reszie", "My::Resize", "ny::resize"])
def test_slip_is_found_among_many_other_ops(scan, typed):
    others = "".join(f"- aten::op{number}.out\n" for number in range(500))
    plan = scan('TORCH_LIBRARY_FRAGMENT(my, m) { m.def("resize() -> ()"); }', f"{others}- {typed}\n")
    [warning] = plan.warnings
    assert warning.endswith(f"do not register {typed}. Did you mean 'my::resize'?")


def test_expansion_has_a_limit_for_the_whole_file(scan, monkeypatch):
    monkeypatch.setattr("opreduce.cpp.macros.FILE_LIMIT", 10_000)
    code = 'TORCH_LIBRARY(my, m) { m.def("f"); }\n#define DROP(x)\n#define A ' + "x" * 1000 + "\n"
    assert len(scan(code + "DROP(A)\n" * 5).decisions) == 1
    with pytest.raises(InputError, match=r"ops\.cpp:13: DROP takes macro expansion past its limit"):
        scan(code + "DROP(A)\n" * 20)


@pytest.mark.parametrize("schema", ["f.a() -> ()", "my::f.a () -> ()", " my::f.a() -> ()"])
def test_selected_op_that_can_never_match(scan, schema):
    plan = scan(f'TORCH_LIBRARY(my, m) {{ m.def(TORCH_SELECTIVE_SCHEMA("{schema}")); }}', "- my::f.a")
    assert verdicts(plan) == [("my::f.a", "dropped", 1)]
    assert "is selected, but PyTorch looks up" in plan.findings[0].message


def test_schema_that_is_no_literal_is_unknown(scan):
    plan = scan(
        'TORCH_LIBRARY(my, m) {\n m.def(TORCH_SELECTIVE_SCHEMA(kSchema));\n m.def("f" + suffix); }', "- my::g.a"
    )
    assert verdicts(plan) == [("?", "unknown", 2), ("?", "plain", 3)]
    assert not plan.findings


def test_other_calls_are_not_registrations(scan):
    code = """
    TORCH_LIBRARY(my, m) {
      m.def("f", [](int x) { other.def("no"); log("m.def(\\"no\\")"); return x; }).def("g", g);
      m.class_<A>("A").def(torch::init<>()).def("method", &A::method);
    }
    void more(torch::Library& library) { library.impl("my::f", f); }
    PYBIND11_MODULE(module, m) { m.def("python_only", f); }
    static auto legacy = torch::RegisterOperators().op("my::old", f);
    """
    assert verdicts(scan(code)) == [
        ("my::f", "plain", 3),
        ("my::g", "plain", 3),
        ("my::f", "plain", 6),
        ("my::old", "plain", 8),
    ]


def test_macros_of_an_included_header(scan, tmp_path):
    (tmp_path / "util").mkdir()
    (tmp_path / "util/ops.h").write_text(
        '#define INT_OP(op) \\\n OperatorGeneratorArgs(TORCH_SELECTIVE_SCHEMA(#op ".int()"), f)'
    )
    plan = scan(
        "#include <util/ops.h>\nnamespace torch::jit { auto ops = {\nINT_OP(\na::b),\nINT_OP(a::c)}; }", "- a::c.int"
    )
    assert verdicts(plan) == [("a::b.int", "dropped", 3), ("a::c.int", "kept", 5)]


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_other_line_ends_scan_the_same(tmp_path, line_end):
    (tmp_path / "library.cpp").write_bytes(
        b"\xef\xbb\xbf" + (DATA / "library.cpp").read_bytes().replace(b"\n", line_end)
    )
    assert verdicts(torch.scan(tmp_path, DATA / "demo_ops.yaml")) == verdicts(
        torch.scan(DATA / "library.cpp", DATA / "demo_ops.yaml")
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("int main() {}", "no op is registered here"),
        ("#define D TORCH_LIBRARY\nD\n" * 200, "has over 100 definitions"),
        (
            "#define A0 TORCH_LIBRARY\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40",
            "past its limit",
        ),
    ],
    ids=["nothing", "redefinitions", "macro bomb"],
)
def test_bad_source(cli, tmp_path, code, message):
    (tmp_path / "a.cpp").write_text(code)
    result = cli("torch", "scan", tmp_path / "a.cpp", "--selection", DATA / "demo_ops.yaml")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
