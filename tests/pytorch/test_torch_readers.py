"""Each reader against the recorded answers of PyTorch's and ExecuTorch's own tools."""

import gzip
import json
import os
import pickle
import random
import zipfile
from pathlib import Path

import flatbuffers
import pytest

from opreduce.api import torch
from opreduce.core.errors import InputError
from opreduce.core.graph import Operand, Output
from opreduce.pytorch import ops as torch_ops
from opreduce.pytorch.ops import dtypes_of, without_overload
from opreduce.pytorch.readers import archive as torch_archive
from opreduce.pytorch.readers import trace as torch_trace

DATA = Path(__file__).parent / "data"
FOLDERS = [DATA, *map(Path, filter(None, [os.environ.get("OPREDUCE_TORCH_MODELS")]))]
ANSWERS = {
    folder / name: answer
    for folder in FOLDERS
    for name, answer in json.loads((folder / "answers.json").read_text()).items()
}


def read(path):
    return torch.read_selection(path, trust_dumps=True)


def dtypes(path):
    return {name: dtypes_of(needs) for name, needs in read(path).by_name().items()}


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_reader_equals_its_oracle(path):
    answer, selection = ANSWERS[path], read(path)
    names = list(selection.by_name())
    if "kinds" in answer:
        assert sorted(set(map(without_overload, names))) == answer["kinds"]
        assert not any(name.endswith("*") for name in names)
    elif path.suffix == ".json":
        assert sorted(names) == sorted(f"{op}.*" for op in answer["ops"])
    else:
        assert names == answer["ops"]
    if "keys" in answer:
        # ExecuTorch's tool writes a bare `v1` for a call without tensors.
        theirs = {op: ["default" if key == "v1" else key for key in keys] for op, keys in answer["keys"].items()}
        assert {op: sorted(keys) for op, keys in selection.kernel_keys.items()} == theirs
    if "dtypes" in answer:
        assert {op: sorted(found) for op, found in dtypes(path).items()} == answer["dtypes"]


def test_every_member_of_a_tensor_list_counts():
    assert ANSWERS[DATA / "mixed.pte"]["keys"]["aten::cat.out"] == ["v1/6;0|6;0|6;0"]
    assert dtypes(DATA / "mixed.pte")["aten::cat.out"] == {"Float", "Half"}


def test_delegate_is_named():
    [warning] = read(DATA / "delegated.pte").needs.warnings
    assert "XnnpackBackend" in warning


def test_content_decides_the_format(tmp_path):
    for name in ("conv.pte", "conv.ptl", "conv.flat.ptl", "conv.pt2", "conv.trace.json", "conv.lazy.txt"):
        assert dtypes(saved(tmp_path / "model.bin", (DATA / name).read_bytes())) == dtypes(DATA / name)


def test_gzipped_trace(tmp_path):
    packed = saved(tmp_path / "trace.json.gz", gzip.compress((DATA / "conv.trace.json").read_bytes()))
    assert dtypes(packed) == dtypes(DATA / "conv.trace.json")


@pytest.mark.parametrize("size", range(300, 340))
def test_trace_reads_the_same_wherever_its_window_ends(tmp_path, monkeypatch, size):
    expected = dtypes(DATA / "conv.trace.json")
    events = json.loads((DATA / "conv.trace.json").read_text())["traceEvents"]
    text = json.dumps({"schemaVersion": 1, "devices": [0] * 200, "traceEvents": events, "end": "]" * 900}, indent=1)
    monkeypatch.setattr(torch_trace, "EVENT_SIZE_LIMIT", size)
    assert dtypes(saved(tmp_path / "t.json", text)) == expected
    with pytest.raises(InputError, match=r"t\.json:400: is cut off"):
        read(saved(tmp_path / "t.json", "\n".join(text.splitlines()[:400])))


def test_bare_list_of_events_and_joined_traces(tmp_path):
    conv, mixed = ((DATA / f"{name}.trace.json").read_text() for name in ("conv", "mixed"))
    both = dtypes([DATA / "conv.trace.json", DATA / "mixed.trace.json"])
    assert dtypes(saved(tmp_path / "t.json", json.dumps(json.loads(conv)["traceEvents"]) + mixed)) == both


