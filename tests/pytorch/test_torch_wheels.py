"""Against the real wheels. OPREDUCE_TORCH_PYTHON is a Python that has torch and executorch."""

import json
import random
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from opreduce.api import torch
from opreduce.core import writer

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def python(path_from_env):
    return path_from_env("OPREDUCE_TORCH_PYTHON")


@pytest.fixture(scope="module")
def packages(python):
    return Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))").strip())


def run(*words):
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def test_allowlist_equals_pytorchs_script(cli, path_from_env, tmp_path):
    script, path = path_from_env("OPREDUCE_TORCH_ALLOWLIST_SCRIPT"), path_from_env("OPREDUCE_TORCH_OP_DEPS")
    theirs = runpy.run_path(str(script))
    graph = theirs["load_op_dep_graph"](path)
    generator, ops, roots = random.Random(6), sorted(graph.keys() - {"__ROOT__"}), tmp_path / "roots.yaml"
    for number in range(100):
        names = generator.sample([*ops, "aten::new", "prim::Constant"], generator.randrange(1, 60))
        roots.write_text("".join(f"- {name}{generator.choice(['', '.out', '.Tensor'])}\n" for name in names))
        words = "torch", "allowlist", "--root-ops", roots, "--op-dependency", path
        assert cli(*words).out == theirs["gen_transitive_closure_str"](graph, theirs["load_root_ops"](roots)) + "\n"
        if number % 10 == 0:
            trained = theirs["gen_transitive_closure"](graph, theirs["load_root_ops"](roots), train=True)
            assert cli(*words, "--train").out.split() == trained


def test_torchgen_registers_what_our_yaml_selects(python, packages, tmp_path):
    path = tmp_path / "selected_operators.yaml"
    writer.write(torch.select([DATA / "lookup.ptl", DATA / "mixed.pt2", DATA / "branch.trace.json"], path))
    source = packages / "torchgen/packaged/ATen"
    run(python, "-m", "torchgen.gen", "-s", source, "-d", tmp_path, "--generate", "sources",
        "--op-selection-yaml-path", path,
        "--aoti-install-dir", tmp_path, "--headeronly-install-dir", tmp_path)  # fmt: skip
    registered = set(re.findall(r'm\.def\("([\w.]+)\(', (tmp_path / "RegisterSchema.cpp").read_text()))
    registered.remove("get_gradients")  # torchgen's template has it
    exact = {"gt.Scalar", "index.Tensor", "slice.Tensor", "softmax.int", "sum.dim_IntList", "topk"}
    assert registered == exact | {"add.Tensor", "cat", "mul.Tensor", "sin", "sin.out"}


def test_executorch_takes_our_yaml_and_header(python, packages, tmp_path):
    models = sorted(DATA.glob("*.pte"))
    ours, path = tmp_path / "ours/selected_op_variants.h", tmp_path / "selected_operators.yaml"
    writer.write(torch.select(models, [path, ours]))
    run(
        python,
        "-m",
        "executorch.codegen.tools.gen_selected_op_variants",
        "--yaml_file_path",
        path,
        "--output_dir",
        tmp_path,
    )
    ops = sorted(torch.read_selection(models).by_name())
    kernels = """import sys
from torchgen.selective_build.selector import SelectiveBuilder
selector = SelectiveBuilder.from_yaml_path(sys.argv[1])
print({kernel for op in sys.argv[2:] for kernel in selector.et_get_selected_kernels(op, ["default"]) or [None]})"""
    assert run(python, "-c", kernels, path, *ops) == "{'default'}\n"
    same = "".join(f'static_assert(same("{op.removeprefix("aten::")}"));\n' for op in ops)
    (tmp_path / "same.cpp").write_text(
        """#include <string_view>
        #include <executorch/runtime/core/exec_aten/exec_aten.h>
        namespace theirs {
        #include "selected_op_variants.h"
        }
        #include "ours/selected_op_variants.h"
        constexpr bool same(const char* op) {
          for (int number = 0; number < 30; ++number) {
            auto dtype = executorch::aten::ScalarType(number);
            if (should_include_kernel_dtype(op, dtype) != theirs::should_include_kernel_dtype(op, dtype)) return false;
          }
          return true;
        }
        static_assert(theirs::should_include_kernel_dtype("cat.out", executorch::aten::ScalarType::Half));
        """
        + same
    )
    include = packages / "executorch/include"
    c10 = include / "executorch/runtime/core/portable_type/c10"
    run(
        "g++",
        "-std=c++17",
        "-fsyntax-only",
        "-DC10_USING_CUSTOM_GENERATED_MACROS",
        "-I",
        include,
        "-I",
        c10,
        tmp_path / "same.cpp",
    )


