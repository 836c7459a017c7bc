"""The project file: writing one, reading its targets, and the commands that need more of a target than its fields."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opreduce.api.checks import check_build, model_files_of
from opreduce.api.convert import convert
from opreduce.api.ort import reduce
from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError
from opreduce.core.files import StrPath
from opreduce.core.generated import generated_file
from opreduce.core.plan import Decisions, OutputKind, Plan
from opreduce.formats.yaml_tree import yaml_text
from opreduce.ort import upstream
from opreduce.ort.checkout import Checkout
from opreduce.ort.models.inputs import Progress, input_files, kind_of
from opreduce.ort.options import BuildKind
from opreduce.ort.project.finding import PROJECT_FILE, project_around
from opreduce.ort.project.loading import load_targets, only_target
from opreduce.ort.project.syntax import VERSION
from opreduce.ort.project.target import BuildTarget
from opreduce.ort.targets import target_named
from opreduce.reports.paths import relative_path

__all__ = ["BuildTarget", "check_target", "convert_targets", "for_each", "init", "load_project", "reduce_targets"]

_HEADER = "# The project file of opreduce. Paths start at this file's folder.\n"
_USUAL_ROOTS = (".", "onnxruntime", "third_party/onnxruntime", "external/onnxruntime")
_EMPTY = OutputKind("empty", mark=r"(?!)")  # people edit a project file, so none is ever replaced


def init(
    inputs: Paths,
    ort_root: StrPath | None = None,
    *,
    platforms: Iterable[str] = (),
    build_kind: BuildKind | None = None,
    enable_type_reduction: bool = False,
) -> Plan:
    """Plan an opreduce.yaml in the current folder, for these models and configs, with a target for each platform."""
    if os.path.isfile(PROJECT_FILE) and os.path.getsize(PROJECT_FILE):
        raise InputError(PROJECT_FILE, "is there already. Edit it, or delete it first.")
    paths = [os.fspath(path) for path in listed(inputs)]
    files = input_files(paths)
    configs = [path for path in paths if path in files and kind_of(path) == "config"]
    usual = (root for root in _USUAL_ROOTS if os.path.isfile(os.path.join(root, upstream.CPU_TABLE)))
    root = next(usual, None) if ort_root is None else Checkout(ort_root).root
    converts = build_kind in (BuildKind.BASIC, BuildKind.EXTENDED) and "onnx" in map(kind_of, files)
    targets = {name: _folders_of(name, converts) for name in platforms}
    settings = {
        "version": VERSION,
        "ort_root": root and relative_path(root),
        "models": [relative_path(path) for path in paths if path not in configs],
        "configs": [relative_path(path) for path in configs],
        "build_kind": build_kind and build_kind.value,
        "enable_type_reduction": enable_type_reduction,
        **({"targets": targets} if targets else _folders_of(None, converts)),
    }
    text = _HEADER + yaml_text({key: value for key, value in settings.items() if value})
    steps = [] if root else [f"add 'ort_root', the path of the ONNX Runtime checkout, to {PROJECT_FILE}"]
    steps.append("next: opreduce convert" if converts else "next: opreduce check")
    edit = generated_file(PROJECT_FILE, text, _EMPTY, files)
    return Plan((edit,), summary=(f"{PROJECT_FILE}: {', '.join(targets) or 'one build'}",), instructions=tuple(steps))


def load_project(path: StrPath | None = None, target: str | None = None, **flags: Any) -> list[BuildTarget]:
    """The targets of this file, or of the one around the current folder. `flags` are keys that override the file's."""
    file = project_around() if path is None else os.fspath(path)
    if file is None:
        raise InputError(os.getcwd(), f"is in no project. Write an {PROJECT_FILE} with 'opreduce init MODEL...'.")
    return load_targets(file, target, flags)


