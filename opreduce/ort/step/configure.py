"""The configure step: reduces the tables again, for the build that CMake has described, and then the sources."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from opreduce.cmake import script, step
from opreduce.cmake.analysis import Project
from opreduce.cmake.description import Build
from opreduce.cmake.repair import Kept, kept_for
from opreduce.cmake.scripts.link import read_repairs
from opreduce.cmake.settings import macro_settings
from opreduce.core.errors import InputError
from opreduce.core.plan import Plan
from opreduce.ort.checkout import Checkout
from opreduce.ort.library import embedding
from opreduce.ort.library.manifest import packed
from opreduce.ort.models.facts import Input
from opreduce.ort.models.inputs import input_files, read_each
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.passes import upstream
from opreduce.ort.passes.analysis import Pass, Runtime, exported_names
from opreduce.ort.passes.api_table import application_files
from opreduce.ort.selecting import selection_for
from opreduce.ort.step.contradictions import refuse_contradictions
from opreduce.ort.step.folder import OrtFolder
from opreduce.ort.step.manifest import Describer, Edits, compiled_entries
from opreduce.ort.step.request import Request, recorded_request, request_edits
from opreduce.ort.step.sources import Planned, passes_for, plan_sources
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.kernel import is_base_macro
from opreduce.ort.tables.reduce import reduce_tables
from opreduce.ort.tables.registry import Registry
from opreduce.ort.targets import target_of
from opreduce.ort.upstream import CPU_TABLE

# The compiler's own macros tell the processor, however the build names it.
_PROCESSORS = {"__aarch64__": "arm64", "__arm__": "arm", "__x86_64__": "x64", "__i386__": "x86"}
_NO_MANIFEST = f"the library gets no manifest, since the function that registers {CPU_TABLE} was not found"


def refresh(folder: OrtFolder) -> None:
    request, include = recorded_request(folder), folder.project_include_edit()
    if step.is_upgraded(folder, include):
        step.start_again(folder, [include, *request_edits(folder, request, {})])
        return
    step.refresh(folder, lambda: plan_build(folder), _watched(request))


class Configured(NamedTuple):
    """What a request comes to in the build that CMake has described."""

    build: Build
    checkout: Checkout
    options: Options
    kept: Kept
    reason_to_skip: str
    passes: list[Pass]

    def select_for(self, inputs: list[str]) -> Selection:
        return self.select(read_each(inputs, self.options, self.checkout.root))

    def select(self, read: Mapping[str, Input]) -> Selection:
        registry = Registry(self.checkout, self.checkout.select_providers(self.options.providers))
        selection = selection_for(read, registry, self.options, _kind_of(self.build))
        for one in self.passes:
            selection = one.narrow(selection)
        return selection


def configured(folder: OrtFolder, request: Request) -> Configured:
    build = Build(folder.description, upstream.CORE_LIBRARY, upstream.SHIPPED)
    checkout = _checkout_of(build, request, folder)
    stated, found = request.options.target, _target_of(build)
    # One project file may be given to builds for other platforms than its own.
    options = request.options._replace(target=(found or stated) if request.source else (stated or found))
    kept = kept_for(read_repairs(folder.link_repairs)["rounds"], options.keep)
    reason = _reason_to_skip(build, checkout, options, kept)
    return Configured(build, checkout, options, kept, reason, [] if reason else passes_for(build, options))


def plan_build(folder: OrtFolder) -> Plan:
    request = recorded_request(folder)
    setup = configured(folder, request)
    build, checkout, options, kept, reason, passes = setup
    selection = setup.select_for(request.inputs)
    tables = reduce_tables(selection)
    holder = embedding.with_place(tables.texts.get(CPU_TABLE, ""))
    texts = tables.texts | ({CPU_TABLE: holder} if holder else {})
    generated = {folder.generated_path(path): text for path, text in texts.items()}
    settings = macro_settings(build, upstream.SWITCH_FROM_OPTION, upstream.NOT_DEFINED_IN_CORE)
    _refuse_unreduced_providers(build, folder, generated)
    refuse_contradictions(selection, build, settings)
    commands = list(_table_commands(build, checkout, folder, tables.texts))

    if reason:
        runtime = None
        planned = Planned(Plan(summary=(f"every source file is compiled as it is: {reason}",)), [], step.Compiled())
    else:
        project = Project(build, checkout.root, upstream.OWN_FOLDERS, settings, generated, is_base_macro)
        runtime = Runtime(project, kept, folder.root, selection, options, passes)
        planned = plan_sources(runtime, folder.sources)
    describer = Describer(selection, tables.overrides, Edits(runtime, planned.plan.decisions), _target_of(build))
    entries = compiled_entries(selection, build, folder, settings, _target_of(build))
    manifest = packed(describer.manifest(entries, build, _kind_of(build), options))
    edits = (*folder.generated_edits(checkout, texts), *planned.plan.edits)
    plan = Plan(
        tuple(embedding.filled_in(edit, manifest) for edit in edits),
        (*tables.decisions, *planned.plan.decisions),
        (*tables.summary, *planned.plan.summary, f"manifest: {len(manifest):,} bytes" if holder else _NO_MANIFEST),
        (*tables.warnings, *planned.plan.warnings),
        (folder.generated,),
    )
    return step.applied(plan, commands + planned.commands, planned.compiled, build, folder)


def _watched(request: Request) -> Iterator[str]:
    """The inputs, and each folder in which a new one could appear."""
    inputs = [*request.inputs, *request.originals]
    yield from input_files(inputs)
    for top in filter(os.path.isdir, inputs):
        for parent, folders, _ in os.walk(top):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield parent
    yield from filter(os.path.isdir, application_files(request.options.api_used_by))


def _checkout_of(build: Build, request: Request, folder: OrtFolder) -> Checkout:
    """With CMake's spelling of the root, which may pass through a link."""
    project = build.variables["CMAKE_CURRENT_SOURCE_DIR"]
    if os.path.realpath(project) != os.path.realpath(os.path.join(request.ort_root, "cmake")):
        cause = f"was made from {request.ort_root}, but CMake builds {project}. Correct --ort_root."
        raise InputError(folder.generated, cause)
    is_same = os.path.realpath(os.path.dirname(project)) == os.path.realpath(request.ort_root)
    return Checkout(os.path.dirname(project) if is_same else request.ort_root)


