"""Reducing an ONNX Runtime build."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from opreduce import __version__
from opreduce.api.paths import Paths, listed
from opreduce.errors import InputError
from opreduce.files import StrPath, read_bytes, source_bytes
from opreduce.needs import Need
from opreduce.ort.build.layout import BuildFolder
from opreduce.ort.checkout import Checkout
from opreduce.ort.decide import Selection
from opreduce.ort.names import Names
from opreduce.ort.registry import Registry
from opreduce.ort.tables import reduce_tables
from opreduce.plan import Edit, Plan
from opreduce.readers.function_ops import with_function_bodies
from opreduce.readers.inputs import Progress, read_needs


class Options(NamedTuple):
    """The flags of `opreduce reduce`."""

    enable_type_reduction: bool = False
    providers: tuple[str, ...] = ()
    is_extended_minimal_build_or_higher: bool = False
    tables_only: bool = False
    allow_unknown_ops: bool = False
    optimization_level: str = "all"
    exact_types: bool = False
    api_used_by: tuple[str, ...] = ()


DEFAULTS = Options()


def reduce(
    inputs: Paths,
    ort_root: StrPath | None = None,
    cmake_build_dir: StrPath | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Plan:
    """Plan a build that has only what the configs and models need."""
    checkout, paths = Checkout(ort_root), listed(inputs)
    _refuse_conflicts(options, checkout)
    if checkout.reduces_in_place:
        return _reduce_in_place(paths, checkout, options)
    if cmake_build_dir is None:
        raise InputError(checkout.root, "is reduced into a build folder. Name it with --cmake_build_dir.")
    folder = BuildFolder(os.fspath(cmake_build_dir))
    selection = select(paths, checkout, options, progress)
    tables = reduce_tables(selection)
    options = options._replace(api_used_by=tuple(map(os.path.abspath, options.api_used_by)))
    request = {"ort_root": checkout.root, "inputs": list(map(os.path.abspath, paths)), "options": options._asdict()}
    request["version"] = __version__  # so that CMake runs again after an upgrade
    edits = generated_edits(checkout, tables.texts, folder)
    edits += folder.request_edits(request, skip_flatc=not options.tables_only)
    summary = (*tables.summary, *_advice(selection, options), f"give CMake: {folder.cmake_arguments()}")
    return Plan(tuple(edits), tables.decisions, summary, tuple(tables.warnings), (folder.generated,))


def explain(
    op: str,
    inputs: Paths = (),
    ort_root: StrPath | None = None,
    cmake_build_dir: StrPath | None = None,
    options: Options = DEFAULTS,
) -> Plan:
    """Why each kernel and source file of an op is kept or dropped. Without inputs, in the build folder's reduction."""
    from opreduce.ort.explain import explanation

    paths = listed(inputs)
    if not paths:
        from opreduce.api.build import plan_build, recorded_request

        folder = BuildFolder(os.fspath(cmake_build_dir or "."))
        if not os.path.isfile(folder.request):
            raise InputError(folder.root, "holds no reduction. Name configs or models, or a reduced --cmake_build_dir.")
        ort_root, recorded, options = recorded_request(folder)
        paths = listed(recorded)
        if os.path.isfile(folder.description):
            return explanation(plan_build(folder).plan, op, ort_root)
    checkout = Checkout(ort_root)
    tables = reduce_tables(select(paths, checkout, options))
    return explanation(Plan(decisions=tables.decisions), op, checkout.root)


def restore(ort_root: StrPath | None = None) -> Plan:
    """Plan undoing an in-place reduction."""
    edits = Checkout(ort_root).backup.edits({})
    return Plan(tuple(edits), summary=(f"files restored: {sum(edit.content is not None for edit in edits)}",))


def hook(ort_root: StrPath | None = None, *, remove: bool = False) -> Plan:
    """Plan the edit that makes build.py reduce with opreduce, or its undoing."""
    from opreduce.ort.hook import with_hook, without_hook

    label = "tools/ci_build/build.py"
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


def select(
    inputs: Iterable[StrPath], checkout: Checkout, options: Options = DEFAULTS, progress: Progress | None = None
) -> Selection:
    """Judge the checkout's kernels by what the configs and models need."""
    with_types, level = options.enable_type_reduction, options.optimization_level
    registry = Registry(checkout, checkout.select_providers(options.providers))
    needs = read_needs(
        inputs, with_types=with_types, optimization_level=level, ort_root=checkout.root, progress=progress
    )
    needs = Names(registry, allow_unknown=options.allow_unknown_ops).resolve(needs)
    needs = with_function_bodies(needs, registry.has_kernel)
    extended = options.is_extended_minimal_build_or_higher
    return Selection(registry, needs, extended=extended, exact_types=options.exact_types, is_certain=_is_certain)


def generated_edits(checkout: Checkout, texts: dict[str, str], folder: BuildFolder) -> list[Edit]:
    edits = [
        Edit(folder.generated_path(path), source_bytes(text), source_bytes(checkout.text(path)), path)
        for path, text in texts.items()
    ]
    return [*edits, folder.project_include_edit()]


def _is_certain(need: Need) -> bool:
    if need.origin.line:
        return True
    from opreduce.readers.model_graph import runs_everywhere

    return runs_everywhere(need)


def _refuse_conflicts(options: Options, checkout: Checkout) -> None:
    if options.exact_types and not options.enable_type_reduction:
        raise InputError("--exact_types", "narrows a type reduction. Add --enable_type_reduction.")
    if options.api_used_by:
        if options.tables_only or checkout.reduces_in_place:
            cause = "Remove --tables_only." if options.tables_only else "It needs ONNX Runtime 1.11 or later."
            raise InputError("--api_used_by", f"rewrites more than the tables. {cause}")
        from opreduce.ort.build.api_table import entries_used_by

        entries_used_by(options.api_used_by, checkout)  # so that a wrong path shows now, and not inside CMake


def _advice(selection: Selection, options: Options) -> list[str]:
    if options.tables_only:
        return []
    from opreduce.ort.advice import allowed_flags

    flags = allowed_flags(selection)
    return [f"these needs allow build.py's flags: {flags}"] if flags else []


def _reduce_in_place(paths: list[StrPath], checkout: Checkout, options: Options) -> Plan:
    selection = select(paths, checkout, options)
    tables = reduce_tables(selection)
    done = f"reduced in place, in {checkout.root}; 'opreduce restore' undoes it"
    summary = (*tables.summary, *_advice(selection, options), done)
    return Plan(tuple(checkout.backup.edits(tables.texts)), tables.decisions, summary, tuple(tables.warnings))
