"""The list of passes, and running them."""

from importlib import import_module
from typing import NamedTuple

from opreduce.cmake.sources import STEPS
from opreduce.cmake.step import WITHOUT_REPAIR
from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.plan import Decision
from opreduce.cpp.rewrite import Change
from opreduce.ort.options import Options
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError

# The modules of this folder that have a PASS, in the order in which they run.
_MODULES = (
    "definitions",
    "mlas_dispatch",
    "error_paths",
    "type_switches",
    "op_schemas",
    "optimizers",
    "exact_types",
    "api_table",
    "virtuals",
    "wire_format",
    "layout_ops",
    "short_errors",
)
PASSES: list[Pass] = [import_module(f"opreduce.ort.passes.{name}").PASS for name in _MODULES]


class Outcome(NamedTuple):
    changes: list[Change]
    decisions: list[Decision]
    summary: list[str]


def refuse_unknown_names(options: Options) -> None:
    every = [*(one.name for one in PASSES), *STEPS]
    requests = [*(one.name for one in PASSES if one.gives_up), WITHOUT_REPAIR]
    for flag, names, known in (("--skip", options.skip, every), ("--enable", options.enable, requests)):
        for name in set(names).difference(known):
            hint = did_you_mean(name, known) or f" Use one of {', '.join(known)}."
            raise InputError(flag, f"does not take {excerpt(name)}.{hint}")


def chosen_passes(options: Options) -> list[Pass]:
    wanted = (one for one in PASSES if not one.gives_up or options.smallest or one.name in options.enable)
    return [one for one in wanted if one.applies(options) and one.name not in options.skip]


def run_passes(runtime: Runtime) -> Outcome:
    outcome = Outcome([], [], [f"{one.name}: skipped on request" for one in PASSES if one.name in runtime.options.skip])
    for one in runtime.passes:
        try:
            rewrites = list(one.run(runtime))
        except SkippedError as reason:
            outcome.summary.append(f"{one.name}: skipped, since {reason}")
            continue
        outcome.changes.extend(change for rewrite in rewrites for change in rewrite.changes)
        outcome.decisions.extend(_decision(runtime, one, rewrite) for rewrite in rewrites)
        outcome.summary.append(f"{one.name}: {_tally(one, len(rewrites))}")
    return outcome


def _tally(one: Pass, count: int) -> str:
    if not count:
        return "matched nothing"
    edits = "1 edit" if count == 1 else f"{count:,} edits"
    return f"{edits}; gave up {one.gives_up}" if one.gives_up else edits


def _decision(runtime: Runtime, one: Pass, rewrite: Rewrite) -> Decision:
    decision = Decision(rewrite.subject, False, rewrite.reason, facts={"kind": "edit", "pass": one.name})
    if not rewrite.changes:
        return decision
    source, start = rewrite.changes[0].source, rewrite.changes[0].start
    return decision._replace(file=runtime.relative(source.path), line=source.line_of(start))
