"""Tries each model, and gathers the verdicts in a plan."""

import tempfile
from collections.abc import Iterable

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.plan import Plan
from opreduce.ort.models.inputs import Progress
from opreduce.ort.verify.child import Stage
from opreduce.ort.verify.given import given_inputs, read_arrays
from opreduce.ort.verify.options import VerifyOptions
from opreduce.ort.verify.runner import Runner, find_runner, installed_package
from opreduce.ort.verify.signature import read_signature
from opreduce.ort.verify.trial import Trial, Verdict
from opreduce.ort.verify.values import ValueType


def verify_models(
    library: str,
    models: list[str],
    reference: str | None,
    inputs: str | None,
    options: VerifyOptions,
    progress: Progress | None,
) -> Plan:
    with tempfile.TemporaryDirectory(prefix="opreduce-") as scratch:
        ours = find_runner(library, scratch)
        theirs = installed_package() if reference is None else find_runner(reference, scratch)
        signatures = {model: read_signature(model) for model in models}
        declared = [pair for signature in signatures.values() for pair in signature.inputs.items()]
        arrays = {} if inputs is None else read_arrays(inputs)
        _refuse_unknown(inputs or "", "input", arrays, {name for name, _ in declared})
        dimensions = {name for _, type_ in declared for name in _dimension_names(type_)}
        _refuse_unknown("--dim", "dynamic dimension", options.dims, dimensions)
        given = {model: given_inputs(arrays, inputs or "", model, signatures[model]) for model in models}

        verdicts: dict[str, Verdict] = {}
        for model, signature in signatures.items():
            if progress:
                progress(len(verdicts), len(models), model)
            trial = Trial(model, signature, given[model], ours, theirs, reference is not None, options)
            verdicts[model] = trial.judge()
            if verdicts[model].outcome.stage is Stage.START:
                finding = verdicts[model].findings[0]._replace(file=library)
                return Plan(summary=("no model was run",), findings=(finding,))
        return _plan(verdicts, ours, theirs, is_named=reference is not None)


def _dimension_names(declared: ValueType) -> list[str]:
    names = [dimension for dimension in declared.shape or () if isinstance(dimension, str) and dimension]
    return names + [name for inner in declared.inner for name in _dimension_names(inner)]


def _refuse_unknown(where: str, what: str, names: Iterable[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(map(excerpt, sorted(known)[:12])) or "none"
            hint = did_you_mean(name, known) or f" They have: {listed}."
            raise InputError(where, f"{excerpt(name)} is no {what} of these models.{hint}")


def _plan(verdicts: dict[str, Verdict], library: Runner, reference: Runner | None, is_named: bool) -> Plan:
    version = next((verdict.outcome.version for verdict in verdicts.values()), "")
    passed = [verdict for verdict in verdicts.values() if not verdict.findings]
    runtime = "WebAssembly" if library.wasm else f"ONNX Runtime {version}"
    summary = [f"{len(passed):,} of {len(verdicts):,} models pass on {library.name} ({runtime})"]
    warnings = [warning for verdict in verdicts.values() for warning in verdict.warnings]
    if reference is not None and not is_named and library.is_same_as(reference):
        warnings.append("the onnxruntime package is compared with itself. Give --reference.")
    if reference is None:
        warnings.append("outputs are not compared. Give --reference, or run: pip install onnxruntime")
    else:
        summary.append(f"{sum(verdict.compared for verdict in passed):,} gave the same outputs as {reference.name}")
    records = [
        {"model": model, "passed": not verdict.findings, "compared": verdict.compared, "inputs": verdict.shapes}
        for model, verdict in verdicts.items()
    ]
    return Plan(
        summary=tuple(summary),
        warnings=tuple(warnings),
        findings=tuple(finding for verdict in verdicts.values() for finding in verdict.findings),
        facts={"version": version, "reference": reference and reference.name, "models": records},
    )
