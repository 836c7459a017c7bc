import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from opreduce.api import Plan, render, write
from opreduce.api.ort import Options, reduce

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())
CPU_TABLE = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
TYPED = Options(enable_type_reduction=True, providers=("all",))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(check_case, case, mini):
    check_case(case, mini)


@pytest.fixture
def run(cli, mini, tmp_path):
    def reduce_mini(*flags, root=mini, build=tmp_path / "build"):
        return cli("reduce", mini / "required_ops.config", "--ort_root", root, "--cmake_build_dir", build, *flags)

    return reduce_mini


def test_every_entry_form_is_read(run):
    decisions = json.loads(run("--provider", "all", "--format", "json").out)["decisions"]
    assert len(decisions) == 50
    assert [one["subject"] for one in decisions if one["unsure"]] == ["xnnpack QLinearSoftmax 1+"]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_only_comment_marks_are_added(run, tree, tmp_path, newline):
    original = b"\xef\xbb\xbf// caf\xe9\n" + (tree / CPU_TABLE).read_bytes()
    (tree / CPU_TABLE).write_bytes(original := original.replace(b"\n", newline))
    assert run(root=tree).status == 0
    reduced = (tmp_path / "build/op_reduction.generated" / CPU_TABLE).read_bytes()
    assert reduced != original
    for before, after in zip(original.split(b"\n"), reduced.split(b"\n"), strict=True):
        remaining = iter(after)
        assert all(byte in remaining for byte in before)
        assert before.endswith(b"\r") == after.endswith(b"\r")


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a compiler")
@pytest.mark.parametrize(("defines", "count"), [([], 0), (["-DEXTRA"], 1)])
def test_a_table_without_a_placeholder_may_be_left_empty(run, tree, tmp_path, defines, count):
    (tree / "onnxruntime/core/providers/cpu/more.cc").write_text("""
        #include <vector>
        namespace ort { using BuildKernelCreateInfoFn = int (*)(); }
        #define ONNX_OPERATOR_KERNEL_CLASS_NAME(provider, domain, opset, op) class op
        template <class> int BuildKernelCreateInfo() { return 1; }
        int main() {
          static const ort::BuildKernelCreateInfoFn table[] = {
            BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 1, Unused)>,
        #ifdef EXTRA
            BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 1, MatMul)>,
        #endif
          };
          int count = 0;
          for (auto& entry : table) count += entry();
          return count;
        }""")
    run(root=tree)
    reduced = tmp_path / "build/op_reduction.generated/onnxruntime/core/providers/cpu/more.cc"
    subprocess.run(["c++", "-Wall", "-Wpedantic", "-Werror", *defines, reduced, "-o", tmp_path / "count"], check=True)
    assert subprocess.run([tmp_path / "count"]).returncode == count


def test_an_entry_that_is_not_understood_stays(run, tree):
    table = tree / CPU_TABLE
    split = "BuildKernelCreateInfo<\n#if A\nCPU_OP(1, Abs)\n#else\nCPU_OP(1, Neg)\n#endif\n>, FROM_A_HEADER(Abs),"
    table.write_text(table.read_text().replace("BuildKernelCreateInfo<CPU_OP(13, Transpose)>,", split))
    unsure = [one for one in json.loads(run("--format=json", root=tree).out)["decisions"] if one["unsure"]]
    assert [one["decision"] for one in unsure] == ["keep", "keep"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("BuildKernelCreateInfoFn table[] = { a,", "never closes"),
        ("#if A\n" * 300, "nests"),
        (
            "".join(f"#define M{n} M{n + 1} M{n + 1}\n" for n in range(40)) + "BuildKernelCreateInfoFn t[] = {M0};",
            "without limit",
        ),
    ],
)
def test_a_broken_table_is_refused(run, tree, tmp_path, text, cause):
    with (tree / CPU_TABLE).open("a") as table:
        table.write(text)
    result = run(root=tree)
    assert (result.status, cause in result.err, (tmp_path / "build").exists()) == (2, True, False)


def test_the_dry_run_diff_applies(run, tree, tmp_path):
    diff = run("--dry-run", "--enable_reduced_operator_type_support", root=tree).out
    assert not (tmp_path / "build").exists()
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tree, check=True)
    run("--enable_type_reduction")
    generated = tmp_path / "build/op_reduction.generated"
    for path in generated.rglob("*.[ci][cn]*"):
        assert path.read_bytes() == (tree / path.relative_to(generated)).read_bytes()


def test_output_is_the_same_anywhere_and_stale_files_go(run, tree, tmp_path, snapshot):
    first, second = tmp_path / "one/op_reduction.generated", tmp_path / "two é/op_reduction.generated"
    run("--use_cuda", build=first.parent)
    times = {path: path.stat().st_mtime_ns for path in snapshot(first)}
    run(build=first.parent)
    run(root=tree, build=second.parent)
    assert {path.relative_to(first): content for path, content in snapshot(first).items()} == {
        path.relative_to(second): content for path, content in snapshot(second).items()
    }
    assert len(snapshot(first)) == len(times) - 2
    assert all(path.stat().st_mtime_ns == times[path] for path in snapshot(first))


