"""Runs the passes on an analysed build, and plans what it compiles."""

from collections.abc import Iterator
from typing import NamedTuple

from opreduce.cmake import products, script
from opreduce.cmake.description import Build
from opreduce.cmake.sources import Sources
from opreduce.cmake.step import Compiled, repair_summary
from opreduce.core.closure import chain
from opreduce.core.plan import Decision, Plan
from opreduce.cpp.file import File
from opreduce.ort.options import Options
from opreduce.ort.passes import upstream
from opreduce.ort.passes.analysis import Kernels, Pass, Runtime
from opreduce.ort.passes.registry import chosen_passes, run_passes

# These only take code out. The others write GCC's attributes, or change a header that MSVC builds precompile.
_PORTABLE_PASSES = ("definitions", "op_schemas", "optimizers", "exact_types", "layout_ops")


class Planned(NamedTuple):
    plan: Plan
    commands: list[str]
    compiled: Compiled


def passes_for(build: Build, options: Options) -> list[Pass]:
    return [one for one in chosen_passes(options) if build.toolchain.is_gnu or one.name in _PORTABLE_PASSES]


def plan_sources(runtime: Runtime, folder: str) -> Planned:
    outcome = run_passes(runtime)

    def kind_of(file: File) -> str | None:
        """Files that other models bring in or change stay out of the units that every model shares."""
        if file in runtime.framework:
            return "the framework"
        return None if upstream.KERNEL_FOLDER.search(runtime.relative(file.path)) else "the kernels' helpers"

    sources = Sources(runtime, outcome.changes, folder, runtime.options.skip, kind_of)
    edits, commands, summary = sources.edits, sources.commands, sources.summary + outcome.summary
    summary += _platform_summary(runtime)
    if runtime.options.smallest:
        commands += products.smallest_link_commands(runtime.build)
    if runtime.build.library is None or runtime.build.framework:
        edit, probe = products.probe(runtime.build, _static_libraries(runtime), runtime.exports, folder)
        edits, commands = [*edits, edit], [*commands, *probe]
        if upstream.BUNDLER in runtime.build.targets:
            commands.append(script.call("opreduce_bundle_after", upstream.WASM_LIBRARY, products.PROBE_TARGET))
    files = [_with_ops(runtime, *found) for found in sources.source_decisions(runtime.name_of)]
    for one in (runtime, *runtime.modules):
        files += (_with_ops(one, one.program.files[path], one.decision(path, one.name_of)) for path in one.optional)
    warnings = [
        f"--keep {name} matches no symbol or file of this build." for name in runtime.unmatched(runtime.options.keep)
    ]
    plan = Plan(tuple(edits), (*outcome.decisions, *sources.decisions, *files), tuple(summary), tuple(warnings))
    return Planned(plan, commands, sources.compiled._replace(gave_up=runtime.is_beyond_repair()))


def _platform_summary(runtime: Runtime) -> Iterator[str]:
    toolchain = runtime.build.toolchain
    for one in chosen_passes(runtime.options):
        if one not in runtime.passes:
            yield f"{one.name}: skipped, since it is not written for {toolchain.name}"
    if runtime.whole_files:
        cause = f"a static library, or no {toolchain.drop_unused}" if toolchain.drop_unused else "this linker"
        yield f"{cause}: each file that stays keeps all that it calls"
    yield from repair_summary(runtime.build)


def _static_libraries(runtime: Runtime) -> list[str]:
    build = runtime.build
    if build.framework:
        # CMake marks the entries that another folder added.
        return [name for name in build.framework.listed("LINK_LIBRARIES") if not name.startswith("::@")]
    providers = [one for one in build.own if one.is_archive and upstream.PROVIDER_LIBRARY.fullmatch(one.name)]
    names = [one.name for one in (*build.core, *providers)]
    if upstream.SHARED_LIBRARY in build.targets:  # in a static build, it stands for all that a user links
        names.append(upstream.SHARED_LIBRARY)
    return names + list(filter(None, build.variables[upstream.EXTERNAL_LIBRARIES].split(";")))


def _with_ops(runtime: Kernels, file: File, decision: Decision) -> Decision:
    ops = sorted({runtime.kernels[item].op for item in runtime.items[file] if item in runtime.kernels})
    first = chain(runtime.reach.reached, runtime.reach.kept[file])[0] if file in runtime.reach.kept else None
    kept_for = runtime.kernels[first].op if first in runtime.kernels else None
    return decision._replace(facts={"kind": "source", "ops": ops, "kept_for": kept_for})
