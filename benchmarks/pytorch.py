"""`opreduce torch` beside PyTorch's and ExecuTorch's tools.

OPREDUCE_TORCH_PYTHON: a Python that has torch and executorch.
OPREDUCE_TORCH_MODELS: the output of tests/pytorch/record_torch_models.py with --pretrained.
OPREDUCE_TORCH_ALLOWLIST_SCRIPT: PyTorch's gen_op_registration_allowlist.py.
OPREDUCE_TORCH_OP_DEPS: a dependency graph.
OPREDUCE_EXECUTORCH: a checkout of ExecuTorch.
"""

import functools
import os
import random
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case

_READ_PTL = """import sys
from torch.jit import mobile
print(mobile._export_operator_list(mobile._load_for_lite_interpreter(sys.argv[1])))"""
_READ_PT2 = "import sys, torch; print({node.target for node in torch.export.load(sys.argv[1]).graph.nodes})"
_SELECT = "import sys; from opreduce.api import torch, write; write(torch.select(*sys.argv[1:]))"
_EXPORT_LARGE = """
import copy, sys, torch
from executorch.exir import to_edge
from executorch.exir._serialize._program import PTEFile, serialize_pte_binary
from torch import nn

def lite(model, inputs, name):
    torch.jit.trace(model, inputs, check_trace=False)._save_for_lite_interpreter(f"{sys.argv[1]}/{name}.ptl")

def executorch(exported):
    return to_edge(exported).to_executorch()

with torch.no_grad():
    heavy, row = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(32))).eval(), (torch.ones(1, 4096),)
    exported = torch.export.export(heavy, row)
    torch.export.save(exported, f"{sys.argv[1]}/heavy.pt2")
    executorch(exported).save(f"{sys.argv[1]}/heavy.pte")
    lite(heavy, row, "heavy")

    class Long(nn.Module):
        def __init__(self, rounds):
            super().__init__()
            self.rounds = rounds

        def forward(self, x):
            for _ in range(self.rounds):
                x = (x.sin() + x).relu() * x
            return x

    lite(Long(25_000), (torch.ones(2, 2),), "long")
    torch.export.save(torch.export.export(Long(1250), (torch.ones(2, 2),)), f"{sys.argv[1]}/long.pt2")
    # Lowering so long a model takes many minutes, so a short one is repeated, with values of its own each time.
    program = executorch(torch.export.export(Long(25), (torch.ones(2, 2),))).executorch_program
    plan = program.execution_plan[0]
    values, steps = list(plan.values), list(plan.chains[0].instructions)
    for repeat in range(1, 1000):
        more = copy.deepcopy(steps)
        for step in more:
            step.instr_args.args = [index + len(plan.values) for index in step.instr_args.args]
        plan.values += values
        plan.chains[0].instructions += more
        if repeat in (49, 999):
            with open(f"{sys.argv[1]}/long{repeat + 1}00.pte", "wb") as file:
                serialize_pte_binary(PTEFile(program)).write_to_file(file)
"""


def cases(scratch: Path) -> Iterator[Case]:
    yield from _executorch_cases(scratch)
    yield from _growth_cases(scratch)
    yield from _allowlist_cases(scratch)
    python, models = os.environ.get("OPREDUCE_TORCH_PYTHON"), os.environ.get("OPREDUCE_TORCH_MODELS")
    if not python or not models:
        return
    large = Path(models, "large")
    if not (large / "long100000.pte").exists():
        large.mkdir(exist_ok=True)
        subprocess.run([python, "-c", _EXPORT_LARGE, large], check=True, stdout=subprocess.DEVNULL)
    output = scratch / "selected_operators.yaml"
    remove_output = functools.partial(output.unlink, missing_ok=True)
    oracles = {
        ".pte": ["-m", "executorch.codegen.tools.gen_oplist", "--output_path", scratch / "theirs", "--model_file_path"],
        ".ptl": ["-c", _READ_PTL],
        ".pt2": ["-c", _READ_PT2],
    }
    inputs = {
        ".pte, 7 ops": "conv.pte",
        ".pte, MiniLM": "minilm.pte",
        ".pte, 2 GiB of weights": "large/heavy.pte",
        ".pte, 5,000 nodes": "large/long5000.pte",
        ".pte, 100,000 nodes": "large/long100000.pte",
        ".ptl, 6 ops": "conv.ptl",
        ".ptl, MiniLM": "minilm.ptl",
        ".ptl, MiniLM, flatbuffer": "minilm.flat.ptl",
        ".ptl, 2 GiB of weights": "large/heavy.ptl",
        ".ptl, 100,000 nodes": "large/long.ptl",
        ".pt2, 6 ops": "conv.pt2",
        ".pt2, MiniLM": "minilm.pt2",
        ".pt2, 2 GiB of weights": "large/heavy.pt2",
        ".pt2, 5,000 nodes": "large/long.pt2",
    }
    for name, file in inputs.items():
        model = Path(models, file)
        theirs = [python, *oracles[model.suffix], model]
        runs = 7 if model.suffix == ".pte" and model.parent != large else 3
        yield Case(f"select {name}", [*OPREDUCE, "torch", "select", model, "-o", output], theirs, remove_output, runs)
        if name.endswith("MiniLM"):
            yield Case(
                f"select {name}, API", [sys.executable, "-c", _SELECT, model, output], theirs, remove_output, runs
            )


