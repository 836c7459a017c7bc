"""Upstream's job: the reduced registration tables and the type overrides, with a decision for each entry."""

from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.errors import counted
from opreduce.core.plan import Decision, Decisions
from opreduce.ort.models.other_targets import is_for_some_targets
from opreduce.ort.tables.decide import Selection, Verdict
from opreduce.ort.tables.drift import drift_warnings
from opreduce.ort.tables.excluder import exclude
from opreduce.ort.tables.registry import TableFile
from opreduce.ort.tables.scanner import Entry
from opreduce.ort.tables.type_control import Override, inject, overrides
from opreduce.ort.upstream import OVERRIDES


class ReducedTables(NamedTuple):
    texts: dict[str, str]  # by path in the checkout
    decisions: Decisions
    overrides: list[Override]
    summary: list[str]
    warnings: list[str]


def reduce_tables(selection: Selection) -> ReducedTables:
    registry, texts = selection.registry, {}
    judged = [(file, selection.verdicts(file)) for file in registry.files]
    for file, verdicts in judged:
        dropped, kept = ([entry for entry, verdict in verdicts if verdict.kept is side] for side in (False, True))
        texts[file.source.path] = exclude(file.source, dropped, kept)
    found = overrides(selection)
    texts[OVERRIDES] = inject(registry.checkout, found)

    summary = [
        _tally(provider, [pair for file, verdicts in judged if file.provider == provider for pair in verdicts])
        for provider in registry.providers
    ]
    summary += selection.inputs.notes
    if found:
        summary.append(f"types: {counted(len(found), 'override')} for untyped kernels")
    if unsure := sum(verdict.unsure for _, verdicts in judged for _, verdict in verdicts):
        summary.append(f"{unsure} kept because their types or form could not be worked out; --format json says which")

    def decisions() -> Iterator[Decision]:
        for file, verdicts in judged:
            yield from (_decision(file, entry, verdict, registry.checkout.domains) for entry, verdict in verdicts)
        yield from map(_override_decision, found)

    warnings = [*selection.listed.warnings, *drift_warnings(selection), *_unserved(selection)]
    return ReducedTables(texts, Decisions(decisions), found, summary, warnings)


def _decision(file: TableFile, entry: Entry, verdict: Verdict, domains: dict[str, str]) -> Decision:
    source, kernel = file.source, entry.kernel
    facts: dict[str, object] = {"kind": "entry", "provider": file.provider}
    if kernel is None:
        subject = " ".join([file.provider, *source.code[entry.start : entry.end].split()])
    else:
        subject = " ".join((file.provider, kernel.op, kernel.opsets, *kernel.tokens))
        facts["domain"], facts["op"] = domains.get(kernel.domain, kernel.domain), kernel.op
        facts["first_opset"], facts["last_opset"], facts["types"] = kernel[3:]
    line = source.line_of(entry.start)
    return Decision(subject, verdict.kept, verdict.reason, source.path, line, facts, verdict.unsure)


def _override_decision(override: Override) -> Decision:
    site, types = override.site, ", ".join(sorted(override.types))
    subject = f"types of {site.op} {site.arg}" if site else "types of every untyped kernel"
    facts = {"kind": "override", "types": sorted(override.types), **({"op": site.op} if site else {})}
    return Decision(subject, True, f"limited to {types}, and the types that the runtime requires", facts=facts)


def _tally(provider: str, verdicts: list[tuple[Entry, Verdict]]) -> str:
    kept = [entry.kernel for entry, verdict in verdicts if verdict.kept]
    ops = {(kernel.domain, kernel.op) for kernel in kept if kernel}
    return f"{provider}: kept {len(kept):,} of {len(verdicts):,} kernels, for {len(ops):,} ops"


def _unserved(selection: Selection) -> Iterator[str]:
    providers = " or ".join(selection.registry.providers)
    expanded = {need.origin.body_of for need in selection.listed}
    for need, lacking in selection.unserved():
        if is_for_some_targets(need):
            continue
        body = " Its function body is kept." if need.op in expanded else ""
        yield f"{need.origin}: no {providers} kernel in this checkout serves {lacking}.{body}"
