"""Plans the CMake commands that apply a reduction to one configured build."""

import os
from typing import NamedTuple

from opreduce.cmake import script
from opreduce.cmake.description import Build
from opreduce.core.errors import InputError
from opreduce.core.plan import Edit, Plan
from opreduce.ort.step.analysis import Analysis, Wishes
from opreduce.ort.step.contradictions import refuse_contradictions
from opreduce.ort.step.folder import BuildFolder
from opreduce.ort.step.settings import cmake_files, macro_settings
from opreduce.ort.step.shrink import shrink
from opreduce.ort.step.sources import Sources, reason_to_stand_down
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.reduce import ReducedTables, reduce_tables


class Configured(NamedTuple):
    plan: Plan
    read: set[str]  # the files that the plan depends on


def configure(
    selection: Selection,
    reduced: ReducedTables,
    build: Build,
    folder: BuildFolder,
    inputs: set[str],
    wishes: Wishes | None,
) -> Configured:
    """Without wishes, only the reduced tables are applied."""
    texts = reduced.texts
    checkout = selection.registry.checkout
    generated = {folder.generated_path(path): path for path in texts}
    settings = macro_settings(checkout, build)
    _refuse_other_builds(selection, build, folder, set(generated))
    refuse_contradictions(selection, build, folder, settings)
    commands = [
        script.call(
            "opreduce_replace",
            target.name,
            target.files[original],
            script.path(copy),
            script.path(os.path.dirname(original)),
        )
        for copy, path in generated.items()
        for target in build.own
        if (original := checkout.path(path)) in target.sources
    ]
    read = inputs | set(map(checkout.path, checkout.texts)) | set(cmake_files(checkout))
    reason = reason_to_stand_down(build) if wishes else "--tables_only"
    if wishes is None or reason:
        plan = Plan((), reduced.decisions, (*reduced.summary, f"every source file is compiled as it is: {reason}"))
    else:
        narrowed = selection.narrowed
        reduced = reduced if narrowed is selection else reduce_tables(narrowed)
        tables = {copy: reduced.texts[path] for copy, path in generated.items()}
        analysis = Analysis(narrowed, build, settings, tables, folder.generated, wishes)
        shrunk = shrink(analysis, wishes)
        for copy in (copy for copy in analysis.target_of if copy in tables and tables[copy] != texts[generated[copy]]):
            shrunk.rewrites.replace(analysis.program.files[copy], 0, 0)  # so that the narrower text is compiled
        sources = Sources(analysis, shrunk, folder.sources)
        sources.plan()
        summary = (*reduced.summary, *sources.summary)
        plan = Plan(tuple(dict.fromkeys(sources.edits)), (*reduced.decisions, *sources.decisions), summary)
        commands += sources.commands
        read |= analysis.read_paths | set(map(checkout.path, checkout.texts))
    commands += (f"message(STATUS {script.quoted('opreduce: ' + line)})\n" for line in plan.summary)
    watched = sorted(
        path
        for path in read | {folder.request}
        if path.startswith(checkout.root) or path in inputs or path == folder.request
    )
    commands.append(_watch(watched))
    apply = Edit(os.path.join(folder.sources, "apply.cmake"), script.encoded(commands))
    return Configured(plan._replace(edits=(*plan.edits, apply), folders=(folder.sources,)), read)


def _watch(paths: list[str]) -> str:
    listed = "".join(f"  {script.quoted(script.path(path))}\n".replace(";", "\\;") for path in paths)
    return f"set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS\n{listed})\n"


def _refuse_other_builds(selection: Selection, build: Build, folder: BuildFolder, generated: set[str]) -> None:
    checkout, project = selection.registry.checkout, build.variables["CMAKE_CURRENT_SOURCE_DIR"]
    if os.path.realpath(project) != os.path.realpath(checkout.path("cmake")):
        raise InputError(
            folder.generated, f"was made from {checkout.root}, but CMake builds {project}. Correct --ort_root."
        )
    for path in (path for target in build.own for path in target.sources):
        if path.startswith(folder.generated + os.sep) and path not in generated:
            provider = os.path.basename(os.path.dirname(path))
            raise InputError(path, f"is part of this build. Run opreduce reduce again with --provider {provider}.")
