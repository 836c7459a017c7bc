"""Against the real wheel. OPREDUCE_TF_PYTHON is a Python that has tensorflow."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from opreduce.api import tf
from opreduce.core import writer
from opreduce.tensorflow.readers.registration import read_registration_header

DATA = Path(__file__).parent / "data"
SAVE_OP_LIST = """import sys
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session
content = session.TF_GetBuffer(session.TF_GetAllOpList())
open(sys.argv[1] + "/ops.pb", "wb").write(content)
open(sys.argv[1] + "/ops.pbtxt", "w").write(str(op_def_pb2.OpList.FromString(content)))
"""


@pytest.fixture(scope="module")
def python(path_from_env):
    return path_from_env("OPREDUCE_TF_PYTHON")


@pytest.fixture(scope="module")
def wheel(python):
    return Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))").strip(), "tensorflow")


def run(*words):
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def test_installed_binary_and_text_op_lists_agree(python, tmp_path):
    run(python, "-c", SAVE_OP_LIST, tmp_path)
    header = tmp_path / "ops.h"
    installed = tf.op_defs(output=header, python=python)
    assert len(installed.decisions) > 1500
    for name in ("ops.pb", "ops.pbtxt"):
        edits = tf.op_defs(tmp_path / name, header).edits
        assert [edit.content for edit in edits] == [edit.content for edit in installed.edits]


def test_all_structs_equal_the_plugins_and_compile(python, wheel, path_from_env, tmp_path):
    plugin, adapter = path_from_env("OPREDUCE_DIRECTML_PLUGIN"), tmp_path / "tfdml/runtime_adapter"
    adapter.mkdir(parents=True)
    for name in ("op_defs.h", "op_defs_dml.h"):
        shutil.copy(plugin / "tfdml/runtime_adapter" / name, adapter)
    run(python, shutil.copy(plugin / "generate_op_defs_core.py", tmp_path))
    plan = tf.op_defs(output=adapter / "op_defs_core.h", python=python)
    assert plan.facts["drift"] == {"added": [], "removed": [], "changed": []}
    writer.write(plan)
    run("g++", "-std=c++17", "-Wall", "-Werror", "-fsyntax-only", "-I", tmp_path, "-isystem", wheel / "include",
        adapter / "op_defs_core.cc")  # fmt: skip


def test_check_reads_the_header_of_tensorflows_tool(python, tmp_path):
    theirs, ours = tmp_path / "theirs.h", tmp_path / "ours.h"
    tool = "tensorflow.python.tools.print_selective_registration_header"
    theirs.write_text(run(python, "-m", tool, "--graphs", DATA / "loop.pb"))
    writer.write(tf.select(DATA / "loop.pb", ours, lowering=False))
    assert read_registration_header(ours).ops == read_registration_header(theirs).ops
    assert not tf.check(theirs, DATA / "loop.pb", lowering=False).findings
    assert "Enter" in {finding.facts["op"] for finding in tf.check(theirs, DATA / "loop.pb").findings}


def test_compile_drops_an_unused_op(python, wheel, tmp_path):
    (tmp_path / "graph.pbtxt").write_text('node { name: "a" op: "DemoUsed" }')
    writer.write(tf.select(tmp_path / "graph.pbtxt", tmp_path / "ops_to_register.h"))
    (tmp_path / "ops.cc").write_text(
        """#include "tensorflow/core/framework/op.h"
        REGISTER_OP("DemoUsed").Output("y: float");
        REGISTER_OP("DemoUnused").Output("y: float");
        """
    )
    library = tmp_path / "ops.so"
    run("g++", "-std=c++17", "-shared", "-fPIC", "-DSELECTIVE_REGISTRATION", "-I", tmp_path, tmp_path / "ops.cc",
        "-isystem", wheel / "include", wheel / "libtensorflow_framework.so.2", "-o", library)  # fmt: skip
    program = "import sys, tensorflow; print(*(n for n in dir(tensorflow.load_op_library(sys.argv[1])) if 'Demo' in n))"
    assert run(python, "-c", program, library) == "DemoUsed\n"


RUN_KERAS_MODEL = """import json, sys, keras, numpy, tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2 as freeze
from tensorflow.python.tools.selective_registration_header_lib import get_ops_from_nodedef
layers = keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.Flatten(), keras.layers.Dense(3)
model = keras.Sequential([keras.Input((8, 8, 3)), *layers])
model.set_weights([weights + 0.5 for weights in model.get_weights()])  # a bias of zeros is folded away
function = freeze(tf.function(model).get_concrete_function(tf.TensorSpec([1, 8, 8, 3])))
open(sys.argv[1], "wb").write(function.graph.as_graph_def().SerializeToString())
record, options = tf.compat.v1.RunMetadata(), tf.compat.v1.RunOptions(output_partition_graphs=True)
session = tf.compat.v1.Session(graph=function.graph)
session.run(function.outputs, {function.inputs[0].name: numpy.ones([1, 8, 8, 3])}, options, record)
print(json.dumps([get_ops_from_nodedef(node) for part in record.partition_graphs for node in part.node]))
"""


def test_python_gives_each_kernel_that_a_keras_model_runs(python, tmp_path):
    ran = json.loads(run(python, "-c", RUN_KERAS_MODEL, tmp_path / "model.pb"))
    plan = tf.select(tmp_path / "model.pb", tmp_path / "ops_to_register.h", python=python)
    writer.write(plan)
    kept = read_registration_header(tmp_path / "ops_to_register.h").kernels
    assert any("FusedConv2D" in op for op, _ in ran)
    assert {kernel.replace(" ", "") for _, kernel in ran} - kept == {"ArgOp", "RetvalOp"}  # always registered
    assert not any("double" in kernel for kernel in kept)


@pytest.mark.parametrize("name", ["text.pb", "text.pbtxt", "loop.pb", "dense"])
def test_python_gives_the_kernels_of_tensorflows_tool(python, name, tmp_path):
    plan = tf.select(DATA / name, tmp_path / "ops_to_register.h", python=python)
    ours = {(one.subject, kernel) for one in plan.decisions for kernel in one.facts["kernels"]}
    assert set(map(tuple, json.loads((DATA / "answers.json").read_text())[name]["tool"])) <= ours