def test_the_checkout_around_the_current_folder(cli, mini, tmp_path, monkeypatch):
    monkeypatch.chdir(mini / "cmake")
    result = cli("reduce", "--include_ops_by_config", "../required_ops.config", "--cmake-build-dir", tmp_path)
    assert result.out.startswith("cpu: kept 11 of 40 kernels")
    assert "flags: --disable_ml_ops\n" in result.out
    monkeypatch.chdir(tmp_path)
    assert "--ort_root" in cli("reduce", mini / "required_ops.config").err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--provider", "xnpack"], "'xnnpack'"),
        (["--exact_types"], "--enable_type_reduction"),
        (["--api_used_by", "nowhere"], "does not exist"),
        (["--api_used_by", os.path.join(os.path.dirname(__file__), "cases.yaml")], "no use of"),
        (["--bogus"], "--help"),
    ],
)
def test_bad_flags(run, flags, cause):
    result = run(*flags)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_a_provider_without_a_table_needs_no_flag(run, tree):
    (tree / "onnxruntime/core/providers/nnapi").mkdir()
    assert "needs no flag" in run("--provider", "NNAPI", root=tree).err


def test_a_dry_run_needs_no_build_folder(cli, mini, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("reduce", mini / "required_ops.config", "--ort_root", mini, "--dry_run") == run("--dry_run")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("report_format", ["json", "markdown", "github", "html"])
def test_a_report_is_the_same_wherever_the_project_is(cli, mini, tmp_path, monkeypatch, report_format):
    reports = []
    for project in (tmp_path / "one", tmp_path / "my other/project"):
        shutil.copytree(mini, project / "runtime")
        (config := project / "ops.config").write_text("ai.onnx;14;Add,Frobnicate")
        monkeypatch.chdir(project / "runtime")
        reports.append(cli("reduce", config, "--cmake_build_dir", project / "build", "--format", report_format).out)
    assert "../ops.config:1" in reports[0]
    assert reports[0] == reports[1]


def test_a_node_name_is_no_path():
    assert b"(node /tmp/Add_1)" in render(Plan(summary=("needed by a.onnx (node /tmp/Add_1)",)), "json")


@pytest.mark.parametrize(("op", "is_advised"), [("Add", True), ("Transpose", False)])
def test_a_type_switch_that_hides_a_needed_kernel_is_not_advised(cli, tree, tmp_path, op, is_advised):
    """As with TfIdfVectorizer, whose one kernel takes int64 and strings."""
    entry = "BuildKernelCreateInfo<CPU_OP(13, Transpose)>,"
    table = tree / CPU_TABLE
    table.write_text(table.read_text().replace(entry, f"\n#ifndef DISABLE_STRING_TYPE\n{entry}\n#endif\n"))
    with (tree / "cmake/CMakeLists.txt").open("a") as cmake:
        cmake.write('option(onnxruntime_DISABLE_STRING_TYPE "" OFF)\n')
    (config := tmp_path / "ops.config").write_text(f'ai.onnx;14;{op}{{"inputs": {{"0": ["int64_t"]}}}}')
    result = cli("reduce", config, "--ort_root", tree, "--dry_run", "--format", "text", "--enable_type_reduction")
    assert ("string" in result.out.partition("--disable_types")[2]) == is_advised


def test_markdown_counts_each_file(run):
    assert "| onnxruntime/contrib\\_ops/cpu/cpu\\_contrib\\_kernels.cc | 1 | 4 |" in run("--format", "markdown").out


def test_explain_names_the_line(cli, mini, run, tmp_path):
    run("--enable_type_reduction")
    lines = cli("explain", "matmul", "--cmake_build_dir", tmp_path / "build").out.splitlines()
    assert lines[0].startswith("keep  cpu MatMul 13+ float in ai.onnx")
    assert lines[1].endswith("required_ops.config:3")
    assert "its T takes double, not float" in lines[3]
    assert "as ai.onnx:MatMul" in cli("explain", "com.microsoft:MatMul", "--cmake_build_dir", tmp_path / "build").err
    assert "'MatMul'" in cli("explain", "Matmull", mini / "required_ops.config", "--ort_root", mini).err


def _random_line(rng):
    op = rng.choice(["Add", "Relu", "MatMul", "Cast", "Transpose", "Softmax", "Where", "Slice", "Conv", "Equal"])
    types = rng.sample(["float", "double", "int64_t", "uint32_t", "MLFloat16"], rng.randint(1, 2))
    spec = json.dumps({rng.choice(["inputs", "outputs"]): {"0": types}}) if rng.random() < 0.8 else ""
    return f"ai.onnx;{rng.randint(7, 21)};{op}{spec}"


@pytest.mark.parametrize("seed", range(25))
def test_properties(mini, tmp_path, seed):
    rng = random.Random(seed)

    def plan(*configs):
        for number, lines in enumerate(configs):
            (tmp_path / f"{number}.config").write_text("\n".join(lines))
        return reduce([tmp_path / f"{number}.config" for number in range(len(configs))], mini, tmp_path / "b", TYPED)

    def kept(found):
        return {(one.file, one.line, one.subject) for one in found.decisions if one.kept and one.file}

    lines = [_random_line(rng) for _ in range(rng.randint(1, 8))]
    other = [_random_line(rng)] if seed % 2 else ["!globally_allowed_types;double", "ai.onnx;13;MatMul,Cast"]
    assert kept(plan(lines, other)) >= kept(plan(lines)) | kept(plan(other))
    write(plan(lines))
    assert write(plan(lines)) == []
    assert write(plan(rng.sample(lines, len(lines)))) == []
