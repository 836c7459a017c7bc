"""Checks of a config against models, and of a checkout's registrations."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping

from opreduce import __version__
from opreduce.core.errors import InputError, counted
from opreduce.core.files import StrPath
from opreduce.core.needs import Needs
from opreduce.core.plan import Finding, Plan
from opreduce.ort import lint as registrations
from opreduce.ort.check import Lack, LackKind, surplus
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.parser import GLOBAL_TYPES
from opreduce.ort.gate import Fault, Gate, Judgement
from opreduce.ort.mending import Mending, mending
from opreduce.ort.models.facts import Input
from opreduce.ort.models.inputs import Progress, input_files, kind_of, read_each
from opreduce.ort.options import DEFAULTS, BuildKind, Options
from opreduce.ort.selecting import only_ort_note
from opreduce.ort.tables.reduce import reduce_tables
from opreduce.ort.tables.registry import Registry

__all__ = ["BuildKind", "check", "lint"]

_SURPLUS_SHOWN = 12


def check(
    models: Iterable[StrPath],
    configs: Iterable[StrPath],
    ort_root: StrPath | None = None,
    options: Options = DEFAULTS,
    *,
    build_kind: BuildKind | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Find what the configs' build would lack for the models: by the checkout's kernels, if one is named.

    Raises InputError if nothing is found, and yet it cannot be told whether a model loads.
    """
    model_files, config_files = model_files_of(models), input_files(configs)
    if model := next((path for path in config_files if kind_of(path) != "config"), None):
        raise InputError(model, "is a model. Name it before --config, and a config after.")
    return check_build(model_files, config_files, ort_root, options, build_kind, progress)


def model_files_of(models: Iterable[StrPath]) -> list[str]:
    model_files = input_files(models)
    if other := next((path for path in model_files if kind_of(path) == "config"), None):
        raise InputError(other, "is no .onnx or .ort model. If it is a config, name it with --config.")
    return model_files


def check_build(
    model_files: list[str],
    build_files: list[str],
    ort_root: StrPath | None,
    options: Options,
    build_kind: BuildKind | None,
    progress: Progress | None,
) -> Plan:
    """As `check`, for a build that is made from configs or from models."""
    checkout = None if ort_root is None else Checkout(ort_root)
    registry = Registry(checkout, checkout.select_providers(options.providers)) if checkout else None
    shared = set(model_files) & set(build_files) if options.enable_type_reduction else set()
    by_config = read_each((path for path in build_files if path not in shared), options, ort_root)
    # A checkout may have no kernel for a type, whether or not types are reduced.
    by_model = read_each(model_files, options._replace(enable_type_reduction=True), ort_root, progress)
    by_config |= {path: one for path, one in by_model.items() if path in shared}
    gate = Gate(by_config, by_model.values(), registry, options, build_kind)
    judgements = [gate.judge(path, one) for path, one in by_model.items()]
    findings = findings_of(judgements)
    doubts = [one.doubt for one in judgements if one.doubt]
    if doubts and not findings:
        raise doubts[0]

    lacking = [lack.need for one in judgements for lack in one.lacks if lack.kind is not LackKind.KERNEL]
    mend = mending(
        lacking if options.enable_type_reduction else [need._replace(types=()) for need in lacking], gate.config
    )
    needs = Needs.union(one.needs for one in by_model.values())
    written = Needs.union(one.needs for one in by_config.values() if one.model is None)
    unneeded, fingerprint = surplus(written, needs), _fingerprint(gate, by_config, options)
    verdict = f"{len(findings):,} lacking" if findings else "nothing is lacking"
    config = gate.selection.listed if gate.selection else gate.config
    return Plan(
        summary=(
            f"{counted(len(by_model), 'model')} checked: {verdict}",
            *only_ort_note(by_model, build_kind or BuildKind.FULL),
            *_advice(mend, unneeded),
            f"fingerprint: {fingerprint}",
        ),
        warnings=(*config.warnings, *map(str, doubts or needs.warnings)),
        findings=findings,
        facts={"fingerprint": fingerprint, **mend._asdict(), "unneeded": unneeded},
    )