def _executorch_cases(scratch: Path) -> Iterator[Case]:
    python, root = os.environ.get("OPREDUCE_TORCH_PYTHON"), os.environ.get("OPREDUCE_EXECUTORCH")
    if not python or not root:
        return
    model, listed = Path(__file__).parents[1] / "tests/pytorch/data/conv.pte", scratch / "theirs.yaml"
    tools, into = "executorch.codegen.tools", ["--output-dir", scratch]
    list_ops = [python, "-m", f"{tools}.gen_oplist", "--output_path", listed, "--model_file_path", model]
    dtypes = [python, "-m", f"{tools}.gen_selected_op_variants", "--yaml-file", listed, *into]
    prim_ops = [python, "-m", f"{tools}.gen_selected_prim_ops", "--prim-op-names=,", *into]
    yield Case("select, comma list", [*OPREDUCE, "torch", "select", model, "--kind", "ops_list.txt"], list_ops)
    all_three = " && ".join(shlex.join(map(str, command)) for command in (list_ops, dtypes, prim_ops))
    folders = "--executorch_root", root, "--cmake_build_dir", scratch / "build"
    yield Case("reduce", [*OPREDUCE, "torch", "reduce", model, *folders], ["sh", "-c", all_three])


def _growth_cases(scratch: Path) -> Iterator[Case]:
    """What no other tool reads, at a large size and at ten times that."""
    event = '{"ph": "X", "cat": "cpu_op", "name": "aten::op%d", "ts": 1.5, "args": {"Input Dims": [[1, 16]]}},\n'
    node = "  %{0} = [Float[1,16]] aten::op{2}(%{1}), NodeType=N5torch4lazy3AddE\n"
    for scale in (1, 10):
        ops, source, trace, dump = (scratch / name for name in ("ops.yaml", "ops.cpp", "trace.json", "dump.txt"))
        ops.write_text("".join(f"- my::op{5 * n}.out\n" for n in range(1000 * scale)))
        yield Case(f"select, list of {1000 * scale:,} ops", [*OPREDUCE, "torch", "select", ops], runs=3)
        with source.open("w") as file:
            file.write('#define OP(op) m.def(TORCH_SELECTIVE_SCHEMA("my::" #op ".out() -> ()"))\n')
            file.writelines(["TORCH_LIBRARY(my, m) {\n", *(f"  OP(op{n});\n" for n in range(5000 * scale)), "}\n"])
        yield Case(
            f"scan, {5000 * scale:,} registrations", [*OPREDUCE, "torch", "scan", source, "--selection", ops], runs=3
        )
        with trace.open("w") as file:
            file.write('{"traceEvents": [')
            file.writelines(event % (n % 100) for n in range(100_000 * scale))
            file.write("{}]}")
        yield Case(f"select, trace of {100_000 * scale:,} events", [*OPREDUCE, "torch", "select", trace], runs=3)
        with dump.open("w") as file:
            file.write("IR {\n  %0 = [Float[1,16]] lazy_tensors::device_data()\n")
            file.writelines(node.format(n + 1, n, n % 100) for n in range(10_000 * scale))
            file.write("}\n")
        yield Case(
            f"select, dump of {10_000 * scale:,} nodes", [*OPREDUCE, "torch", "select", dump, "--trust_dumps"], runs=3
        )


def _allowlist_cases(scratch: Path) -> Iterator[Case]:
    script, graph = os.environ.get("OPREDUCE_TORCH_ALLOWLIST_SCRIPT"), os.environ.get("OPREDUCE_TORCH_OP_DEPS")
    if not script or not graph:
        return
    roots, large = scratch / "roots.yaml", scratch / "graph.yaml"
    ops = ["add.Tensor", "addmm", "batch_norm", "conv2d", "dropout", "hardtanh_", "mean.dim", "t"]
    roots.write_text("".join(f"- aten::{op}\n" for op in ops))
    generator, names = random.Random(0), [op.partition(".")[0] for op in ops] + [f"op{n}" for n in range(10_000)]
    with large.open("w") as file:
        for name in names:
            file.write(f"- name: aten::{name}\n  depends:\n")
            file.writelines(f"  - name: aten::{callee}\n" for callee in generator.sample(names, 10))
    for name, words in (
        ("no graph", []),
        ("PyTorch's graph", ["--op-dependency", graph]),
        ("100,000 edges", ["--op-dependency", large]),
    ):
        words = ["--root-ops", roots, *words]
        yield Case(
            f"allowlist, {name}",
            [*OPREDUCE, "torch", "allowlist", *words],
            [sys.executable, script, *words],
            runs=3 if large in words else 7,
        )
