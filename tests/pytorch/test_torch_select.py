import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

DATA = Path(__file__).parent / "data"
TRACER = """\
root_operators: [aten::linear]
traced_operators: [aten::addmm, aten::linear]
kernel_metadata:
  'add "x"': [Float, Long]
custom_classes: [Packed]
build_features: []
"""
SCALAR_TYPES = "enum class ScalarType { Half, Float, Long, Double, Bool };"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def selected(cli):
    def run(*words):
        result = cli("torch", "select", *words)
        assert result.status == 0, result.err
        return yaml.safe_load(result.out)

    return run


def saved(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def compile_cpp(text):
    if not shutil.which("g++"):
        pytest.skip("no g++")
    saved("c10/core/ScalarType.h", f"namespace at {{ {SCALAR_TYPES} }}")
    subprocess.run(
        ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I.", saved("t.cc", text)], check=True
    )


def test_keys_have_list_members_and_compute_types(selected):
    keys = selected(DATA / "mixed.pte")["et_kernel_metadata"]
    assert keys["aten::cat.out"] == ["v1/5;", "v1/6;0|6;0|6;0"]
    assert keys["aten::add.out"] == ["v1/5;0|5;0|5;0|5;0", "v1/6;"]
    assert keys["aten::mul.out"] == ["v1/6;0|6;|6;0|6;0"]


@pytest.mark.parametrize(
    ("op", "key", "added"),
    [
        ("aten::masked_fill.Scalar_out", "v1/6;0|11;0|6;0", ["v1/4;", "v1/7;"]),  # switches on the scalar's type
        ("aten::pow.Tensor_Tensor_out", "v1/4;0|4;0|4;0", ["v1/6;", "v1/7;"]),  # computes integers in Double
        ("aten::pow.Tensor_Tensor_out", "v1/6;0|6;0|6;0", []),
    ],
)
def test_dtypes_that_no_tensor_has(cli, selected, op, key, added):
    theirs = saved("theirs.yaml", f"et_kernel_metadata:\n  {op}:\n  - {key}\n")
    assert selected(theirs)["et_kernel_metadata"][op] == sorted([key, *added])
    assert ("Double" in cli("torch", "check", theirs, "--selection", theirs).err) == bool(added)


def test_header_with_other_line_ends_reads_the_same(cli, selected):
    cli("torch", "select", DATA / "mixed.ptl", "-o", "selected_mobile_ops.h")
    for line_end in (b"\r\n", b"\r"):
        Path("other.h").write_bytes(Path("selected_mobile_ops.h").read_bytes().replace(b"\n", line_end))
        assert selected("other.h") == selected(DATA / "mixed.ptl")


def test_unknown_dtypes_select_all(selected):
    result = selected(DATA / "mixed.pte", saved("ops.yaml", "- aten::cat.out\n- aten::relu\n"))
    assert result["include_all_non_op_selectives"] is True
    assert result["et_kernel_metadata"]["aten::cat.out"][0] == "default"
    assert result["et_kernel_metadata"].keys() == result["operators"].keys()
    assert result["operators"]["aten::relu"]["include_all_overloads"] is True


def test_tracer_result_cuts_dtypes_only_when_alone(selected):
    alone = selected(saved("traced.yaml", TRACER))
    assert alone["include_all_non_op_selectives"] is False
    assert (alone["kernel_metadata"], alone["custom_classes"]) == ({'add "x"': ["Float", "Long"]}, ["Packed"])
    assert [op["is_root_operator"] for op in alone["operators"].values()] == [False, True]
    mixed = selected("traced.yaml", saved("ops.yaml", "[aten::addmm, a::b.c]"))
    assert mixed["include_all_non_op_selectives"] is True
    assert mixed["operators"]["aten::addmm"]["is_root_operator"] is True


def test_long_kernel_tag_stays_yaml(selected):
    tag = "?\\" * 400
    result = selected(saved("traced.yaml", TRACER.replace('add "x"', tag)))
    assert result["kernel_metadata"] == {tag: ["Float", "Long"]}


def test_empty_kernel_metadata_is_not_passed_on(selected):
    path = saved("et.yaml", "include_all_non_op_selectives: false\nkernel_metadata: {}\noperators: {a::b: {}}\n")
    assert selected(path)["include_all_non_op_selectives"] is True


@pytest.mark.parametrize("kind", ["root_ops.yaml", "selected_operators.yaml", "selected_mobile_ops.h"])
@pytest.mark.parametrize("name", ["mixed.pte", "branch.ptl", "lookup.pt2", "conv.trace.json", "lookup.lazy.txt"])
def test_each_output_passes_check_for_its_input(cli, name, kind):
    assert cli("torch", "select", DATA / name, "--trust_dumps", "-o", kind).status == 0
    assert cli("torch", "check", DATA / name, "--selection", kind).status == 0


def test_selection_reads_back_unchanged(cli):
    inputs = [DATA / "mixed.pte", DATA / "branch.ptl", DATA / "conv.trace.json", saved("traced.yaml", TRACER)]
    first = cli("torch", "select", *inputs).out
    assert cli("torch", "select", *reversed(inputs)).out == first
    assert cli("torch", "select", saved("again.yaml", first)).out == first


def test_root_list_remembers_open_overloads(cli, selected):
    cli("torch", "select", DATA / "branch.trace.json", DATA / "branch.ptl", "-o", "root_ops.yaml")
    assert yaml.safe_load(Path("root_ops.yaml").read_text())[-2:] == ["aten::sin", "aten::size.int"]
    assert "WHITELIST" not in cli("torch", "select", "root_ops.yaml", "--kind", "selected_mobile_ops.h").out


def test_mobile_header_has_exact_names_and_traced_dtypes(cli):
    cli("torch", "select", saved("traced.yaml", TRACER), "-o", "selected_mobile_ops.h")
    compile_cpp(
        """#include "selected_mobile_ops.h"
        #define TEXT(x) #x
        #define STRINGIZE(x) TEXT(x)
        static_assert(std::string_view(STRINGIZE(TORCH_OPERATOR_WHITELIST)) == "aten::addmm;aten::linear;");
        static_assert(std::string_view(STRINGIZE(TORCH_CUSTOM_CLASS_ALLOWLIST)) == "Packed;");
        static_assert(at::should_include_kernel_dtype("add \\"x\\"", at::ScalarType::Long));
        static_assert(!at::should_include_kernel_dtype("add \\"x\\"", at::ScalarType::Half));
        static_assert(!at::should_include_kernel_dtype("other", at::ScalarType::Long));
        """
    )


def test_mobile_header_needs_schemas_for_a_trace(cli):
    words = "torch", "select", DATA / "branch.trace.json", "--kind", "selected_mobile_ops.h"
    result = cli(*words)
    assert "WHITELIST" not in result.out
    assert "keeps every op. Pass --schemas" in result.err
    schemas = saved("schemas.txt", "aten::sin(Tensor a) -> Tensor\naten::sin.int(int a) -> float\naten::sinh() -> ()\n")
    assert "WHITELIST \\\naten::sin;\\\naten::sin.int;\n" in cli(*words, "--schemas", schemas).out


def test_partial_schemas_do_not_narrow_code_generation(cli, selected):
    graph = saved("graph.yaml", "- name: aten::sin\n  depends:\n  - name: aten::gone\n")
    words = DATA / "branch.trace.json", "--op_dependency", graph, "--schemas", saved("s.txt", "aten::sin.int(int a)")
    operators = selected(*words)["operators"]
    assert {name: (op["include_all_overloads"], op["is_root_operator"]) for name, op in operators.items()} == {
        "aten::gone": (True, False),
        "aten::sin": (True, True),
        "aten::sin.int": (False, True),
    }
    assert "aten::sin.int;" in cli("torch", "select", *words, "--kind", "selected_mobile_ops.h").out


def test_schemas_from_cpp_catch_a_misspelt_op(cli):
    ops = saved("ops.txt", "demo::blur demo::twise")
    result = cli("torch", "select", ops, "--schemas", DATA / "library.cpp", "--kind", "root_ops.yaml")
    assert yaml.safe_load(result.out) == ["demo::blur", "demo::blur.wide", "demo::twise"]
    assert "no schema is named demo::twise. Did you mean 'demo::twice'?" in result.err


def test_variants_header(cli):
    cli("torch", "select", DATA / "mixed.pte", DATA / "conv.pte", "-o", "selected_op_variants.h")
    compile_cpp(
        f"""namespace executorch::aten {{ {SCALAR_TYPES} }}
        #include "selected_op_variants.h"
        using T = executorch::aten::ScalarType;
        static_assert(should_include_kernel_dtype("cat.out", T::Half));
        static_assert(should_include_kernel_dtype("add.out", T::Float));
        static_assert(!should_include_kernel_dtype("add.out", T::Double));
        static_assert(!should_include_kernel_dtype("mul.out", T::Half));
        // The name that the kernel of _native_batch_norm_legit_no_training.out really passes.
        static_assert(should_include_kernel_dtype("native_batch_norm_legit_no_training.out", T::Float));
        """
    )


def test_dependencies_join_as_non_roots(cli, selected):
    graph = saved("graph.yaml", "- name: aten::cat\n  depends:\n  - name: aten::narrow\n")
    assert "add a trace or --op_dependency" in cli("torch", "select", DATA / "mixed.ptl").err
    operators = selected(DATA / "mixed.ptl", "--op_dependency", graph)["operators"]
    assert operators["aten::narrow"] == {
        "include_all_overloads": True,
        "is_root_operator": False,
        "is_used_for_training": True,
    }
    assert operators["aten::cat"]["is_root_operator"] is True


def test_dumps_alone_take_a_flag(cli, selected):
    refused = cli("torch", "select", DATA / "lookup.lazy.txt", "-o", "root_ops.yaml")
    assert (refused.status, Path("root_ops.yaml").exists()) == (2, False)
    assert "--trust_dumps" in refused.err
    assert {"aten::_softmax", "aten::index.Tensor"} < selected(DATA / "lookup.lazy.txt", DATA / "lookup.ptl")[
        "operators"
    ].keys()


def test_every_op(cli, selected):
    path = saved("all.yaml", "include_all_operators: true\n")
    assert selected(path, DATA / "conv.pte")["include_all_operators"] is True
    assert "WHITELIST" not in cli("torch", "select", path, "--kind", "selected_mobile_ops.h").out
    assert "dtype ==" not in cli("torch", "select", path, DATA / "conv.pte", "--kind", "selected_op_variants.h").out
    assert cli("torch", "select", path, "--kind", "root_ops.yaml").status == 2


def test_dry_run_shows_the_diff(cli):
    cli("torch", "select", DATA / "mixed.ptl", "-o", "root_ops.yaml")
    before = Path("root_ops.yaml").read_text()
    result = cli("torch", "select", DATA / "mixed.ptl", DATA / "branch.ptl", "-o", "root_ops.yaml", "--dry_run")
    assert "+- aten::size.int\n" in result.out
    assert Path("root_ops.yaml").read_text() == before


@pytest.mark.parametrize("output", ["root_ops.yaml", "model.pte"])
def test_inputs_and_models_are_not_overwritten(cli, output):
    shutil.copy(DATA / "conv.pte", "model.pte")
    saved("root_ops.yaml", "- a::b  # mine\n")
    before = Path(output).read_bytes()
    assert cli("torch", "select", "root_ops.yaml", "-o", output, "--kind", "root_ops.yaml").status == 2
    assert Path(output).read_bytes() == before


def test_check_finds_ops_overloads_and_dtypes(cli):
    selection = saved(
        "selected.yaml",
        """operators: {aten::add.out: {}, aten::cat.out: {}, aten::mul.Scalar_out: {},
  dim_order_ops::_to_dim_order_copy.out: {}}
et_kernel_metadata: {aten::add.out: [v1/5;0], aten::cat.out: [v1/6;0|6;0|6;0]}""",
    )
    result = cli("torch", "check", DATA / "mixed.pte", "--selection", selection, "--format", "json")
    report = json.loads(result.out)
    assert result.status == 1
    assert [finding["message"] for finding in report["findings"]] == [
        "aten::cat.out (method forward) needs Half, which selected.yaml lacks.",
        "aten::mul.out (method forward) is not in selected.yaml. It has aten::mul.Scalar_out.",
        "dim_order_ops::_to_dim_order_copy.out (method forward) has no et_kernel_metadata in selected.yaml, "
        "so ExecuTorch registers no kernel.",
    ]
    assert "compute in dtypes that selected.yaml lacks: aten::add.out (Float)" in report["warnings"][0]


def test_check_finds_a_selection_of_no_dtype(cli):
    selection = saved("s.yaml", "operators: {aten::add: {}, aten::cat: {}, aten::mul: {}}\n")
    result = cli("torch", "check", DATA / "mixed.ptl", "--selection", selection)
    assert result.status == 1
    assert "selects no dtype" in result.out


def test_check_finds_traced_dtypes_and_classes(cli):
    smaller = saved("small.yaml", TRACER.replace(", Long", "").replace("Packed", ""))
    result = cli("torch", "check", saved("traced.yaml", TRACER), "--selection", smaller)
    assert result.out.splitlines()[:2] == [
        "small.yaml: lacks custom classes: Packed.",
        "small.yaml: lacks dtypes of the kernel 'add \"x\"': Long.",
    ]


def test_check_takes_a_dump_alone(cli):
    result = cli("torch", "check", DATA / "lookup.lazy.txt", "--selection", DATA / "lookup.ptl")
    assert result.status == 1
    assert "aten::_softmax (%2) is not in" in result.out


def test_commands_in_the_docs(cli):
    for name, source in {"model.pte": "conv.pte", "model.ptl": "conv.ptl", "trace.json": "conv.trace.json"}.items():
        shutil.copy(DATA / source, name)
    shutil.copy(DATA / "conv.lazy.txt", "dump.txt")
    saved("csrc/ops.cpp", 'TORCH_LIBRARY(my, m) { m.def("f() -> ()"); }')
    saved("op_deps.yaml", "- name: aten::linear\n  depends:\n  - name: aten::addmm\n")
    saved("schemas.txt", "aten::relu(Tensor self) -> Tensor\n")
    cli("torch", "select", "model.pte", "-o", "executorch/kernels/portable/functions.yaml")
    page = (DATA.parents[2] / "docs/pytorch.md").read_text()
    commands = re.findall(r"^opreduce (?!torch reduce)(.*)", page, re.MULTILINE)
    assert len(commands) > 5
    for command in commands:
        assert cli(*shlex.split(command)).status == ("dump.txt" in command), command


LIBRARY = """\
- op: cat.out
  kernels:
    - arg_meta: null
      kernel_name: demo::cat_out
- func: dim_order_ops::_to_dim_order_copy.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  dispatch: {CPU: demo::copy_out}
- op: add.out
  type_alias: {T0: [Float]}
  kernels:
    - {arg_meta: {self: [T0, D0]}, kernel_name: demo::add_out}
"""


def test_check_against_kernel_libraries(cli):
    words = "torch", "check", DATA / "mixed.pte", "--selection", saved("functions.yaml", LIBRARY)
    assert [line.partition(": ")[2] for line in cli(*words).out.splitlines()[:-1]] == [
        "aten::add.out (method forward) needs Half, which functions.yaml lacks.",
        "aten::mul.out (method forward) is not in functions.yaml.",
    ]
    assert cli(*words, "--selection", saved("mine.yaml", "- op: mul.out\n- op: aten::add.out\n")).status == 0
    assert cli("torch", "select", DATA / "mixed.pte", "-o", "functions.yaml").status == 2
    assert Path("functions.yaml").read_text() == LIBRARY


@pytest.mark.parametrize("kind", ["ops_list.txt", "functions.yaml"])
def test_executorchs_lists_pass_check_with_or_without_prim_ops(cli, kind):
    assert [cli("torch", "select", DATA / name, "-o", kind).status for name in ("conv.pte", "delegated.pte")] == [0, 0]
    assert cli("torch", "check", DATA / "delegated.pte", "--selection", kind).status == 0
    assert cli("torch", "check", DATA / "conv.pte", "--selection", kind).status == 1
    assert "which overloads" in cli("torch", "select", DATA / "conv.trace.json", "--kind", kind).err


def test_forms_of_executorchs_files(cli, selected):
    ops = saved("ops.txt", "aten::add.out my::blur.out aten::_local_scalar_dense executorch_prim::et_view.default")
    assert cli("torch", "select", ops, "--kind", "ops_list.txt").out == (
        "aten::_local_scalar_dense,aten::add.out,executorch_prim::et_view.default,my::blur.out\n"
    )
    assert selected(ops, "--kind", "functions.yaml") == [{"op": "add.out"}, {"op": "my::blur.out"}]
    assert [cli("torch", "select", ops, "-o", "selected_prim_ops.h").status for _ in range(2)] == [0, 0]
    assert re.findall("#define (.*)", Path("selected_prim_ops.h").read_text()) == [
        "INCLUDE_ATEN_LOCAL_SCALAR_DENSE",
        "INCLUDE_EXECUTORCH_PRIM_ET_VIEW_DEFAULT",
    ]


def test_kernel_keys_are_only_for_executorch(selected):
    assert "et_kernel_metadata" in selected(saved("ops.txt", "aten::add.out"))
    for source in (DATA / "mixed.ptl", DATA / "conv.trace.json", saved("ops.txt", "aten::add.Tensor")):
        assert "et_kernel_metadata" not in selected(source)


def test_dependency_graph_as_an_input(cli):
    result = cli("torch", "select", saved("graph.yaml", "- name: aten::cat\n  depends:\n  - name: aten::narrow\n"))
    assert result.status == 2
    assert "is a dependency graph" in result.err
