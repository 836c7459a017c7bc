"""On a real library, `check --library` says of each model what running it shows.

OPREDUCE_LIBRARY is a reduced library that `verify` can run here, and OPREDUCE_LIBRARY_MODELS a folder of .ort models.
"""

from pathlib import Path

from opreduce.api import InputError
from opreduce.api.library import check_library
from opreduce.api.verify import verify


def said_to_run(model, library):
    try:
        return not check_library(model, library).findings
    except InputError as error:
        return error.cause


def ran(models, library):
    """A wrong output, or a reference that fails, is not what `check` speaks of."""
    plan = verify(library, models)
    failed = {one.file for one in plan.findings if one.facts["kind"] not in ("difference", "reference")}
    return {Path(one["model"]).name: one["model"] not in failed for one in plan.facts["models"]}


def test_check_agrees_with_running(path_from_env):
    library, folder = path_from_env("OPREDUCE_LIBRARY"), path_from_env("OPREDUCE_LIBRARY_MODELS")
    models = sorted(folder.rglob("*.ort"))
    results = ran(models, library)
    assert set(results.values()) == {True, False}, "give models that the library runs, and models that it lacks"
    assert {model.name: said_to_run(model, library) for model in models} == results