@pytest.mark.parametrize(
    ("module", "limit", "name", "message"),
    [
        (torch_trace, "SIZE_LIMIT", "conv.trace.json", "when unpacked"),
        (torch_trace, "EVENT_LIMIT", "conv.trace.json", "over 3 events"),
        (torch_archive, "MEMBER_LIMIT", "conv.pt2", "has graphs of over"),
        (torch_archive, "VALUE_LIMIT", "conv.pt2", "over 3 values"),
        (torch_archive, "VALUE_LIMIT", "conv.ptl", "over 3 values"),
        (torch_ops, "OP_LIMIT", "conv.trace.json", "over 3 ops"),
        (torch_ops, "OP_LIMIT", "demo_ops.yaml", "over 3 ops"),
    ],
)
def test_limits(monkeypatch, module, limit, name, message):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match=message):
        read(DATA / name)


def test_trace_skips_autograd_nodes_and_keeps_overloads(tmp_path):
    names = [
        "AddBackward0",
        "autograd::engine::evaluate_function: X",
        "torch::autograd::AccumulateGrad",
        "aten::add.out",
    ]
    events = [{"cat": "cpu_op", "name": name} for name in names] + [{"cat": "python_function", "name": "a::b"}]
    assert dtypes(saved(tmp_path / "t.json", json.dumps({"traceEvents": events}))) == {"aten::add.out": None}


def test_pt2_wrapped_operator_and_unknown_dtype(tmp_path):
    nodes = [
        {"target": "_operator.add", "inputs": [], "outputs": []},
        {
            "target": "torch.ops.my.odd.default",
            "inputs": [],
            "outputs": [{"as_tensors": [{"name": "a"}, {"name": "b"}]}],
        },
        {
            "target": "torch.ops.higher_order.with_effects",
            "inputs": [{"name": "", "arg": {"as_operator": "torch.ops.my.print.text"}}],
            "outputs": [],
        },
    ]
    graph = {"nodes": nodes, "tensor_values": {"a": {"dtype": 7}, "b": {"dtype": 99}}}
    path = zipped(tmp_path / "m.pt2", {"m/models/other.json": json.dumps({"graph_module": {"graph": graph}})})
    assert dtypes(path) == {"my::odd": None, "my::print.text": None}


def test_pt2_with_executorchs_ops_and_a_call_that_is_no_op(tmp_path):
    targets = ["executorch.exir.dialects.edge.ops.aten.add.Tensor", "memory.alloc", "#plugin:blur"]
    graph = {"nodes": [{"target": one, "inputs": [], "outputs": []} for one in targets], "tensor_values": {}}
    members = {"serialized_exported_program.json": json.dumps({"graph_module": {"graph": graph}})}
    selection = read(zipped(tmp_path / "m.pt2", members))
    assert list(selection.by_name()) == ["aten::add.Tensor"]
    [warning] = selection.needs.warnings
    assert "calls '#plugin:blur', which is no op" in warning


def test_bytecode_is_not_unpickled(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    tables = ("instructions", ()), ("operators", (("aten::add", "int", 2),)), ("constants", (MakesFolder(), {"a": [1]}))
    path = zipped(tmp_path / "m.ptl", {"m/bytecode.pkl": pickle.dumps((8, ("forward", tables)), protocol=2)})
    assert list(dtypes(path)) == ["aten::add.int"]
    assert not (tmp_path / "ran").exists()


def test_torchscript_says_how_to_get_its_list(cli, tmp_path):
    result = cli("torch", "select", zipped(tmp_path / "m.pt", {"m/constants.pkl": "", "m/code/__torch__.py": ""}))
    assert (result.status, result.out) == (2, "")
    assert "torch.jit.export_opnames" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "- aten::add.Tensor\n- aten::relu\n",
        "\ufeff# ops\r\n---\r\n  - 'aten::add.Tensor'  # why\r\n\r\n  - \"aten::relu\"\r\n",
        "['aten::add.Tensor', 'aten::relu', ]",
        '[\n "aten::add.Tensor",\n "aten::relu"\n]',
        "aten::add.Tensor\naten::relu.default\n",
        "aten::add.Tensor, aten::relu",
        "# ops\r- aten::add.Tensor\r- aten::relu\r",
        "- aten::add.Tensor\n---\n- aten::relu\n- aten::relu\n",
    ],
)
def test_op_lists_as_people_write_them(tmp_path, text):
    assert dtypes(saved(tmp_path / "ops.yaml", text)) == {"aten::add.Tensor": None, "aten::relu": None}


