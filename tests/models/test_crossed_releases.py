"""`config` and `check` on a release's test models, with each package beside each checkout.

OPREDUCE_ORT_TREES holds checkouts, and OPREDUCE_ORT_VENVS environments with onnxruntime and onnx. A checkout's own
package is the environment of the same name. OPREDUCE_ORT_ROOT has the models. Optional: OPREDUCE_CACHE, a folder that
keeps the packages' answers, and OPREDUCE_SAMPLE, a number N to take every Nth model.
"""

import json
import os
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from opreduce.ort.models.optimizer_sources import could_make, scan_optimizers
from opreduce.ort.schemas import known_ops

HERE = Path(__file__).parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(HERE.parents[1]), "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="module")
def models(path_from_env):
    found = sorted(map(str, (path_from_env("OPREDUCE_ORT_ROOT") / "onnxruntime/test/testdata").rglob("*.onnx")))
    return found[:: int(os.environ.get("OPREDUCE_SAMPLE", "1"))]


@pytest.fixture(scope="module")
def pythons(path_from_env):
    return {venv.name: venv / "bin/python" for venv in sorted(path_from_env("OPREDUCE_ORT_VENVS").iterdir())}


@pytest.fixture(scope="module")
def checkouts(path_from_env, pythons):
    return {
        tree.name: str(tree) for tree in sorted(path_from_env("OPREDUCE_ORT_TREES").iterdir()) if tree.name in pythons
    }


@pytest.fixture(scope="module")
def answers(models, pythons, checkouts, tmp_path_factory):
    """By checkout and model, what the checkout's own package says."""
    cache = Path(os.environ.get("OPREDUCE_CACHE") or tmp_path_factory.mktemp("answers"))
    return {root: ask(pythons[name], cache / f"answers-{name}.jsonl", models) for name, root in checkouts.items()}


def ask(python, file, models):
    file.touch()
    known = {row["model"]: row for row in map(json.loads, file.read_text().splitlines())}
    if left := [model for model in models if model not in known]:
        size = file.stat().st_size
        subprocess.run([python, HERE / "ask_package.py", file, *left], env=ENVIRONMENT, capture_output=True)
        assert file.stat().st_size > size, f"{python} gives no answers"
        return ask(python, file, models)  # a model may have ended the process
    return {model: known[model] for model in models}


def results(python, job, models, folder):
    """A row for each model and checkout. Where the package crashes, opreduce's own worker would give status 2."""
    folder.mkdir()
    rows = {}
    while left := [model for model in models if (model, job["checkouts"][-1]) not in rows]:
        (folder / "job.json").write_text(json.dumps(job | {"models": left}))
        with (folder / "rows.jsonl").open("a") as file:
            command = [python, HERE / "crossed_runner.py", folder / "job.json"]
            status = subprocess.call(command, env=ENVIRONMENT, stdout=file)
        assert status <= 0, f"the runner failed with {python}"
        for row in map(json.loads, (folder / "rows.jsonl").read_text().splitlines()):
            rows[row["model"], row["checkout"]] = row
        if crashed := next((model for model in left if (model, job["checkouts"][-1]) not in rows), None):
            for root in job["checkouts"]:
                rows[crashed, root] = {"model": crashed, "checkout": root, "status": 2, "said": ["it crashed"]}
    return rows.values()


def is_right(row, loads, is_own):
    """Another release's package never passes a model, and never fails one that loads."""
    if not loads:
        return row["status"] != 0
    return (row["status"], row["said"]) == (0, []) if is_own else row["status"] == 2


def test_check_passes_what_the_checkout_s_own_package_loads(models, pythons, checkouts, answers, tmp_path):
    wrong = []
    print("\n| Package | Checkout | Loads: passed, failed, cannot tell | Does not load: passed, failed, cannot tell |")

    def run(package):
        job = {"checkouts": list(checkouts.values()), "own": checkouts.get(package)}
        return results(pythons[package], job, models, tmp_path / package)

    with ThreadPoolExecutor(len(pythons)) as pool:
        outputs = dict(zip(pythons, pool.map(run, pythons), strict=True))
    for package, rows in outputs.items():
        counts = Counter()
        for row in rows:
            refusal = answers[row["checkout"]][row["model"]]["refusal"]
            counts[row["checkout"], not refusal, row["status"]] += 1
            if not is_right(row, not refusal, row["checkout"] == checkouts.get(package)):
                wrong.append(f"package {package}: {row}; its own package says: {refusal}")
        for name, root in checkouts.items():
            cells = ([counts[root, loads, status] for status in (0, 1, 2)] for loads in (True, False))
            print(f"| {package} | {name}", *cells, sep=" | ", flush=True)
    assert not wrong, "\n".join(wrong)


def test_a_checkout_s_sources_foresee_all_that_its_optimizers_make(answers):
    for root, by_model in answers.items():
        optimizers = scan_optimizers(root, known_ops())
        for answer in by_model.values():
            plain = set(answer["ops"].get("ORT_DISABLE_ALL", ()))
            made = could_make({name.partition(":")[2] for name in plain}, optimizers, "", 1)
            foreseen = plain | {f"{need.domain}:{need.op}" for need in made}
            run = {name for ops in answer["ops"].values() for name in ops if "nchwc" not in name}
            assert not plain or run <= foreseen, (root, answer["model"])
