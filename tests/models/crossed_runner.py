"""Runs `config` and `check` with this Python's onnxruntime: `python crossed_runner.py JOB.json`.

The job names checkouts and models. Each line of output is one model's result on one checkout. To save hours, the
process reads each checkout once, asks the package about each model once, and works out no fingerprint.
"""

import functools
import json
import logging
import sys
import tempfile
from pathlib import Path

from opreduce.api import checks, models
from opreduce.core.errors import InputError
from opreduce.ort import selecting
from opreduce.ort.models import worker
from opreduce.ort.models.onnx_needs import OnnxReader
from opreduce.ort.models.package import Refusal
from opreduce.ort.models.probing import Prober
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.tables import decide
from opreduce.ort.tables.reduce import reduce_tables

OPTIONS = Options(enable_type_reduction=True)
FOLDER = tempfile.TemporaryDirectory()
CONFIG = Path(FOLDER.name, "a.config")


@functools.cache
class InThisProcess(OnnxReader):
    def __init__(self, options, ort_root):
        super().__init__(FOLDER.name, options, ort_root)
        self.read = functools.lru_cache(1)(self.read)

    def close(self):
        pass


def once_per_model(ask):
    latest = {}

    def remembered(prober, subject):
        if latest.get("path") != subject.path:
            try:
                latest.update(path=subject.path, answer=ask(prober, subject))
            except Refusal as refusal:
                latest.update(path=subject.path, answer=refusal)
        if isinstance(latest["answer"], Refusal):
            raise latest["answer"]
        return (list(latest["answer"][0]), latest["answer"][1]) if ask.__name__ == "needs" else latest["answer"]

    return remembered


def remember_what_repeats():
    worker.OnnxWorker = InThisProcess
    Prober.needs, Prober.types_of_values = map(once_per_model, (Prober.needs, Prober.types_of_values))
    checks.Checkout = models.Checkout = functools.cache(checks.Checkout)
    registry = functools.cache(checks.Registry)
    checks.Registry = selecting.Registry = lambda checkout, providers: registry(checkout, tuple(providers))
    decide.KernelDefinitions = functools.cache(decide.KernelDefinitions)
    checks._fingerprint = lambda *args: ""


def checked(model, root, text):
    CONFIG.write_text(text)
    return checks.check([model], [CONFIG], root, OPTIONS)


def complaints(root, text):
    """What opreduce and the checkout's own parser say against a config."""
    from util import parse_config

    CONFIG.write_text(text)
    found = reduce_tables(selecting.select([CONFIG], checks.Checkout(root), OPTIONS, None, BuildKind.BASIC)).warnings
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: found.append(record.getMessage())
    logging.getLogger().addHandler(handler)
    try:
        parse_config(str(CONFIG), True)
    except Exception as error:  # that parser's errors share no base class
        found.append(f"the runtime's parser: {error!r}")
    logging.getLogger().removeHandler(handler)
    return found


def advice_complaints(model, root):
    """Follows the advice for a config of each kind that lacks everything."""
    found = []
    for first_line in ("# Nothing yet.", "!globally_allowed_types;bool\nai.onnx;1;Constant"):
        facts = checked(model, root, first_line).facts
        text = "\n".join([facts["global_types_line"] or first_line, *facts["lines_to_add"], ""])
        found += complaints(root, text) + [f"after the advice: {one}" for one in checked(model, root, text).findings]
    return found


def result(model, root, is_own):
    try:
        text = models.config([model], enable_type_reduction=True, ort_root=root).facts["config"]
        findings = checked(model, root, text).findings
    except InputError as error:
        return {"status": 2, "said": [str(error)]}
    if findings or not is_own:
        return {"status": 1 if findings else 0, "said": list(map(str, findings))}
    try:
        return {"status": 0, "said": complaints(root, text) + advice_complaints(model, root)}
    except InputError as error:
        return {"status": 0, "said": [f"after the advice: {error}"]}


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    remember_what_repeats()
    sys.dont_write_bytecode = True
    sys.path.append(f"{job['own']}/tools/python")
    for path in job["models"]:
        for checkout in job["checkouts"]:
            row = {"model": path, "checkout": checkout, **result(path, checkout, checkout == job["own"])}
            print(json.dumps(row), flush=True)