def _kind_of(build: Build) -> BuildKind:
    if upstream.MINIMAL_BUILD not in build.definitions:
        return BuildKind.FULL
    return BuildKind.EXTENDED if upstream.EXTENDED_BUILD in build.words else BuildKind.BASIC


def _target_of(build: Build) -> str | None:
    if any(upstream.ARM_NCHWC in word for word in build.words):
        return None
    predefined = build.variables["PREDEFINED"].split(";")
    processor = next((name for macro, name in _PROCESSORS.items() if macro in predefined), "")
    return target_of(build.variables["CMAKE_SYSTEM_NAME"], processor)


def _reason_to_skip(build: Build, checkout: Checkout, options: Options, kept: Kept) -> str:
    if options.tables_only:
        return "--tables_only"
    if kept.everything:
        return "a link failed with the edits"
    if not exported_names(checkout):
        return f"the checkout has no {upstream.EXPORTS} to say what the library exports"
    return step.reason_to_skip(build, options.enable)


def _table_commands(build: Build, checkout: Checkout, folder: OrtFolder, texts: dict[str, str]) -> Iterator[str]:
    """The runtime's own CMake swaps the CPU and CUDA tables. These commands swap the other providers'."""
    for path in texts:
        original, table = checkout.path(path), script.path(folder.generated_path(path))
        for target in (target for target in build.own if original in target.sources):
            yield script.call("opreduce_replace", target.name, target.files[original], table)
            yield script.call("opreduce_search_folder", target.name, table, script.path(os.path.dirname(original)))


def _refuse_unreduced_providers(build: Build, folder: OrtFolder, generated: dict[str, str]) -> None:
    for path in (path for target in build.own for path in target.sources):
        if path.startswith(folder.generated + os.sep) and path not in generated:
            provider = os.path.basename(os.path.dirname(path))
            raise InputError(path, f"is part of this build. Run opreduce reduce again with --provider {provider}.")
