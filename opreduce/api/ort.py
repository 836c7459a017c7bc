"""Reducing an ONNX Runtime build."""

import os

from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_bytes, recording
from opreduce.core.plan import Edit, Plan
from opreduce.ort import upstream
from opreduce.ort.advice import allowed_flags
from opreduce.ort.checkout import Checkout
from opreduce.ort.explain import explanation
from opreduce.ort.models.inputs import Progress
from opreduce.ort.options import DEFAULTS, Options
from opreduce.ort.project.finding import ProjectSource
from opreduce.ort.selecting import select
from opreduce.ort.step.folder import OrtFolder
from opreduce.ort.step.request import Request, recorded_request, request_edits
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.reduce import reduce_tables

__all__ = ["Options", "explain", "hook", "reduce", "restore"]


def reduce(
    inputs: Paths,
    ort_root: StrPath | None = None,
    cmake_build_dir: StrPath | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    *,
    preview: bool = False,
    source: ProjectSource | None = None,
) -> Plan:
    """Plan a build that has only what the configs and models need.

    A `preview` is for showing, not for writing: it needs no build folder, and its diff starts from what one holds.
    """
    checkout, paths = Checkout(ort_root), listed(inputs)
    options = options.with_implied()
    _refuse_conflicts(options, checkout)
    if checkout.reduces_in_place:
        return _reduce_in_place(paths, checkout, options)
    if cmake_build_dir is None and not preview:
        raise InputError(checkout.root, "is reduced into a build folder. Name it with --cmake_build_dir.")
    folder = OrtFolder("BUILD_DIR" if cmake_build_dir is None else os.fspath(cmake_build_dir))
    request = Request(checkout.root, [os.fspath(path) for path in paths], options, source)
    with recording() as seen:
        if preview and os.path.isfile(folder.description):
            # CMake narrows the tables again, so only what it would make compares with what it has left.
            from opreduce.ort.step.configure import configured

            selection = configured(folder, request).select_for(request.inputs)
        else:
            selection = select(paths, checkout, options, progress)
    tables = reduce_tables(selection)
    edits = folder.generated_edits(checkout, tables.texts)
    if preview:
        edits = folder.from_present(edits)
    edits += request_edits(folder, request, seen)
    summary = (*tables.summary, *_advice(selection, options))
    plan = Plan(tuple(edits), tables.decisions, summary, tuple(tables.warnings), (folder.generated,))
    if cmake_build_dir is None:
        return plan
    return plan._replace(instructions=(f"add to your CMake command: {folder.cmake_arguments()}",))


def explain(
    op: str,
    inputs: Paths = (),
    ort_root: StrPath | None = None,
    cmake_build_dir: StrPath | None = None,
    options: Options = DEFAULTS,
) -> Plan:
    """Why each kernel and source file of an op is kept or dropped. Without inputs, in the build folder's reduction."""
    paths = listed(inputs)
    if not paths:
        from opreduce.ort.step.configure import plan_build

        folder = OrtFolder(os.fspath(cmake_build_dir or "."))
        if not os.path.isfile(folder.request):
            raise InputError(folder.root, "holds no reduction. Name configs or models, or a reduced --cmake_build_dir.")
        request = recorded_request(folder)
        ort_root, paths, options = request.ort_root, listed(request.inputs), request.options
        if os.path.isfile(folder.description):
            return explanation(plan_build(folder), op, ort_root)
    checkout = Checkout(ort_root)
    tables = reduce_tables(select(paths, checkout, options.with_implied()))
    return explanation(Plan(decisions=tables.decisions), op, checkout.root)


def restore(ort_root: StrPath | None = None) -> Plan:
    """Plan undoing an in-place reduction."""
    checkout = Checkout(ort_root)
    if not checkout.backup.pristine:
        checkout.require_pristine_tables()
    edits = checkout.backup.edits({})
    return Plan(tuple(edits), summary=(f"files restored: {sum(edit.content is not None for edit in edits)}",))


def hook(ort_root: StrPath | None = None, *, remove: bool = False) -> Plan:
    """Plan the edit that makes build.py reduce with opreduce, or its undoing."""
    from opreduce.ort.hook import with_hook, without_hook

    label = upstream.BUILD_SCRIPT
    path = Checkout(ort_root).path(label)
    script = read_bytes(path, 1 << 20)
    try:
        edited = (without_hook if remove else with_hook)(script, path)
    except RecursionError:
        raise InputError(path, "nests deeper than any release's script. Restore the file with git.") from None
    state = "reduces with its own script" if remove else "reduces with opreduce"
    return Plan(
        (Edit(path, edited, script, label),), summary=(f"{path} {'already' if edited == script else 'now'} {state}",)
    )


def _refuse_conflicts(options: Options, checkout: Checkout) -> None:
    if options.exact_types and not options.enable_type_reduction:
        raise InputError("--exact_types", "narrows a type reduction. Add --enable_type_reduction.")
    if options.skip or options.enable:
        from opreduce.ort.passes.registry import refuse_unknown_names

        refuse_unknown_names(options)
    rewriting = {"--api_used_by": options.api_used_by, "--smallest": options.smallest, "--enable": options.enable}
    for flag in (flag for flag, is_given in rewriting.items() if is_given):
        if options.tables_only or checkout.reduces_in_place:
            cause = "Remove --tables_only." if options.tables_only else "It needs ONNX Runtime 1.11 or later."
            raise InputError(flag, f"rewrites more than the tables. {cause}")
    if options.api_used_by:
        from opreduce.ort.passes.api_table import entries_used_by

        entries_used_by(options.api_used_by, checkout)  # so that a wrong path shows now, and not inside CMake


def _advice(selection: Selection, options: Options) -> list[str]:
    if options.tables_only:
        return []
    flags = allowed_flags(selection)
    return [f"build.py can leave out more with these flags: {flags}"] if flags else []


def _reduce_in_place(paths: list[StrPath], checkout: Checkout, options: Options) -> Plan:
    selection = select(paths, checkout, options)
    tables = reduce_tables(selection)
    done = f"reduced in place, in {checkout.root}; 'opreduce restore' undoes it"
    summary = (*tables.summary, *_advice(selection, options), done)
    return Plan(tuple(checkout.backup.edits(tables.texts)), tables.decisions, summary, tuple(tables.warnings))
