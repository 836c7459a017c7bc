"""Exports models in every format, and records what PyTorch's and ExecuTorch's own tools read from them.

Run it with a Python that has torch and executorch: `python record_torch_models.py FOLDER [--pretrained]`.
The files in `data/` are its output without `--pretrained`, which adds all-MiniLM-L6-v2 and needs transformers.
"""

import contextlib
import io
import json
import re
import sys
import zipfile
from pathlib import Path

import torch
import torch._lazy.ts_backend
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.codegen.tools import gen_oplist
from executorch.exir import EdgeCompileConfig, to_edge, to_edge_transform_and_lower
from torch import nn
from torch.jit.mobile import _export_operator_list, _load_for_lite_interpreter


class Mixed(nn.Module):
    def forward(self, single, half):
        return torch.cat([single, half]) * 2, half + half


class Lookup(nn.Module):
    def forward(self, table, rows):
        values, places = table[:, rows].topk(2)
        return values.softmax(-1).sum(dim=0), places > 0


class Attention(nn.Module):
    def forward(self, x):
        weights = (x @ x.t() / 2).softmax(-1)
        return nn.functional.gelu(weights @ x).mean(dim=1)


class Branch(nn.Module):
    def forward(self, x):
        if torch.jit.is_scripting():  # noqa: SIM108
            result = x.sin() if x.size(0) + 1 > 2 else x.cos()
        else:
            result = self.choose(x)
        return result

    @torch.jit.unused
    def choose(self, x):
        if torch.compiler.is_exporting():
            return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x,))
        return x.sin()


class Delegated(nn.Module):
    def forward(self, x):
        return x.sigmoid().cumsum(0).view(x.size(0) * 2).erf()


class Encoder(nn.Module):
    def __init__(self):
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", attn_implementation="eager")

    def forward(self, ids):
        return self.model(input_ids=ids).last_hidden_state


def models(pretrained):
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 2)
    yield "conv", nn.Sequential(*layers), (torch.randn(1, 1, 6, 6),)
    yield "mixed", Mixed(), (torch.randn(2), torch.randn(2).half())
    yield "lookup", Lookup(), (torch.randn(3, 4), torch.tensor([0, 2, 3]))
    yield "attention", Attention(), (torch.randn(3, 4),)
    yield "branch", Branch(), (torch.randn(3),)
    if pretrained:
        yield "minilm", Encoder(), (torch.randint(1000, (1, 16)),)


def without_source_paths(path):
    """Debug records name files of the exporting machine, and no reader needs them."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if not name.endswith("debug_pkl")}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            if name.endswith(".json"):
                content = re.sub(rb'"stack_trace": ?"(?:[^"\\]|\\.)*"', b'"stack_trace": ""', content)
            archive.writestr(name, content, zipfile.ZIP_STORED if len(content) > 1 << 20 else zipfile.ZIP_DEFLATED)


def pt2(path, model, inputs):
    torch.export.save(torch.export.export(model, inputs), path)
    without_source_paths(path)
    dtypes = {}
    for module in torch.export.load(path).graph_module.modules():
        for node in module.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                values = torch.utils._pytree.tree_leaves([one.meta.get("val") for one in (node, *node.all_input_nodes)])
                found = {
                    value.type().split(".")[-1].removesuffix("Tensor") for value in values if torch.is_tensor(value)
                }
                dtypes.setdefault(node.target.name(), set()).update(found)
    return {"ops": sorted(dtypes), "dtypes": {op: sorted(found) for op, found in dtypes.items()}}


def pte(path, model, inputs):
    program = to_edge(torch.export.export(model, inputs), compile_config=EdgeCompileConfig(_check_ir_validity=False))
    return saved_pte(path, program)


def delegated_pte(path):
    """With a dynamic size, so that it also has the interpreter's own ops."""
    exported = torch.export.export(
        Delegated(), (torch.randn(4, 2),), dynamic_shapes=[{0: torch.export.Dim("n", max=8)}]
    )
    return saved_pte(path, to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]))


def saved_pte(path, program):
    path.write_bytes(program.to_executorch().buffer)
    with contextlib.redirect_stdout(io.StringIO()):
        ops, keys = gen_oplist._get_operators(path), gen_oplist._get_kernel_metadata_for_model(path)
    return {"ops": sorted(set(ops)), "keys": {op: sorted(set(found)) for op, found in keys.items()}}


def ptl(path, model, inputs):
    flat = path.name.endswith(".flat.ptl")
    script = torch.jit.script(model) if isinstance(model, Branch) else torch.jit.trace(model, inputs)
    script._save_for_lite_interpreter(str(path), _use_flatbuffer=flat)
    if not flat:
        without_source_paths(path)
    return {"ops": sorted(_export_operator_list(_load_for_lite_interpreter(str(path))))}


def trace(path, model, inputs):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        model(*inputs)
    profile.export_chrome_trace(str(path))
    events = json.loads(path.read_text())["traceEvents"]
    events = [event for event in events if event.get("cat") in ("cpu_op", "Trace")]
    path.write_text(json.dumps({"traceEvents": events}, separators=(",", ":")) + "\n")
    return {"ops": sorted({event.name for event in profile.events() if event.name.startswith("aten::")})}


def lazy(path, model, inputs):
    """The oracle is the TorchScript graph that the backend lowers the same IR to."""
    results = torch.utils._pytree.tree_leaves(model.to("lazy")(*(one.to("lazy") for one in inputs)))
    path.write_text(torch._C._lazy._get_tensors_text(results))
    lowered = torch._C._lazy._get_tensors_backend(results)
    glue = {"aten::ScalarImplicit", "aten::IntImplicit"}  # the lowering's own conversions
    return {"kinds": sorted(set(re.findall(r"= (aten::\w+)", lowered)) - glue)}


def main(folder, pretrained):
    torch._lazy.ts_backend.init()
    folder.mkdir(parents=True, exist_ok=True)
    formats = {"pt2": pt2, "pte": pte, "ptl": ptl, "flat.ptl": ptl, "trace.json": trace, "lazy.txt": lazy}
    answers = {}
    for name, model, inputs in models(pretrained):
        for suffix, record in formats.items():
            with torch.no_grad():
                answers[f"{name}.{suffix}"] = record(folder / f"{name}.{suffix}", model.eval(), inputs)
    with torch.no_grad():
        answers["delegated.pte"] = delegated_pte(folder / "delegated.pte")
    lines = (f"{json.dumps(name)}: {json.dumps(answer, sort_keys=True)}" for name, answer in answers.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--pretrained" in sys.argv)