def reduce_targets(targets: Sequence[BuildTarget], progress: Progress | None = None, *, preview: bool = False) -> Plan:
    """Plan each target's build. CMake reads the project file again whenever it changes."""
    places = [one.checkout().root if one.checkout().reduces_in_place else one.cmake_build_dir for one in targets]
    for place in filter(None, places):
        only_target([target for target, own in zip(targets, places, strict=True) if own == place])
    if None in places and not preview:
        raise targets[places.index(None)].lacks("cmake_build_dir")

    def plan_of(one: BuildTarget) -> Plan:
        root, options = one.checkout().root, one.reduction_options()
        return reduce(one.inputs(), root, one.cmake_build_dir, options, progress, preview=preview, source=one.source)

    return for_each(targets, plan_of)


def convert_targets(targets: Sequence[BuildTarget], progress: Progress | None = None) -> Plan:
    """Plan the .ort models of each target that has a folder for them. A lone target without one gets them in place."""
    chosen = [one for one in targets if one.converted] if len(targets) > 1 else targets
    if not chosen:
        raise targets[0].lacks("converted")
    for folder in {one.converted for one in chosen}:
        only_target([one for one in chosen if one.converted == folder])

    def plan_of(one: BuildTarget) -> Plan:
        return convert(
            one.source_models(),
            one.converted,
            one.ort_root and one.checkout().root,
            one.options,
            build_kind=one.build_kind,
            optimization_style=one.optimization_style,
            progress=progress,
        )

    return for_each(chosen, plan_of)


def check_target(target: BuildTarget, models: Paths = (), progress: Progress | None = None) -> Plan:
    """Hold models, by default the target's own, against its configs, or without any against the build of its models."""
    paths = listed(models)
    if not paths and not target.configs and target.ort_root is None:
        raise InputError(target.file, "has nothing to hold the models against. Add 'ort_root' or 'configs'.")
    options = target.options if target.ort_root is None else target.reduction_options()
    judged = model_files_of(paths or target.shipped_models())
    built = input_files(target.existing(target.configs) or (target.shipped_models() if paths else judged))
    return check_build(judged, built, target.ort_root, options, target.build_kind, progress)


def for_each(targets: Sequence[BuildTarget], plan_of: Callable[[BuildTarget], Plan]) -> Plan:
    """One plan for all the targets. If there are several, each line names its own."""
    plans = {target.name: plan_of(target) for target in targets}
    if len(plans) == 1:
        return plans[targets[0].name]

    def lines(field: str) -> tuple[str, ...]:
        # An indented line is there to be copied.
        pairs = ((name, line) for name, plan in plans.items() for line in getattr(plan, field))
        return tuple(line if line.startswith(" ") else f"{name}: {line}" for name, line in pairs)

    def marked(field: str, text: str) -> Iterable[Any]:
        for name, plan in plans.items():
            for one in getattr(plan, field):
                yield one._replace(**{text: f"{name}: {getattr(one, text)}"}, facts={**one.facts, "target": name})

    facts: dict[str, object] = {"targets": {name: dict(plan.facts) for name, plan in plans.items()}}
    if fingerprints := [plan.facts["fingerprint"] for plan in plans.values() if "fingerprint" in plan.facts]:
        facts["fingerprint"] = hashlib.sha256(ascii(fingerprints).encode()).hexdigest()[:32]
    return Plan(
        edits=tuple(
            edit._replace(label=edit.label and f"{name}/{edit.label}")
            for name, plan in plans.items()
            for edit in plan.edits
        ),
        decisions=Decisions(lambda: marked("decisions", "subject")),
        summary=lines("summary"),
        warnings=lines("warnings"),
        folders=tuple(folder for plan in plans.values() for folder in plan.folders),
        findings=tuple(marked("findings", "message")),
        facts=facts,
        instructions=lines("instructions"),
    )


def _folders_of(platform: str | None, converts: bool) -> dict[str, str]:
    target_named(platform)
    own = f"/{platform}" if platform else ""
    folders = {"cmake_build_dir": f"build{own}/MinSizeRel"}
    return folders | {"converted": f"converted{own}"} if converts else folders
