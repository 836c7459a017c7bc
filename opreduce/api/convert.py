"""From .onnx models to the .ort models that a minimal build loads."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing

from opreduce.api.checks import findings_of
from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError, counted
from opreduce.core.files import StrPath
from opreduce.core.plan import Edit, Finding, OutputKind, Plan
from opreduce.core.writer import replaceable_content
from opreduce.formats.mapped import mapped_model
from opreduce.ort.checkout import Checkout
from opreduce.ort.gate import Gate
from opreduce.ort.models.converted import Record, output_paths
from opreduce.ort.models.facts import Conversion, Input
from opreduce.ort.models.inputs import Progress, input_files, kind_of
from opreduce.ort.models.ort_format import parse_ort
from opreduce.ort.models.ort_needs import needs_of_ort
from opreduce.ort.models.recipe import STYLES, recipe_for
from opreduce.ort.models.worker import OnnxWorker, package_version
from opreduce.ort.options import DEFAULTS, OPTIMIZATION_LEVELS, BuildKind, Options
from opreduce.ort.release import install_command, minor_release, release_of
from opreduce.ort.tables.registry import Registry

__all__ = ["convert"]

_ORT_MODEL = OutputKind("an .ort model", mark="....ORTM", is_binary=True)


def convert(
    models: Paths,
    output_dir: StrPath | None = None,
    ort_root: StrPath | None = None,
    options: Options = DEFAULTS,
    *,
    build_kind: BuildKind | None = None,
    optimization_style: str | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Plan an .ort model for each .onnx model that changed. One that the checkout could not load is a finding."""
    if optimization_style not in (None, *STYLES) or options.optimization_level not in OPTIMIZATION_LEVELS:
        raise ValueError(f"the style must be one of {STYLES}, and the level one of {OPTIMIZATION_LEVELS}")
    recipe, record, version = recipe_for(options, build_kind, optimization_style), Record(), package_version()
    checkout = None if ort_root is None else Checkout(ort_root)
    outputs = _outputs([os.fspath(path) for path in listed(models)], output_dir)
    changed = [model for model, output in outputs.items() if not record.is_current(model, output, recipe, version)]
    edits = {model: Edit(outputs[model], b"", kind=_ORT_MODEL, inputs=(model,)) for model in changed}
    for edit in edits.values():
        replaceable_content(edit)  # so that a refusal comes before the long work

    results: dict[str, Conversion] = {}
    with closing(OnnxWorker(options, None)) as worker:
        for model in changed:
            if progress:
                progress(len(results), len(changed), model)
            results[model] = worker.convert(model, recipe)
    findings: tuple[Finding, ...] = ()
    if checkout:
        contents = {model: result.content for model, result in results.items()}
        findings = _unloadable(dict(_read(outputs, contents)), checkout, options, build_kind)
    refused = {finding.file for finding in findings}
    written = [model for model in changed if model not in refused]
    for model in written:
        record.add(model, outputs[model], results[model], recipe, version)

    counts = {
        "converted": len(written),
        "unchanged": len(outputs.keys() - refused) - len(written),
        "refused": len(refused),
    }
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    summary = f"{counted(len(outputs), 'model')}: {tally}; {recipe.style} style, optimization level {recipe.level}"
    return Plan(
        edits=(*(edits[model]._replace(content=results[model].content) for model in written), *record.edits()),
        summary=(summary, *(_other_release(checkout, version) if checkout and findings else ())),
        findings=findings,
        facts=counts,
    )


def _outputs(paths: list[str], output_dir: StrPath | None) -> dict[str, str]:
    if config := next((path for path in input_files(paths) if kind_of(path) == "config"), None):
        raise InputError(config, "is no .onnx model. Name models, or folders of models.")
    outputs = output_paths(paths, None if output_dir is None else os.fspath(output_dir))
    if not outputs:
        raise InputError(
            paths[0] if paths else "convert", "has no .onnx model to convert. An .ort model needs nothing."
        )
    return outputs


def _read(outputs: Mapping[str, str], contents: Mapping[str, bytes]) -> Iterator[tuple[str, Input]]:
    """What each result needs, under its source's name. Unchanged ones count, since the checkout may be another."""
    for model, output in outputs.items():
        if model in contents:
            parsed = parse_ort(contents[model], model)
        else:
            with mapped_model(output) as data:
                parsed = parse_ort(data, output)
        yield model, needs_of_ort(parsed, model, with_types=True)


def _unloadable(
    read: dict[str, Input], checkout: Checkout, options: Options, build_kind: BuildKind | None
) -> tuple[Finding, ...]:
    """What even a build that is made from these models would lack."""
    registry = Registry(checkout, checkout.select_providers(checkout.reducible(options.providers)))
    # The package has loaded each op, so none is the application's own.
    plain = options._replace(enable_type_reduction=True, exact_types=False, allow_unknown_ops=True)
    gate = Gate(read, read.values(), registry, plain, build_kind)
    return findings_of([gate.judge(model, one) for model, one in read.items()])


def _other_release(checkout: Checkout, version: str) -> list[str]:
    release = release_of(checkout.root)
    if release is None or release == minor_release(version):
        return []
    return [f"the checkout is {release}, and the onnxruntime package is {version}. Try: {install_command(release)}"]
