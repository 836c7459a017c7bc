import json
import os
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from opreduce.api import tf
from opreduce.core.errors import InputError

DATA = Path(__file__).parent / "data"
FOLDERS = [DATA, *map(Path, filter(None, [os.environ.get("OPREDUCE_TF_MODELS")]))]
ANSWERS = {
    folder / name: answer
    for folder in FOLDERS
    for name, answer in json.loads((folder / "answers.json").read_text()).items()
}
LOWERED = {"Enter", "Exit", "Identity", "IdentityN", "LoopCond", "Merge", "NextIteration", "Switch", "_SwitchN"}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def ops(path, **options):
    return {one.subject for one in tf.select(path, **options).decisions}


def field(number, content):
    length, size = bytearray(), len(content)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_ops_equal_those_of_tensorflows_tool(path):
    theirs = {op for op, _ in ANSWERS[path]["tool"]}
    assert ops(path, lowering=False) == theirs
    assert theirs <= ops(path, grappler=False) <= theirs | LOWERED


@pytest.mark.parametrize("path", [path for path in ANSWERS if "ran" in ANSWERS[path]], ids=lambda path: path.name)
def test_header_has_every_op_and_kernel_that_a_session_ran(path):
    plan = tf.select(path, kernels=saved("kernels.json", json.dumps(ANSWERS[path]["tool"])), grappler=False)
    selected = {(one.subject, kernel) for one in plan.decisions for kernel in one.facts["kernels"]}
    always_registered = {("_Arg", "ArgOp"), ("_Retval", "RetvalOp")}
    assert set(map(tuple, ANSWERS[path]["ran"])) - always_registered <= selected
    assert not plan.warnings


def test_header_compiles_and_answers(cli):
    if not shutil.which("g++"):
        pytest.skip("no g++")
    kernels = [*ANSWERS[DATA / "conv.pb"]["tool"], ["Sin", "SinOp"], ["Odd", 'Odd<"??/\\\n>']]
    words = "--kernels", saved("k.json", json.dumps(kernels)), "--keep", "Odd", "--no_grappler"
    result = cli("tf", "select", DATA / "conv.pb", *words)
    assert result == (0, "Selected 10 ops and their kernels in ops_to_register.h.\n", "")
    program = """#include "ops_to_register.h"
    static_assert(SHOULD_REGISTER_OP("Relu") && SHOULD_REGISTER_OP("_Send"), "");
    static_assert(!SHOULD_REGISTER_OP("Relu6") && !SHOULD_REGISTER_OP("Rel") && !SHOULD_REGISTER_OP_GRADIENT, "");
    static_assert(SHOULD_REGISTER_OP("_MklNativeConv2D") && !SHOULD_REGISTER_OP("_"), "");
    static_assert(SHOULD_REGISTER_OP_KERNEL("ReluOp<CPUDevice,float >") && !SHOULD_REGISTER_OP_KERNEL("SinOp"), "");
    """
    subprocess.run(
        ["g++", "-std=c++14", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", saved("t.cc", program)], check=True
    )


def test_kernels_stay_without_all_their_classes(cli):
    for words, warning in (((), "Name one with --python"), (("--kernels", "k.json"), "no class for Const")):
        saved("k.json", '[["Relu", "ReluOp"]]')
        assert warning in cli("tf", "select", DATA / "conv.pb", *words).err
        assert "#define SHOULD_REGISTER_OP_KERNEL(clz) true" in Path("ops_to_register.h").read_text()


def test_gradient_and_function_calls(cli):
    graph = """node { name: "g" op: "SymbolicGradient" } node { name: "c" op: "my_function-1" }
    library { function { signature { name: "my_function-1" } node_def { name: "s" op: "Square" } } }"""
    assert ops(saved("g.pbtxt", graph), grappler=False) == {"SymbolicGradient", "Square", "NoOp", "_Recv", "_Send"}
    cli("tf", "select", "g.pbtxt")
    assert "SHOULD_REGISTER_OP_GRADIENT true" in Path("ops_to_register.h").read_text()


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff# a comment }\r\nnode {\r\n  op: "Abs"  # "x"\r\n}\r\nnode { op: "Neg" }',
        "node: < op: 'Abs' >, node: { op : # why\n 'N' \"e\\147\"; }",
        'node: [{op: "Abs"}, {op: "Neg" attr { value { list { i: [1, -2] s: "}\\"" } op: "No" } }}]',
        'meta_graphs { graph_def { node { op: "Abs" } } } meta_graphs { graph_def { node { op: "Neg" } } }',
        'node { attr { s: "' + "\\001x" * 9000 + '" } op: "Abs" } node { op: "Neg" }',
    ],
    ids=["windows", "pieces", "lists", "saved model", "long string"],
)
def test_text_in_any_legal_form(text):
    assert {need.op for need in tf.read_graphs(saved("g.txt", text))} == {"Abs", "Neg"}


