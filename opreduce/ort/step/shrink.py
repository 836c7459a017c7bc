"""Runs each rewrite that makes the library smaller, and says what it did or why it stood down."""

from typing import NamedTuple

from opreduce.cmake.description import Target
from opreduce.core.needs import EVERY_OP, Need
from opreduce.core.plan import Decision
from opreduce.cpp.rewrite import Rewrites
from opreduce.ort.passes import api_table, dispatch, exact_types, gating, op_schemas, optimizers, wire_format
from opreduce.ort.passes.type_switches import narrow_type_switches
from opreduce.ort.step.analysis import Analysis, Wishes
from opreduce.ort.tables.possible_types import types_of_models


class Shrunk(NamedTuple):
    rewrites: Rewrites
    headers: dict[str, str]  # by their name in an #include
    forced_headers: dict[tuple[Target, str], str]  # by the source file that gets each
    summary: list[str]
    decisions: list[Decision]


def shrink(analysis: Analysis, wishes: Wishes) -> Shrunk:
    shrunk = Shrunk(Rewrites(), {}, wire_format.forced_headers(analysis), [], [])
    files = filter(analysis.can_rewrite, analysis.reach.kept)
    gated = sum(gating.gate(analysis, file, shrunk.rewrites) for file in files)
    stubbed = gating.stub_uncalled(analysis, shrunk.rewrites)
    shrunk.summary.append(f"gated: {gated} kernel definitions and {stubbed} virtual functions that nothing calls")
    if shrunk.forced_headers:
        shrunk.summary.append("protobuf: nothing parses or serializes a message, so version 21 loses that code")
    _drop_stores(analysis, shrunk)
    _drop_types(analysis, shrunk)
    if idle := optimizers.drop_additions(analysis.reach, shrunk.rewrites):
        _record(shrunk, "optimizer", list(idle), "no needed op can set it off")
        shrunk.summary.append(f"optimizers: {len(idle)} dropped")
    if "ORT_MINIMAL_BUILD" not in analysis.build.definitions:
        _drop_schemas(analysis, wishes, shrunk)
    if wishes.api_calls is not None:
        names = api_table.drop_entries(analysis.reach, shrunk.rewrites)
        _record(shrunk, "api", [f"OrtApi::{name}" for name in names], "the application does not call it")
        shrunk.summary.append(
            f"C API: {len(names)} entries dropped" if names else "C API: stood down, no unused entry found"
        )
    return shrunk


def _record(shrunk: Shrunk, kind: str, subjects: list[str], reason: str) -> None:
    shrunk.decisions.extend(Decision(subject, False, reason, facts={"kind": kind}) for subject in sorted(subjects))


def _drop_stores(analysis: Analysis, shrunk: Shrunk) -> None:
    fields = dispatch.drop_unread_stores(analysis.reach, shrunk.rewrites)
    _record(shrunk, "dispatch", [f"MLAS_PLATFORM::{field}" for field in fields], "no kept code reads it")
    shrunk.summary.append(
        f"MLAS: {len(fields)} unread dispatch fields" if fields else "MLAS: stood down, no unread field found"
    )


def _drop_types(analysis: Analysis, shrunk: Shrunk) -> None:
    selection, anywhere = analysis.selection, None
    if selection.exact_types:
        types = types_of_models(selection)
        if isinstance(types, Need):
            shrunk.summary.append(f"exact types: stood down, {types.origin} leaves the types of {types.op} open")
        else:
            anywhere = types
            registered = exact_types.drop_registered_types(analysis, shrunk.rewrites, types)
            required = exact_types.drop_required_types(analysis, shrunk.rewrites)
            shrunk.summary.append(f"exact types: {registered} registered types and {required} required lists dropped")
    if any(need.limits_types for need in selection.needs):
        shrunk.summary.append(f"type switches: {narrow_type_switches(analysis, shrunk.rewrites, anywhere)} edits")


def _drop_schemas(analysis: Analysis, wishes: Wishes, shrunk: Shrunk) -> None:
    if "NDEBUG" not in analysis.build.definitions:
        shrunk.summary.append("schemas: stood down, a debug build counts them")
    elif not any(need.op == EVERY_OP for need in analysis.selection.needs):
        wanted = wishes.ops_in_graphs() | op_schemas.own_function_ops(analysis)
        headers, count = op_schemas.reduced_lists(analysis, wanted)
        shrunk.headers.update(headers)
        count += op_schemas.drop_definitions(analysis, shrunk.rewrites, wanted)
        shrunk.summary.append(f"schemas: {count} dropped" if count else "schemas: stood down, no list of them found")
