"""`opreduce config` beside ONNX Runtime's own scripts.

OPREDUCE_ORT_ROOT names a checkout. OPREDUCE_MODELS lists large .onnx files, like PATH.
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


def cases(scratch: Path) -> Iterator[Case]:
    if not os.environ.get("OPREDUCE_ORT_ROOT"):
        return
    root = Path(os.environ["OPREDUCE_ORT_ROOT"])
    testdata = root / "onnxruntime/test/testdata"
    sources = {"mnist": [testdata / "mnist.onnx"]}
    for path in map(Path, filter(None, os.environ.get("OPREDUCE_MODELS", "").split(os.pathsep))):
        sources[path.stem] = [path]
    sources[f"{FOLDER_SIZE} models"] = _loadable(testdata, scratch)[:FOLDER_SIZE]
    for label, models in sources.items():
        onnx, ort = scratch / label / "onnx", scratch / label / "ort"
        onnx.mkdir(parents=True)
        for number, model in enumerate(models):
            shutil.copy(model, onnx / f"{number}.onnx")
        # One style is the least that the converter can be asked for; its default makes two.
        convert = [*CONVERT, onnx, "--enable_type_reduction", "--allow_conversion_failures", "--output_dir"]
        fixed = ["--optimization_style", "Fixed"]
        subprocess.run([*map(str, convert), ort, *fixed], check=True, capture_output=True)
        script = [sys.executable, "-B", root / "tools/python/create_reduced_build_config.py", "-f", "ORT", "-t"]
        theirs = [*script, ort, scratch / "theirs.config"]
        runs = 5 if len(models) == 1 else 3
        yield Case(f".ort, {label}", _ours(ort, scratch), theirs, runs=runs)
        if len(models) == 1:
            yield Case(f".ort, {label}, Python API", [sys.executable, "-c", API, ort], theirs, runs=runs)
        yield Case(f".onnx, {label}", _ours(onnx, scratch), [*convert, scratch / "out"], runs=runs)
        yield Case(f".onnx, {label}, one style", _ours(onnx, scratch), [*convert, scratch / "out", *fixed], runs=runs)


def _ours(folder: Path, scratch: Path) -> list[object]:
    return [*OPREDUCE, "config", folder, "--enable_type_reduction", "-o", scratch / "ours.config"]


def _loadable(testdata: Path, scratch: Path) -> list[Path]:
    """The test models that the converter can save and list, and that stand alone in one file."""
    paths = [path for path in sorted(testdata.rglob("*.onnx")) if b"location" not in path.read_bytes()]
    command = [sys.executable, "-c", LOADABLE, scratch / "probe.ort", *paths]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [Path(line.removeprefix("loads ")) for line in lines if line.startswith("loads ")]
