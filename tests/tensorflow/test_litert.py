import importlib
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from tflite_builder import tflite

from opreduce.api import tf
from opreduce.core.errors import InputError
from opreduce.tensorflow.litert.names import checkout_names, shipped_names

MICRO, LITERT = "micro_op_resolver.h", "register_selected_ops.cc"
CONV, SOFTMAX = "CONV_2D@3 i8 i8 i32 > i8", "SOFTMAX i8 > i8"
CHECKOUT = {
    "tensorflow/lite/schema/schema_generated.h": """enum BuiltinOperator {
  BuiltinOperator_CONV_2D = 3, BuiltinOperator_SOFTMAX = 25, BuiltinOperator_CUSTOM = 32, BuiltinOperator_FUTURE = 999
};""",
    "tensorflow/lite/micro/kernels/conv.h": "namespace tflite { inline int Register_CONV_2D_INT8() { return 8; } }",
    "tensorflow/lite/micro/micro_mutable_op_resolver.h": """#include "tensorflow/lite/schema/schema_generated.h"
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
#define TF_LITE_ENSURE_STATUS(call) if ((call) != kTfLiteOk) return kTfLiteError
using TFLMRegistration = int;
namespace tflite {
template <int size> struct MicroMutableOpResolver {
  TfLiteStatus AddConvolution(const TFLMRegistration& kernel = 0) {
    return AddBuiltin(BuiltinOperator_CONV_2D, kernel);
  }
  TfLiteStatus AddFuture() {
    return AddBuiltin(BuiltinOperator_FUTURE, 100);
  }
  TfLiteStatus AddCustom(const char*, const int* kernel) { return AddBuiltin(0, *kernel); }
  TfLiteStatus AddBuiltin(int, int kernel) { sum += kernel; return ++count <= size ? kTfLiteOk : kTfLiteError; }
  int count = 0, sum = 0;
};
}""",
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def model(*subgraphs, name="model.tflite", **options):
    return saved(name, tflite(*subgraphs, **options))


def checkout():
    for path, text in CHECKOUT.items():
        saved(f"tflite-micro/{path}", text)
    return "tflite-micro"


def calls(models, kind=MICRO):
    return re.findall(r"resolver(?:\.|->)(.*?)\)?;", tf.select(models, kind=kind).edits[0].content.decode())


def gaps(source, *models):
    return [finding.message for finding in tf.check(saved("main.cc", source), models).findings]


@pytest.mark.parametrize(
    ("nodes", "variant"),
    [
        ([CONV], "CONV_2D_INT8"),
        (["CONV_2D i16 i8 i64 > i16"], "CONV_2D_INT16"),
        (["CONV_2D i8 i4 - > i8"], "CONV_2D_INT4"),
        (["ADD i16 i16 > i16"], "ADD_INT16"),
        (["SOFTMAX i8 > i16"], "SOFTMAX_INT8_INT16"),
        ([CONV, "CONV_2D i16 i8 i64 > i16"], None),
        (["SOFTMAX i8 > i16", SOFTMAX], None),
        (["FULLY_CONNECTED f32 i8 f32 > f32"], None),
        (["FULLY_CONNECTED i16 i16 > i16"], None),
        (["ADD i32 i32 > i32"], None),
    ],
)
def test_type_specific_kernel_only_where_every_use_allows_it(nodes, variant):
    [call] = calls(model(*([node] for node in nodes)))
    assert call.endswith(f"(tflite::Register_{variant}())" if variant else "()")
    assert ("Register" in call) == bool(variant)


def test_models_and_subgraphs_merge_and_unused_ops_stay_only_for_litert():
    first = model([CONV], ["BROADCAST_TO f32 i32 > f32"], unused=["ADD", "Unused"])
    models = first, model(["CONV_2D f32 f32 > f32", "SignalRfft i16 > i16"], name="other.bin")
    assert calls(models) == ["AddBroadcastTo()", "AddConv2D()", "AddRfft()"]
    assert [call.replace("::tflite::", "") for call in calls(models, LITERT)] == [
        "AddBuiltin(BuiltinOperator_ADD, ops::builtin::Register_ADD(), 1, 1",
        "AddBuiltin(BuiltinOperator_BROADCAST_TO, ops::builtin::Register_BROADCAST_TO(), 1, 1",
        "AddBuiltin(BuiltinOperator_CONV_2D, ops::builtin::Register_CONV_2D(), 1, 3",
        'AddCustom("SignalRfft", ops::custom::Register_SIGNAL_RFFT(), 1, 1',
    ]


def test_resolver_with_the_checkouts_names_compiles_and_has_room(cli):
    if not shutil.which("g++"):
        pytest.skip("no g++")
    path = model([CONV, "FUTURE f32 > f32", 'my"Op\\ f32 > f32'])
    assert "number 999" in cli("tf", "select", path, "--kind", MICRO).err
    result = cli("tf", "select", path, "--kind", MICRO, "--tflite_root", checkout())
    assert "defines tflite::Register_MY_OP_()" in result.err
    program = """#include "micro_op_resolver.h"
    int* tflite::Register_MY_OP_() { static int kernel = 1; return &kernel; }
    int main() { static_assert(kNumberOperators == 3); return get_resolver().sum; }"""
    subprocess.run(["g++", "-std=c++17", "-Wall", "-Werror", "-Itflite-micro", saved("t.cc", program)], check=True)
    assert subprocess.run(["./a.out"]).returncode == 8 + 100 + 1


def test_selected_ops_compile(cli):
    if not shutil.which("g++"):
        pytest.skip("no g++")
    saved("tensorflow/lite/kernels/builtin_op_kernels.h", "namespace tflite::ops::builtin { int* Register_CONV_2D(); }")
    resolver = """using TfLiteRegistration = int;
    namespace tflite {
    enum BuiltinOperator { BuiltinOperator_CONV_2D };
    struct MutableOpResolver {
      void AddBuiltin(BuiltinOperator, int*, int, int);
      void AddCustom(const char*, int*, int, int);
    };
    }"""
    saved("tensorflow/lite/mutable_op_resolver.h", resolver)
    assert cli("tf", "select", model([CONV, 'my"Op\\ f32 > f32']), "--kind", LITERT).status == 0
    subprocess.run(["g++", "-std=c++17", "-Wall", "-Werror", "-fsyntax-only", "-I.", LITERT], check=True)


def test_ops_that_micro_lacks_are_findings_and_flex_is_left_to_its_delegate(cli):
    path = model(["LSTM f32 > f32", "FlexErf f32 > f32"])
    result = cli("tf", "select", path, "--kind", MICRO)
    assert (result.status, result.out.count("has no TFLite Micro kernel"), Path(MICRO).exists()) == (1, 2, False)
    assert "Link the Flex delegate" in cli("tf", "select", path, "--kind", LITERT).err
    assert "Flex" not in Path(LITERT).read_text()


@pytest.mark.parametrize("output", ["ops.h", "ops.cc"])
def test_output_passes_check_and_replaces_only_its_kind(cli, output):
    path = model([CONV, SOFTMAX, "Mine f32 > f32"])
    assert [cli("tf", "select", path, "-o", output).status for _ in range(2)] == [0, 0]
    assert cli("tf", "check", path, "--selection", output) == (0, "Checked 3 ops: nothing is missing.\n", "")
    saved(output, "// mine\nconstexpr int kNumberOperators = 1;\nvoid RegisterSelectedOps() {}\n")
    assert cli("tf", "select", path, "-o", output).status == 2


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_check_names_the_missing_calls_of_a_hand_written_resolver(line_end):
    source = """\ufeffconstexpr int kOps = 2;
    static tflite::MicroMutableOpResolver< kOps > resolver;
    void setup() {
      resolver.AddConv2D(tflite::Register_CONV_2D_INT8());
      // resolver.AddSoftmax();
    #if 0
      resolver.AddSoftmax();
    #endif
      const char* name = "Mine";
      if (resolver . AddCustom(name, Mine()) != kTfLiteOk) puts("AddSoftmax()");
    }""".replace("\n", line_end)
    assert gaps(source, model([CONV, "Mine f32 > f32"])) == []
    assert gaps(source, model(["CONV_2D f32 f32 > f32", SOFTMAX])) == [
        "CONV_2D (subgraph 0, node 0) has types that the INT8 kernel at main.cc:4 does not take. Call AddConv2D().",
        "SOFTMAX (subgraph 0, node 1) is not in main.cc. Call AddSoftmax(tflite::Register_SOFTMAX_INT8()).",
        "the resolver has room for 2 ops, and needs 3. Raise its size.",
    ]


def test_one_resolver_of_a_file_must_have_all_of_a_models_ops():
    source = """void first(MicroMutableOpResolver<1>& ops) {\n  ops.AddConv2D();\n}
void second(MicroMutableOpResolver<1>& ops) {\n  ops.AddSoftmax();\n}"""
    assert gaps(source, model([CONV]), model([SOFTMAX], name="other.tflite")) == []
    assert len(gaps(source, model([CONV, SOFTMAX]))) == 1


@pytest.mark.parametrize(
    ("versions", "passes"), [("", False), (", 3", True), (", /* min */ 1, /* max */ 2", False), (", 1, 8", True)]
)
def test_check_compares_litert_versions(versions, passes):
    source = f"Mine::Mine() {{ AddBuiltin(BuiltinOperator_CONV_2D, Register_CONV_2D(){versions}); }}"
    assert (gaps(source, model([CONV])) == []) == passes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>not found</html>", "lacks the TFL3 mark"),
        (tflite([CONV])[:-4], "cut off"),
        (tflite([CONV], outside=(1000, 1000)), "weights run past its end"),
        (tflite(), "no subgraph"),
    ],
    ids=["empty", "foreign", "cut", "outside", "no subgraph"],
)
def test_bad_model(cli, content, message):
    result = cli("tf", "select", saved("model.tflite", content), "--kind", MICRO)
    assert (result.status, result.err.count("\n"), Path(MICRO).exists()) == (2, 1, False)
    assert message in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("select model.tflite", "Pass --kind"),
        ("select model.tflite --kind ops_to_register.h", "is a TFLite model"),
        ("select model.tflite -o a.h --keep Abs", "does not apply"),
        ("select model.tflite -o a.h --tflite_root .", "Name the top folder"),
        ("check model.tflite --selection main.cc", "adds no op"),
    ],
)
def test_bad_command(cli, words, message):
    model([CONV])
    saved("main.cc", "int main() {}")
    result = cli("tf", *words.split())
    assert result.status == 2
    assert message in result.err


