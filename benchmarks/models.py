"""`opreduce config`, `check` and `lint` beside ONNX Runtime's own scripts.

OPREDUCE_ORT_ROOT names a checkout. OPREDUCE_MODELS lists large .onnx files, like PATH.
OPREDUCE_HUGE=1 adds models of 100,000 nodes and of 2 GB, which take 6 GB of disk and of memory to make.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case

CONVERT = (sys.executable, "-m", "onnxruntime.tools.convert_onnx_models_to_ort")
API = "import sys; from opreduce.api.models import config; config(sys.argv[1:], enable_type_reduction=True)"
FOLDER_SIZE = 500

# In a process of its own, so that the wheel's memory does not count towards the commands'.
LOADABLE = """
import pathlib, sys, onnxruntime
from onnxruntime.tools.ort_format_model import create_config_from_models
onnxruntime.set_default_logger_severity(4)
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = sys.argv[1]
for path in sys.argv[2:]:
    try:
        onnxruntime.InferenceSession(path, options)
        create_config_from_models([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[1] + ".config"), True)
        print("loads", path)
    except Exception:
        pass
"""

# Layers of five nodes, saved in each format.
LAYERS = """
import sys, numpy, onnx, onnx.parser, onnxruntime
stem, layers, width = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
layer = "a{0} = MatMul(x{0}, w{0}) b{0} = Add(a{0}, b) c{0} = Relu(b{0}) d{0} = Tanh(c{0}) x{1} = Mul(d{0}, x{0})"
body = " ".join(layer.format(at, at + 1) for at in range(layers))
head = f'<ir_version: 9, opset_import: ["": 17]> g (float[1,{width}] x0) => (float[1,{width}] x{layers})'
model = onnx.parser.parse_model(head + "{" + body + "}")
for at, (name, shape) in enumerate([("b", [width]), *((f"w{at}", [width, width]) for at in range(layers))]):
    model.graph.initializer.append(onnx.numpy_helper.from_array(numpy.full(shape, at + 1, "f"), name))
onnx.save(model, stem + ".onnx")
onnx.save(model, stem + "-external.onnx", save_as_external_data=True)
del model
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
options.optimized_model_filepath, options.enable_mem_reuse = stem + ".ort", False
options.add_session_config_entry("session.disable_prepacking", "1")
onnxruntime.InferenceSession(stem + ".onnx", options)
"""


def cases(scratch: Path) -> Iterator[Case]:
    if not os.environ.get("OPREDUCE_ORT_ROOT"):
        return
    root = Path(os.environ["OPREDUCE_ORT_ROOT"])
    validator = [sys.executable, "-B", root / "tools/ci_build/op_registration_validator.py", "--ort_root", root]
    lint = [*OPREDUCE, "lint", "--ort_root", root]
    yield Case("lint, CPU and CUDA", [*lint, "--provider", "cpu", "--provider", "cuda"], validator, statuses=(0, 1))
    yield Case("lint, every provider", lint, validator, statuses=(0, 1))
    yield from _real_models(root, scratch)
    if os.environ.get("OPREDUCE_HUGE"):
        yield from _huge_models(root, scratch)


def _real_models(root: Path, scratch: Path) -> Iterator[Case]:
    testdata = root / "onnxruntime/test/testdata"
    sources = {"mnist": [testdata / "mnist.onnx"]}
    for path in map(Path, filter(None, os.environ.get("OPREDUCE_MODELS", "").split(os.pathsep))):
        sources[path.stem] = [path]
    sources[f"{FOLDER_SIZE} models"] = loadable(testdata, scratch)[:FOLDER_SIZE]
    for label, models in sources.items():
        onnx, ort = scratch / label / "onnx", scratch / label / "ort"
        onnx.mkdir(parents=True)
        for number, model in enumerate(models):
            shutil.copy(model, onnx / f"{number}.onnx")
        # One style is the least that the converter can be asked for; its default makes two.
        convert = [*CONVERT, onnx, "--enable_type_reduction", "--allow_conversion_failures", "--output_dir"]
        fixed = ["--optimization_style", "Fixed"]
        subprocess.run([*map(str, convert), ort, *fixed], check=True, capture_output=True)
        theirs = _theirs(root, ort, scratch)
        runs = 5 if len(models) == 1 else 3
        yield Case(f".ort, {label}", _ours(ort, scratch), theirs, runs=runs)
        if len(models) == 1:
            yield Case(f".ort, {label}, Python API", [sys.executable, "-c", API, ort], theirs, runs=runs)
            # Without `check`, a CI job would write the config again and compare the two.
            check = [*OPREDUCE, "check", ort, "--config", scratch / "ours.config", "--enable_type_reduction"]
            yield Case(f"check .ort, {label}", check, theirs)
            yield Case(f"check .ort, {label}, `--ort_root`", [*check, "--ort_root", root], theirs)
        yield Case(f".onnx, {label}", _ours(onnx, scratch), [*convert, scratch / "out"], runs=runs)
        yield Case(f".onnx, {label}, one style", _ours(onnx, scratch), [*convert, scratch / "out", *fixed], runs=runs)


def _huge_models(root: Path, scratch: Path) -> Iterator[Case]:
    for label, layers, width in (("10,000 nodes", 2000, 4), ("100,000 nodes", 20_000, 4), ("2 GB", 120, 2048)):
        stem = scratch / "huge"
        subprocess.run([sys.executable, "-c", LAYERS, stem, str(layers), str(width)], check=True)
        ort = stem.with_suffix(".ort")
        yield Case(f".ort, {label}", _ours(ort, scratch), _theirs(root, ort, scratch), runs=1)
        yield Case(f".onnx, {label}", _ours(stem.with_suffix(".onnx"), scratch), runs=1)
    yield Case(".onnx, 2 GB of external data", _ours(scratch / "huge-external.onnx", scratch), runs=1)


def _theirs(root: Path, models: Path, scratch: Path) -> list[object]:
    script = root / "tools/python/create_reduced_build_config.py"
    return [sys.executable, "-B", script, "-f", "ORT", "-t", models, scratch / "theirs.config"]


def _ours(models: Path, scratch: Path) -> list[object]:
    return [*OPREDUCE, "config", models, "--enable_type_reduction", "-o", scratch / "ours.config"]


def loadable(testdata: Path, scratch: Path) -> list[Path]:
    """The test models that the converter can save and list, and that stand alone in one file."""
    paths = [path for path in sorted(testdata.rglob("*.onnx")) if b"location" not in path.read_bytes()]
    command = [sys.executable, "-c", LOADABLE, scratch / "probe.ort", *paths]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [Path(line.removeprefix("loads ")) for line in lines if line.startswith("loads ")]
