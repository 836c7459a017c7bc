"""`opreduce tf` beside TFLite Micro's, TensorFlow's and the DirectML plugin's tools.

OPREDUCE_TF_PYTHON: a Python that has tensorflow.
OPREDUCE_TF_MODELS: the output of tests/tensorflow/record_tf_graphs.py.
OPREDUCE_DIRECTML_PLUGIN: a checkout of tensorflow-directml-plugin.
OPREDUCE_TFLITE_MICRO: a checkout of tflite-micro. Its generator also needs mako in that Python.
"""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case

_SELECT = "import sys; from opreduce.api import tf, write; write(tf.select(*sys.argv[1:]))"
_MAKE_INPUTS = """
import pathlib, sys
from tensorflow.core.framework import graph_pb2, op_def_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.client import pywrap_tf_session as session

models, scratch = map(pathlib.Path, sys.argv[1:])

def save(name, message, text=True):
    (scratch / f"{name}.pb").write_bytes(message.SerializeToString())
    if text:
        (scratch / f"{name}.pbtxt").write_text(str(message))

save("ops", op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())))
for path in models.glob("*/saved_model.pb"):  # TensorFlow's tool reads no SavedModel
    save(path.parent.name, saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs[0].graph_def, False)
small = graph_pb2.GraphDef.FromString((models / "conv.pb").read_bytes())
long = graph_pb2.GraphDef()
for number in range(100_000):
    long.node.append(small.node[number % len(small.node)])
    long.node[-1].name += f"_{number}"
save("long", long)
for name, count in (("heavy", 450), ("weights", 12)):
    graph = graph_pb2.GraphDef()
    for number in range(count):
        graph.node.append(next(node for node in small.node if node.op == "Const"))
        graph.node[-1].attr["value"].tensor.tensor_content = bytes(range(256)) * (1 << 14)
    save(name, graph, text=name == "weights")
"""
# Outside Bazel, the generator's imports must be pointed at the checkout, and not at the tensorflow package.
_MICRO_GENERATOR = """
import runpy, sys, types
root = sys.argv.pop(1)
for name, folder in (("tensorflow", root + "/tensorflow"), ("tflite_micro", root)):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
script = "tensorflow/lite/micro/tools/gen_micro_mutable_op_resolver/generate_micro_mutable_op_resolver_from_model.py"
runpy.run_path(f"{root}/{script}", run_name="__main__")
"""
_MAKE_HEAVY_TFLITE = """
import numpy, sys
from tensorflow.lite.tools import flatbuffer_utils as files
model = files.read_model(sys.argv[1])
for buffer in model.buffers:
    buffer.data = numpy.zeros(8 << 20, numpy.uint8)
files.write_model(model, sys.argv[2])
"""


def cases(scratch: Path) -> Iterator[Case]:
    yield from _micro_cases(scratch)
    yield from _tensorflow_cases(scratch)


def _micro_cases(scratch: Path) -> Iterator[Case]:
    python, root = os.environ.get("OPREDUCE_TF_PYTHON"), os.environ.get("OPREDUCE_TFLITE_MICRO")
    if not python or not root:
        return
    output, heavy = scratch / "resolver.h", scratch / "heavy.tflite"
    remove_output = functools.partial(output.unlink, missing_ok=True)
    for name in ("hello_world_int8", "micro_speech_quantized", "person_detect"):
        model = min(Path(root).rglob(f"{name}.tflite"))
        ours = [*OPREDUCE, "tf", "select", model, "-o", output]
        theirs = [python, "-c", _MICRO_GENERATOR, root, "--common_tflite_path", model.parent]
        theirs += ["--input_tflite_files", model.name, "--output_dir", scratch]
        yield Case(f"select, {model.name}", ours, theirs, remove_output)
    yield Case(f"select, {model.name}, --tflite_root", [*ours, "--tflite_root", root], theirs, remove_output)
    subprocess.run([python, "-c", _MAKE_HEAVY_TFLITE, model, heavy], check=True, stderr=subprocess.DEVNULL)
    size = f"{heavy.stat().st_size >> 20} MiB"
    yield Case(f"select, the same with {size} of weights", [*OPREDUCE, "tf", "select", heavy, "-o", output])


def _tensorflow_cases(scratch: Path) -> Iterator[Case]:
    python, models = os.environ.get("OPREDUCE_TF_PYTHON"), os.environ.get("OPREDUCE_TF_MODELS")
    if not python or not models:
        return
    subprocess.run([python, "-c", _MAKE_INPUTS, models, scratch], check=True, stderr=subprocess.DEVNULL)
    header = scratch / "out" / "header.h"

    def remove_output() -> None:
        shutil.rmtree(header.parent, ignore_errors=True)

    def tool(graph: Path) -> list[object]:
        form = "textproto" if graph.suffix == ".pbtxt" else "rawproto"
        module = "tensorflow.python.tools.print_selective_registration_header"
        return [python, "-m", module, "--graphs", graph, "--proto_fileformat", form]

    graphs = {
        "6 nodes": Path(models, "conv.pb"),
        "100,000 nodes": scratch / "long.pb",
        "100,000 nodes, text": scratch / "long.pbtxt",
        "1.8 GiB of weights": scratch / "heavy.pb",
        "48 MiB of weights, text": scratch / "weights.pbtxt",
    }
    for name, graph in graphs.items():
        runs = 1 if graph.suffix == ".pbtxt" else 3
        yield Case(
            f"select, {name}", [*OPREDUCE, "tf", "select", graph, "-o", header], tool(graph), remove_output, runs
        )
    for name in ("6 nodes", "1.8 GiB of weights"):
        ours = [*OPREDUCE, "tf", "select", graphs[name], "--python", python, "-o", header]
        yield Case(f"select --python, {name}", ours, tool(graphs[name]), remove_output, 3)
    for model in sorted(path.parent for path in Path(models).glob("*/saved_model.pb")):
        theirs = tool(scratch / f"{model.name}.pb")
        yield Case(f"select, {model.name}", [*OPREDUCE, "tf", "select", model, "-o", header], theirs, remove_output, 3)
        yield Case(
            f"select, {model.name}, API", [sys.executable, "-c", _SELECT, model, header], theirs, remove_output, 3
        )

    if plugin := os.environ.get("OPREDUCE_DIRECTML_PLUGIN"):
        (scratch / "tfdml/runtime_adapter").mkdir(parents=True)
        script = shutil.copy(Path(plugin, "generate_op_defs_core.py"), scratch)  # it writes beside itself
        for name, source, only in (
            ("installed", ["--python", python], []),
            ("installed, one op", ["--python", python], ["--op_name", "Abs"]),
            ("binary OpList", [scratch / "ops.pb"], []),
            ("text OpList", [scratch / "ops.pbtxt"], []),
        ):
            ours = [*OPREDUCE, "tf", "op-defs", *source, *only, "-o", header]
            yield Case(f"op-defs, {name}", ours, [python, script, *only], remove_output, 3)
