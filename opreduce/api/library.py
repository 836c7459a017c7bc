"""Whether a built library runs a model, by the manifest that it carries."""

import os
from collections.abc import Iterator
from functools import cache

from opreduce.api.checks import model_files_of
from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError, counted
from opreduce.core.files import StrPath
from opreduce.core.needs import Origin
from opreduce.core.plan import Finding, Plan
from opreduce.ort.library.judge import Judge, Objection, read_saved
from opreduce.ort.library.manifest import Manifest
from opreduce.ort.library.reading import NO_MANIFEST, Built, read_manifests
from opreduce.ort.models.facts import Input
from opreduce.ort.models.inputs import Progress, kind_of, read_each
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.targets import TARGETS

__all__ = ["check_library"]

_ONLY_ORT = "the library is a minimal build, which loads only .ort models. Make one with 'opreduce convert'"
_KINDS = {BuildKind.BASIC: "a basic minimal", BuildKind.EXTENDED: "an extended minimal", BuildKind.FULL: "a full"}


def check_library(
    models: Paths,
    library: StrPath,
    *,
    optimization_level: str = "all",
    allow_unknown_ops: bool = False,
    progress: Progress | None = None,
) -> Plan:
    """Find what each ABI of the library lacks for the models. None of the library's code runs.

    Raises InputError if nothing is found, and yet it cannot be told whether a model runs.
    """
    where, paths, builds = os.fspath(library), model_files_of(listed(models)), read_manifests(library)
    if not any(built.manifest for built in builds):
        raise InputError(where, f"{NO_MANIFEST}, so which models it runs cannot be told. {_to_find_out(where)}")
    saved = cache(read_saved)

    @cache
    def optimized(target: str) -> dict[str, Input]:
        options = Options(True, optimization_level=optimization_level, target=target if target in TARGETS else None)
        return read_each((path for path in paths if kind_of(path) == "onnx"), options, None, progress)

    def objections(path: str, manifest: Manifest | None) -> Iterator[Objection]:
        if manifest is None:
            yield Objection(Origin(path), f"the library {NO_MANIFEST}", is_sure=False)
        elif kind_of(path) == "ort":
            yield from Judge(manifest, allow_unknown_ops=allow_unknown_ops).of_saved(saved(path))
        elif manifest.kind is BuildKind.FULL:
            yield from Judge(manifest, allow_unknown_ops=allow_unknown_ops).of_onnx(
                path, optimized(manifest.target)[path]
            )
        else:
            yield Objection(Origin(path), _ONLY_ORT, is_sure=True)

    judged = [(path, built.abi, list(objections(path, built.manifest))) for path in paths for built in builds]
    return _plan(judged, builds, where)


def _plan(judged: list[tuple[str, str, list[Objection]]], builds: list[Built], library: str) -> Plan:
    findings: dict[tuple[str, str, str], Finding] = {}
    doubts, records = [], []
    for path, abi, objections in judged:
        sure = [one for one in objections if one.is_sure]
        for one in sure:
            findings.setdefault((path, abi, one.text), _finding(one, abi))
        if objections and not sure:
            cause = f"cannot tell whether it runs: {_message(objections[0], abi)}. {_to_find_out(library)}"
            doubts.append(InputError(path, cause))
        records.append({"model": path, "abi": abi, "runs": False if sure else None if objections else True})
    if doubts and not findings:
        raise doubts[0]
    verdict = f"{len(findings):,} lacking" if findings else "nothing is lacking"
    libraries = [_record(built.abi, built.manifest) for built in builds if built.manifest]
    return Plan(
        summary=(
            f"{counted(len({path for path, _, _ in judged}), 'model')} checked: {verdict}",
            *(_line(built.abi or library, built.manifest) for built in builds if built.manifest),
        ),
        warnings=tuple(map(str, doubts)),
        findings=tuple(findings.values()),
        facts={"models": records, "libraries": libraries},
    )


def _to_find_out(library: str) -> str:
    return f"To find out, run it on a machine that loads the library: opreduce verify {library} MODEL"


def _message(objection: Objection, abi: str) -> str:
    return ": ".join(filter(None, (abi, objection.text, objection.origin.detail)))


def _finding(objection: Objection, abi: str) -> Finding:
    facts: dict[str, object] = {"kind": objection.kind, "abi": abi, "reason": objection.origin.detail}
    if need := objection.need:
        types = {str(arg): sorted(names) for arg, names in need.types}
        facts |= {"domain": need.domain, "op": need.op, "opset": need.opset, "types": types}
    return Finding(_message(objection, abi), objection.origin.source, facts=facts)


def _record(abi: str, manifest: Manifest) -> dict[str, object]:
    return {
        "abi": abi,
        "release": manifest.release,
        "build_kind": manifest.kind.value,
        "target": manifest.target,
        "kernels": len(manifest.kernels),
        "requests": sorted(manifest.requests),
    }


def _line(name: str, manifest: Manifest) -> str:
    release = f" of {manifest.release}" if manifest.release else ""
    requests = f", narrowed by {' '.join(sorted(manifest.requests))}" if manifest.requests else ""
    return f"{name}: {_KINDS[manifest.kind]} build{release} with {counted(len(manifest.kernels), 'kernel')}{requests}"