def test_weights_are_stepped_over_and_meta_graphs_read():
    graph = field(1, field(2, b"Const") + field(5, b"\xff" * (9 << 20))) + field(1, field(2, b"Abs"))
    for path in (saved("g.pb", graph), saved("g.meta", field(1, field(1, b"v1")) + field(2, graph))):
        assert {need.op for need in tf.read_graphs(path)} == {"Abs", "Const"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ((DATA / "loop.pb").read_bytes()[:900], "is cut off"),
        (b"PK\3\4", "zip archive"),
        (b"\x89HDF", "Keras"),
        ("# nothing\n", "has no nodes"),
        ('node {\n op: "Abs"\n', "g.pb:3: .* a brace is still open"),
        ('node {\n op: "Abs\n}', "g.pb:2: .* a string does not end"),
        ('node { op: "A\\"), x" }', "has the op"),
        ("a {" * 1000, "nests deeper"),
        ('node { op: "Abs" }'.encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_graph(cli, content, message):
    with pytest.raises(InputError, match=message):
        tf.select(saved("g.pb", content))
    assert cli("tf", "select", "g.pb").status == 2
    assert not Path("ops_to_register.h").exists()


@pytest.mark.parametrize("name", ["loop.pb", "text.pbtxt"])
def test_damage_gives_a_result_or_a_message(name):
    generator, refused = random.Random(1), 0
    for _ in range(200):
        content = bytearray((DATA / name).read_bytes())
        for _ in range(3):
            content[generator.randrange(len(content))] = generator.randrange(256)
        try:
            tf.select(saved(name, bytes(content)))
        except InputError:
            refused += 1
    assert refused


def test_dry_run(cli):
    cli("tf", "select", DATA / "conv.pb")
    assert '+      "Softmax",\n' in cli("tf", "select", DATA / "conv.pb", DATA / "dense", "--dry_run").out
    assert "Softmax" not in Path("ops_to_register.h").read_text()


def test_check(cli):
    kernels = ANSWERS[DATA / "conv.pb"]["tool"]
    cli("tf", "select", DATA / "conv.pb", "--kernels", saved("k.json", json.dumps(kernels)), "--no_grappler")

    def check(graph, *words):
        return cli("tf", "check", DATA / graph, "--selection", "ops_to_register.h", "--no_grappler", *words)

    assert check("conv.pbtxt", "--kernels", "k.json") == (0, "Checked 9 ops: nothing is missing.\n", "")
    assert "need --python to be checked" in check("conv.pb").err
    lacking = check("branch.pb")
    assert lacking.status == 1
    assert "Sin (node cond/Sin of cond_true" in lacking.out
    assert "Switch (the lowering of node cond) is not in ops_to_register.h." in lacking.out
    saved("k.json", json.dumps([*kernels, ["Relu", "ReluOp<CPUDevice, double>"]]))
    assert "needs the kernel ReluOp<CPUDevice, double>" in check("conv.pb", "--kernels", "k.json").out
    saved("ops_to_register.h", "int main() {}")
    assert check("conv.pb").status == 2


def test_what_grappler_fuses_is_kept_and_checked(cli):
    graph = saved("g.pbtxt", "".join(f'node {{ op: "{op}" }}' for op in ("Conv2D", "BiasAdd", "MatMul", "Pow")))
    assert ops(graph) > {"_FusedConv2D", "_FusedMatMul", "Square", "Tile"}  # Tile only through Mul
    assert "_FusedConv2D" not in ops(DATA / "conv.pb")
    cli("tf", "select", graph, "--no_grappler")
    result = cli("tf", "check", graph, "--selection", "ops_to_register.h")
    assert result.status == 1
    assert result.out.splitlines() == [
        "_FusedConv2D (Grappler, from Conv2D and BiasAdd) is not in ops_to_register.h.",
        "_FusedMatMul (Grappler, from MatMul and BiasAdd) is not in ops_to_register.h.",
        f"Checked {len(ops(graph))} ops: 2 gaps.",
    ]
    assert "Square" in result.err


def test_types_of_nodes():
    def types(path):
        return {need.op: need.allowed for need in tf.read_graphs(path, with_types=True)}

    assert types(DATA / "text.pbtxt")["Cast"] == {"DT_FLOAT", "DT_INT32"}
    assert types(DATA / "text.pb")["Cast"] == {"1", "3"}
    graph = 'node { attr { value { list { type: [DT_HALF, DT_BOOL] i: 1 } } } op: "IdentityN" } node { op: "NoOp" }'
    assert types(saved("g.pbtxt", graph)) == {"IdentityN": {"DT_HALF", "DT_BOOL"}, "NoOp": None}


def test_commands_in_the_docs(cli):
    shutil.copytree(DATA / "dense", "saved_model")
    shutil.copy(DATA / "conv.pb", "frozen.pb")
    saved("ops.pbtxt", "".join(f'op {{ name: "{op}" }}' for op in ops("frozen.pb")))
    page = (DATA.parents[2] / "docs/tensorflow.md").read_text()
    commands = re.findall(r"^opreduce (?!.*(?:--python|\.tflite))(.*)", page, re.MULTILINE)
    assert len(commands) > 2
    for command in commands:
        assert cli(*shlex.split(command)).status == 0, command
