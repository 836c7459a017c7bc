"""The reduction of a configured build folder: the tables again, and then the source files."""

import functools
import os
import sys
from typing import Any

from opreduce.cmake import cache
from opreduce.cmake.description import Build
from opreduce.core.closure import closure
from opreduce.core.errors import InputError
from opreduce.core.plan import Edit, Plan
from opreduce.core.writer import write
from opreduce.ort.checkout import Checkout
from opreduce.ort.models.function_ops import function_ops, ops_in_body
from opreduce.ort.models.inputs import input_files
from opreduce.ort.models.optimizer_sources import could_make, scan_optimizers
from opreduce.ort.options import Options
from opreduce.ort.passes.api_table import application_files, entries_used_by
from opreduce.ort.schemas import known_ops
from opreduce.ort.selecting import select
from opreduce.ort.step.analysis import Wishes
from opreduce.ort.step.configure import Configured, configure
from opreduce.ort.step.folder import BuildFolder
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.reduce import reduce_tables
from opreduce.reports import render


def refresh(folder: BuildFolder) -> None:
    """Repeat the folder's reduction, for the build that CMake has just described."""
    plan, read = plan_build(folder)
    write(plan)
    for warning in plan.warnings:
        print(f"opreduce: warning: {warning}")
    package = [getattr(module, "__file__", "") for name, module in sys.modules.items() if name.startswith("opreduce.")]
    files = {*read, *filter(None, package), folder.request, folder.description, *(edit.path for edit in plan.edits)}
    write(Plan((cache.record(folder.cache, files),)))


def plan_build(folder: BuildFolder) -> Configured:
    root, inputs, options = recorded_request(folder)
    # CMake's spelling of the root, which may pass through a link.
    described = Build(folder.description)
    project = described.variables["CMAKE_CURRENT_SOURCE_DIR"]
    same = os.path.realpath(os.path.dirname(project)) == os.path.realpath(root)
    checkout = Checkout(os.path.dirname(project) if same else root)
    selection = select(inputs, checkout, options)
    tables = reduce_tables(selection)
    files = input_files(inputs)
    watched = {*inputs, *files, *(os.path.dirname(path) for path in files if path not in inputs)}
    watched.update(application_files(options.api_used_by))
    api_calls = entries_used_by(options.api_used_by, checkout) if options.api_used_by else None
    wishes = (
        None if options.tables_only else Wishes(api_calls, functools.cache(lambda: _ops_in_graphs(selection.narrowed)))
    )
    build, read = configure(selection, tables, described, folder, watched, wishes)
    plan = Plan(
        (*folder.generated_edits(checkout, tables.texts), *build.edits),
        build.decisions,
        build.summary,
        tuple(tables.warnings),
        (folder.generated, *build.folders),
    )
    report = Edit(os.path.join(folder.sources, "report.json"), render(plan, "json"))
    return Configured(plan._replace(edits=(*plan.edits, report)), read)


def _ops_in_graphs(selection: Selection) -> set[str]:
    """The ops that may stand in a graph at some time, even if no kernel ever runs them."""
    optimizers = scan_optimizers(selection.registry.checkout.root, known_ops())
    needed = set(closure({need.op for need in selection.every_need}, ops_in_body))  # shape inference reads bodies
    made = {need.op for need in could_make(needed, optimizers, "", 1)}
    # A config lists the body of a function op that the runtime expands, and may not list the op.
    expanded = {op for op in function_ops() if not needed.isdisjoint(closure([op], ops_in_body))}
    return {"Constant", *needed, *made, *expanded}


def recorded_request(folder: BuildFolder) -> tuple[str, list[str], Options]:
    """The checkout, inputs and options of the last `reduce` into the folder."""
    request: dict[str, Any] = folder.read_request()
    try:
        options: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in request["options"].items()
        }
        return os.fspath(request["ort_root"]), list(map(os.fspath, request["inputs"])), Options(**options)
    except (KeyError, TypeError, AttributeError):
        raise InputError(folder.request, "is damaged. Run opreduce reduce again.") from None