def lint(ort_root: StrPath | None = None, providers: Iterable[str] = ()) -> Plan:
    """Find faults in the kernel registrations of the named providers, or of all."""
    checkout = Checkout(ort_root)
    named = tuple(name.lower() for name in providers) or ("all",)
    registry = Registry(checkout, [name for name in checkout.select_providers(named) if {name, "all"} & set(named)])
    faults, oddities = registrations.lint(registry)
    entries = [entry for file in registry.files for table in file.tables for entry in table.entries]
    warnings = [str(oddity) for oddity in oddities]
    if unread := sum(entry.kernel is None for entry in entries):
        warnings.append(f"{unread:,} entries are not understood, and were not checked.")
    verdict = counted(len(faults), "fault")
    summary = f"{counted(len(entries), 'registration')} of {', '.join(registry.providers)}: {verdict}"
    return Plan(summary=(summary,), warnings=tuple(warnings), findings=tuple(faults))


def findings_of(judgements: list[Judgement]) -> tuple[Finding, ...]:
    """One for each model and cause, at the first node that has it."""
    found: dict[tuple[str, str], Finding] = {}
    for one in judgements:
        for lack in one.lacks:
            found.setdefault((lack.need.origin.source, str(lack)), _lack_finding(lack))
        for fault in one.faults:
            found.setdefault((fault.origin.source, fault.text), _finding(fault, {"kind": "model"}))
    return tuple(found[key] for key in sorted(found))


def _lack_finding(lack: Lack) -> Finding:
    need = lack.need
    facts = {"kind": lack.kind.value, "domain": need.domain, "op": need.op, "opset": need.opset}
    types = {str(arg): sorted(names) for arg, names in need.types}
    return _finding(Fault(need.origin, str(lack)), facts | {"types": types})


def _finding(fault: Fault, facts: Mapping[str, object]) -> Finding:
    origin, text = fault
    message = f"{text}: {origin.detail}" if origin.detail else text
    return Finding(message, origin.source, origin.line, {**facts, "reason": origin.detail})


def _advice(mend: Mending, unneeded: list[str]) -> Iterator[str]:
    if mend.lines_to_add:
        yield "add to the config:"
        yield from (f"  {line}" for line in mend.lines_to_add)
    if mend.global_types_line:
        yield f"replace the line of {GLOBAL_TYPES} with:"
        yield f"  {mend.global_types_line}"
    if unneeded:
        more = f", and {len(unneeded) - _SURPLUS_SHOWN:,} more" if len(unneeded) > _SURPLUS_SHOWN else ""
        yield f"kept, but needed by no model: {', '.join(unneeded[:_SURPLUS_SHOWN])}{more}"


def _fingerprint(gate: Gate, configs: Mapping[str, Input], options: Options) -> str:
    """The same for configs that differ in layout, order or the user's comments. Weights have no part in it."""
    selection = gate.selection
    facts = {
        (need.domain, need.op, need.opset or 0, need.described_types(), *sorted(need.allowed or ()))
        for need in (selection.listed if selection else gate.config)
    }
    provenances = sorted({repr(made) for one in configs.values() for made in one.provenances})
    flags = options._replace(providers=tuple(sorted(set(options.providers))), allow_unknown_ops=False)
    if selection and options.api_used_by:
        from opreduce.ort.passes.api_table import entries_used_by  # it loads the C++ analysis

        flags = flags._replace(
            api_used_by=tuple(sorted(entries_used_by(options.api_used_by, selection.registry.checkout)))
        )
    # A build that is made from models also keeps the types of their values.
    held = [value.type for one in configs.values() if one.model and options.exact_types for value in one.model.values]
    values = sorted({str(name) for one in held for name in (*one.elements, *one.containers)})
    texts = sorted(reduce_tables(selection).texts.items()) if selection else []
    # A checkout with other line ends builds the same library.
    tables = [(path, text.replace("\r\n", "\n")) for path, text in texts]
    parts = (__version__, flags, gate.build_kind, provenances, sorted(facts), tables, *values)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
