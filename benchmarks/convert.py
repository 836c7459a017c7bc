"""`opreduce convert` beside ONNX Runtime's converter, on a folder of small models.

OPREDUCE_ORT_ROOT names a checkout of the installed onnxruntime package's release; its test models are used.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case
from benchmarks.models import CONVERT, loadable

FOLDER_SIZE = 200
SMALL = 100_000  # bytes


def cases(scratch: Path) -> Iterator[Case]:
    if not os.environ.get("OPREDUCE_ORT_ROOT"):
        return
    root, folder, output = Path(os.environ["OPREDUCE_ORT_ROOT"]), scratch / "models", scratch / "out"
    folder.mkdir()
    models = [path for path in loadable(root / "onnxruntime/test/testdata", scratch) if path.stat().st_size < SMALL]
    for number, model in enumerate(models[:FOLDER_SIZE]):
        shutil.copy(model, folder / f"{number}.onnx")

    def empty() -> None:
        shutil.rmtree(output, ignore_errors=True)

    ours = [*OPREDUCE, "convert", folder, "--output_dir", output]
    theirs = [*CONVERT, folder, "--allow_conversion_failures", "--output_dir", output]
    label = f"{len(models[:FOLDER_SIZE])} models"
    yield Case(label, ours, theirs, empty, runs=3)
    yield Case(f"{label}, `--ort_root`", [*ours, "--ort_root", root], theirs, empty, runs=3, statuses=(0, 1))
    yield Case(f"{label}, one style", ours, [*theirs, "--optimization_style", "Fixed"], empty, runs=3)
    yield Case(f"{label}, unchanged", ours, runs=3)