def test_compiled_files_register_what_scan_predicts(python, packages, tmp_path):
    header, sources = tmp_path / "ATen/selected_mobile_ops.h", [DATA / "library.cpp", DATA / "operators.cpp"]
    (tmp_path / "more.yaml").write_text("[demo::spaced, demo::blur.wide]")
    writer.write(torch.select([DATA / "demo_ops.yaml", tmp_path / "more.yaml"], header))
    wheel, library = packages / "torch", tmp_path / "demo.so"
    run("g++", "-std=c++20", "-shared", "-fPIC", "-DTEMPLATE_SELECTIVE_BUILD", "-I", tmp_path, "-I", wheel / "include",
        *sources, "-L", wheel / "lib", "-lc10", "-ltorch_cpu", "-o", library)  # fmt: skip
    program = """import json, sys, torch
torch.ops.load_library(sys.argv[1])
schemas = [f"{one.name}.{one.overload_name}".rstrip(".") for one in torch._C._jit_get_all_schemas()]
kernels = torch._C._dispatch_get_registrations_for_dispatch_key("CompositeExplicitAutograd")
print(json.dumps([sorted(name for name in names if "demo::" in name) for names in (schemas, kernels)]))"""
    schemas, kernels = json.loads(run(python, "-c", program, library))
    kept = [one for one in torch.scan(sources, header).decisions if one.kept]
    assert sorted(one.subject for one in kept if one.facts["role"] != "impl") == schemas
    assert sorted(one.subject for one in kept if one.facts["role"] == "impl") == kernels
    assert schemas == (DATA / "demo_registered.txt").read_text().split()


def test_python_commands_in_the_docs(cli, python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pt").write_bytes((DATA / "branch.ptl").read_bytes())  # it holds the TorchScript too
    page = (DATA.parents[2] / "docs/pytorch.md").read_text()
    for words, output in re.findall(r"^python (.*) > (\S+)$", page, re.MULTILINE):
        (tmp_path / output).write_text(run(python, *shlex.split(words)))
    assert cli("torch", "check", DATA / "branch.ptl", "--selection", "ops.yaml").status == 0
    header = cli(
        "torch", "select", DATA / "conv.trace.json", "--schemas", "schemas.txt", "--kind", "selected_mobile_ops.h"
    )
    assert (header.err, "aten::addmm.out;" in header.out) == ("", True)


def test_program_saved_by_executorch(python, tmp_path):
    program = """import sys, torch
from executorch import exir
exir.save(exir.to_edge(torch.export.export(torch.nn.ReLU(), (torch.ones(2),))).exported_program(), sys.argv[1])"""
    run(python, "-c", program, tmp_path / "edge.pt2")
    assert list(torch.read_selection(tmp_path / "edge.pt2").by_name()) == ["aten::relu"]


def test_every_lazy_node_class_gives_a_real_overload(python, packages, tmp_path):
    header = (packages / "torch/include/torch/csrc/lazy/generated/LazyIr.h").read_text()
    classes = re.findall(r"class (\w+) : public TsNode.*?OpKind\([^\n]*?(aten::\w+)", header, re.DOTALL)
    nodes = (f"%{n} = [] {kind}(), NodeType=N5torch4lazy{len(name)}{name}E\n" for n, (name, kind) in enumerate(classes))
    (tmp_path / "dump.txt").write_text("IR {\n" + "".join(nodes) + "}\n")
    listing = run(python, "-c", "import torch; print(*torch._C._jit_get_all_schemas(), sep='\\n')")
    names = torch.read_selection(tmp_path / "dump.txt", trust_dumps=True).by_name().keys()
    assert len(names) == len(classes) > 150
    assert names <= {line.partition("(")[0] for line in listing.splitlines()}