def test_damage_gives_a_result_or_a_message():
    generator, refused = random.Random(1), 0
    for _ in range(200):
        content = bytearray(tflite([CONV, "Mine f32 > f32"], [SOFTMAX]))
        for _ in range(3):
            content[generator.randrange(len(content))] = generator.randrange(256)
        try:
            tf.select(saved("model.tflite", bytes(content)), kind=MICRO)
        except InputError:
            refused += 1
    assert refused


def test_commands_in_the_docs(cli):
    model([CONV])
    checkout()
    saved("main.cc", "MicroMutableOpResolver<1> resolver; void f() { resolver.AddConv2D(); }")
    page = (Path(__file__).parents[2] / "docs/tensorflow.md").read_text()
    commands = re.findall(r"^opreduce (.*\.tflite.*)", page, re.MULTILINE)
    assert len(commands) > 2
    for command in commands:
        assert cli(*shlex.split(command)).status == 0, command


def test_real_models_equal_the_generated_reader(path_from_env, monkeypatch):
    root = path_from_env("OPREDUCE_TFLITE_MICRO")
    monkeypatch.syspath_prepend(next(root.glob("tensorflow/lite/**/schema_py_generated.py")).parent)
    schema = importlib.import_module("schema_py_generated")
    builtins = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
    assert shipped_names().builtins.items() <= checkout_names(root).builtins.items()
    paths = sorted(root.rglob("*.tflite"))
    assert paths
    for path in paths:
        real, theirs = schema.Model.GetRootAs(path.read_bytes()), set()
        for subgraph in map(real.Subgraphs, range(real.SubgraphsLength())):
            for node in map(subgraph.Operators, range(subgraph.OperatorsLength())):
                code = real.OperatorCodes(node.OpcodeIndex())
                builtin = builtins[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
                theirs.add((code.CustomCode().decode() if builtin == "CUSTOM" else builtin, code.Version()))
        decisions = tf.select(path, kind=MICRO).decisions
        assert {(one.subject, version) for one in decisions for version in one.facts["versions"]} == theirs, path
