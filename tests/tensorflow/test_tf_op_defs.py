import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opreduce.tensorflow.identifiers import RESERVED, identifiers

DATA = Path(__file__).parent / "data"
OPS = """
op { name: "NoOp" }
op {
  name: "Join"
  input_arg { name: "parts" type_attr: "T" number_attr: "N" }
  output_arg { name: "out" type_list_attr: "Tout" }
  attr { name: "N" type: "int" default_value { i: 1 } }
  attr { name: "Tout" type: "list(type)" }
  attr { name: "template" type: "string" description: "a } and a \\" in it" }
}
op { name: "Abs" input_arg { name: "x" } output_arg { name: "y" } }
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ops.pbtxt").write_text(OPS)


def compile_with(assertions, standard="gnu++17"):
    if not shutil.which("g++"):
        pytest.skip("no g++")
    Path("tfdml/runtime_adapter").mkdir(parents=True, exist_ok=True)
    shutil.copy(DATA / "op_defs.h", "tfdml/runtime_adapter")
    Path("t.cc").write_text('#include "op_defs_core.cc"\n' + assertions)
    subprocess.run(
        ["g++", f"-std={standard}", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I.", "t.cc"], check=True
    )


def structs():
    return [line.split()[1] for line in Path("op_defs_core.h").read_text().splitlines() if line.startswith("struct")]


def test_structs_describe_their_ops(cli):
    assert cli("tf", "op-defs", "ops.pbtxt") == (0, "3 op structs in op_defs_core.h and op_defs_core.cc.\n", "")
    compile_with(
        """#include <string_view>
        using namespace tfdml;
        using ops::Join;
        static_assert(std::string_view(Join::name) == "Join" && Join::input_arg_count == 1);
        static_assert(int(Join::Argument::out) == 1 && int(Join::Attribute::template_) == 2);
        static_assert(Join::argument_descs[0].tensor_count == ArgumentDesc::TensorCount::SequenceAttrInt);
        static_assert(Join::argument_descs[1].tensor_count == ArgumentDesc::TensorCount::SequenceAttrList);
        static_assert(std::string_view(Join::argument_descs[1].sequence_attr_name) == "Tout");
        static_assert(Join::attribute_descs[1].type == AttributeType::ListType);
        static_assert(std::string_view(Join::attribute_descs[2].name) == "template");
        static_assert(ops::NoOp::argument_descs.empty());
        """
    )


@pytest.mark.parametrize("standard", ["c++14", "gnu++20"])
def test_any_name_compiles(cli, standard):
    names = [
        *sorted(RESERVED),
        "class_",
        "class__",
        "A>B",
        "A_B",
        "A B",
        "A__B",
        "EOF",
        "NULL",
        "EINVAL",
        "L_tmpnam",
        "1st",
    ]
    names += ["Argument", "Attribute", "ArgumentDesc", "AttributeType", "name", "std", "uint32_t", "argument_descs"]
    names += ["__asm", "__LINE__", "_GNU_SOURCE", "ops", "tfdml", "é", 'a"; }\\', "line\nbreak", "{0}", "INT32_MAX"]
    quoted = [json.dumps(name, ensure_ascii=False) for name in names]
    parts = "".join(
        f'input_arg {{name: {one}}} output_arg {{name: {one}}} attr {{name: {one} type: "int"}}' for one in quoted
    )
    listing = "".join(f"op {{ name: {one} }}\n" for one in quoted) + f'op {{ name: "All" {parts} }}'
    Path("ops.pbtxt").write_text(listing, encoding="utf-8")
    assert cli("tf", "op-defs", "ops.pbtxt").status == 0
    compile_with("static_assert(tfdml::ops::A_B::name[1] == '_' && EOF < 0, \"\");", standard)


def test_identifiers_are_distinct_and_keep_good_names():
    generator = random.Random(6)
    for _ in range(300):
        names = ["".join(generator.choices(["if", "_", ">", "2", "a"], k=generator.randint(1, 3))) for _ in range(12)]
        result = identifiers(names)
        assert len(set(result)) == len(names)
        assert all(one.isidentifier() and one not in RESERVED for one in result)
        assert {name for name in names if name[0] == "a" and ">" not in name} <= set(result)


def test_namespace(cli):
    cli("tf", "op-defs", "ops.pbtxt", "--namespace", "mine::device")
    compile_with("static_assert(mine::device::Abs::output_arg_count == 1);")


def test_subsets(cli):
    Path("graph.pbtxt").write_text('node { op: "Abs" }')
    cli("tf", "op-defs", "ops.pbtxt", "--graph", "graph.pbtxt")
    assert structs() == ["Abs"]
    cli("tf", "op-defs", "ops.pbtxt", "--graph", "graph.pbtxt", "--op_name", "NoOp")
    assert structs() == ["Abs", "NoOp"]


def test_binary_op_list(cli):
    Path("ops.pb").write_bytes(b"\n\x14\n\x03Abs\x12\x05\n\x01x\x18\x01\x1a\x03\n\x01y\x88\x01\x01")
    cli("tf", "op-defs", "ops.pbtxt", "--op_name", "Abs")
    assert "0 added, 0 removed, 0 changed" in cli("tf", "op-defs", "ops.pb", "--dry_run").out


def test_dry_run_shows_the_drift(cli):
    cli("tf", "op-defs", "ops.pbtxt")
    before = Path("op_defs_core.h").read_text().replace(", ", ",\n        ")
    Path("op_defs_core.h").write_text(before)
    Path("ops.pbtxt").write_text(OPS.replace("NoOp", "New").replace('"y"', '"z"'))
    lines = cli("tf", "op-defs", "ops.pbtxt", "--dry_run").out.splitlines()
    assert lines[:3] == ["added   New", "removed NoOp", "changed Abs"]
    assert lines[-1] == "Drift: 1 added, 1 removed, 1 changed."
    assert "+struct New\n" in cli("tf", "op-defs", "ops.pbtxt", "--dry_run", "--format", "diff").out
    assert Path("op_defs_core.h").read_text() == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ops.pbtxt", "--op_name", "Joint"], "has no op 'Joint'. Did you mean 'Join'?"),
        (["ops.pbtxt", "--graph", DATA / "conv.pb"], "(node x): ops.pbtxt has no op 'Placeholder'"),
        (["ops.pbtxt", "--namespace", "a::class"], "is not a C++ namespace"),
        (["ops.pbtxt", "--include", 'a"\n#error'], "cannot stand in an #include"),
        (["ops.pbtxt", "-o", "out.cc"], "End it with .h"),
        ([DATA / "conv.pb"], "an OpList"),
        ([DATA / "conv.pbtxt"], "has no ops"),
        ([], "Name an OpList file, or --python"),
        (["--python", "missing"], "cannot be run"),
    ],
)
def test_bad_input_writes_nothing(cli, words, message):
    result = cli("tf", "op-defs", *words)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert [path.name for path in Path().iterdir()] == ["ops.pbtxt"]


def test_code_beside_the_header_is_not_overwritten(cli):
    Path("kernels.cc").write_text("int mine;")
    result = cli("tf", "op-defs", "ops.pbtxt", "-o", "kernels.h")
    assert (result.status, Path("kernels.cc").read_text(), Path("kernels.h").exists()) == (2, "int mine;", False)
    assert "kernels.cc: is not a generated file" in result.err


def test_python_without_tensorflows_libraries_imports_it(cli, monkeypatch):
    client = Path("site/tensorflow/python/client")
    client.mkdir(parents=True)
    Path("site/tensorflow/__init__.py").touch()
    session = r"TF_GetAllOpList = lambda: b'\n\x08\n\x03Abs\x80\x01\x01'; TF_GetBuffer = bytes"
    (client / "pywrap_tf_session.py").write_text(session)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    [command] = re.findall(
        r"^opreduce (tf op-defs .*--python.*)", (DATA.parents[2] / "docs/tensorflow.md").read_text(), re.MULTILINE
    )
    assert cli(*(sys.executable if word == "venv/bin/python" else word for word in command.split())).status == 0
    monkeypatch.chdir("tfdml/runtime_adapter")
    assert structs() == ["Abs"]