def test_list_without_any_overload_may_be_stripped(tmp_path):
    assert list(dtypes(saved(tmp_path / "ops.txt", "aten::add aten::relu\n"))) == ["aten::add.*", "aten::relu.*"]


def test_selection_with_aliases(tmp_path):
    text = "operators:\n  a::b: &exact {include_all_overloads: no}\n  a::c: {<<: *exact}\n  a::d:\n  a::e: *exact\n"
    assert list(dtypes(saved(tmp_path / "s.yaml", text))) == ["a::b", "a::c", "a::d.*", "a::e"]


ALIAS_BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", "", "lists no ops"),
        ("a.yaml", "- aten::add\n- aten.relu\n", r"a.yaml:2: 'aten.relu' is not an op name"),
        ("a.yaml", '- "a::b;\\n#include <x>"', "is not an op name"),
        ("a.yaml", "- a::b\n - [\n", "is not an op name|is not YAML"),
        ("a.yaml", "- a::b\n- [c\n", "a.yaml:3: is not YAML"),
        ("a.yaml", "operator:\n  a::b: {}\n", "Did you mean 'operators'"),
        ("a.yaml", "operators:\n  a::b: {is_root_operator: maybe}\n", "a.yaml:2: is_root_operator is not a boolean"),
        ("a.yaml", "operators: {}\noperators: {}\n", "a.yaml:2: 'operators' is given twice"),
        ("a.yaml", "operators: [a::b]\n", "a mapping belongs here"),
        ("a.yaml", "et_kernel_metadata: {a::b: [Float]}\n", "no kernel key"),
        ("a.yaml", "kernel_metadata: {tag: ['Float)']}\n", "is not a dtype"),
        ("a.yaml", "- !!python/object/apply:os.getcwd []\n", "a list or a mapping stands here"),
        ("a.yaml", "[" * 100_000, "nests deeper|nesting depth"),
        ("a.yaml", ALIAS_BOMB, "aliases included"),
        ("a.yaml", f"- &long {'x' * 100_000}\n" + "- *long\n" * 2000, "aliases included"),
        ("a.yaml", "- a::b\n".encode("utf-16"), "Save it as UTF-8"),
        ("a.pte", b"", "is empty"),
        ("a.pte", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.pte", b"<html>", "is not a .pte"),
        ("a.pte", (DATA / "conv.pte").read_bytes()[:600], "cut off or damaged"),
        ("a.ptl", (DATA / "conv.ptl").read_bytes()[:600], "cut off or damaged"),
        ("a.json", (DATA / "conv.trace.json").read_bytes()[:600], "cut off"),
        ("a.json", '{"traceEvents": []}', "no 'cpu_op' events"),
        ("a.txt", "IR {\n  %0 = [Float[]] aten::relu(%7)\n}\n", "a.txt:2: the operand '%7'"),
        ("a.txt", "IR {\n  %0 = [Float[]] aten::rand()\n", "no complete"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_bad_input(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path / name, content))


@pytest.mark.parametrize("path", sorted(DATA.glob("lookup.*")), ids=lambda path: path.name)
def test_damage_gives_a_result_or_a_message(tmp_path, path):
    generator, refused = random.Random(1), 0
    for _ in range(150):
        content = bytearray(path.read_bytes())
        for _ in range(4):
            content[generator.randrange(len(content))] = generator.randrange(256)
        try:
            read(saved(tmp_path / path.name, bytes(content)))
        except InputError:
            refused += 1
    assert refused


XLA_LOG = """\
[ScheduleSyncTensorsGraph]
## BEGIN_GRAPH
IR {
  %0 = bf16[2,<=4]{1,0} xla::device_data(), xla_shape=bf16[2,<=4]{1,0}, location=step@train.py:3
  %1 = (bf16[2,1]{1,0:T(8,128)}, /*index=1*/s64[2,1]{1,0}) aten::topk(%0), num_outputs=2, scope=head.1, k=1
  %2 = pred[2,1]{1,0} aten::gt(%1.1, %1.1), xla_shape=pred[2,1]{1,0}, ROOT=0
}
## END_GRAPH
IR {
  %0 = f32[] aten::rand(), size=(), ROOT=0
}
"""


def test_xla_dump(tmp_path):
    path = saved(tmp_path / "dump.log", XLA_LOG)
    first, second = torch.read_lazy_ir(path)
    data, topk, greater = first.nodes
    assert data.outputs == (Output("BFloat16", (2, None)),)
    assert (topk.scope, topk.attributes) == ("head.1", (("k", "1"),))
    assert topk.outputs == (Output("BFloat16", (2, 1)), Output("Long", (2, 1)))
    assert greater.operands == (Operand(1, 1),) * 2
    assert second.nodes[0].outputs == (Output("Float", ()),)
    assert dtypes(path) == {
        "aten::gt.*": {"Bool", "Long"},
        "aten::rand.*": {"Float"},
        "aten::topk.*": {"BFloat16", "Long"},
    }


def test_dump_gives_overloads_and_dtypes():
    assert dtypes(DATA / "lookup.lazy.txt") == {
        "aten::_softmax": {"Float"},
        "aten::gt.Scalar": {"Bool", "Long"},
        "aten::sum.dim_IntList": {"Float"},
        "aten::topk": {"Float", "Long"},
    }


def test_unknown_node_class_keeps_every_overload(tmp_path):
    dump = "IR {\n  %0 = [] aten::add(), NodeType=N5torch4lazy8AddNovelE\n}\n"
    assert dtypes(saved(tmp_path / "dump.txt", dump)) == {"aten::add.*": None}


def test_node_without_outputs_keeps_every_dtype(tmp_path):
    assert dtypes(saved(tmp_path / "dump.txt", "IR {\n  %0 = [] aten::f(), num_outputs=0\n}\n")) == {"aten::f.*": None}


def test_equal_subgraphs_share_a_hash(tmp_path):
    dump = """IR {
      %0 = [Float[2]] lazy_tensors::device_data()
      %1 = [Float[2], Float[2]] aten::sort(%0), dim=0, scope=a.1
      %2 = [Float[2], Float[2]] aten::sort(%0), scope=b.1, dim=0, location=f@m.py:2, ROOT=0
      %3 = [Float[2], Float[2]] aten::sort(%0), dim=1
      %4 = [Float[2]] aten::relu(%1.0)
      %5 = [Float[2]] aten::relu(%2.0)
      %6 = [Float[2]] aten::relu(%2.1)
      %7 = [Float[2]] aten::relu(%3.0)
    }"""
    hashes = torch.read_lazy_ir(saved(tmp_path / "dump.txt", dump))[0].structural_hashes()
    assert [hashes.index(one) for one in hashes] == [0, 1, 1, 3, 4, 4, 6, 7]


def test_default_is_the_empty_overload(tmp_path):
    path = saved(tmp_path / "ops.yaml", "- quantized::add.default\n- executorch_prim::et_view.default\n")
    assert list(dtypes(path)) == ["executorch_prim::et_view.default", "quantized::add"]


def test_bundled_program(tmp_path):
    builder = flatbuffers.Builder()
    program = builder.CreateByteVector((DATA / "conv.pte").read_bytes())
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(2, program, 0)
    builder.Finish(builder.EndObject(), b"BP08")
    assert dtypes(saved(tmp_path / "m.bpte", bytes(builder.Output()))) == dtypes(DATA / "conv.pte")
    with pytest.raises(InputError, match="cut off"):
        read(saved(tmp_path / "m.bpte", bytes(builder.Output()[:-10])))


def test_program_cut_off_in_its_weights(tmp_path):
    with pytest.raises(InputError, match="weights run past its end"):
        read(saved(tmp_path / "m.pte", (DATA / "conv.pte").read_bytes()[:-4]))
