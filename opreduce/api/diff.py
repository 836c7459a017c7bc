"""What changes between two configs, models, project files, build folders or libraries."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from opreduce.cmake.folder import GENERATED
from opreduce.core.errors import InputError, counted
from opreduce.core.files import StrPath
from opreduce.core.needs import Needs
from opreduce.core.plan import Plan
from opreduce.ort import changes
from opreduce.ort.changes import Change, Side, Subject
from opreduce.ort.checkout import CPU, Checkout
from opreduce.ort.library.manifest import Manifest
from opreduce.ort.library.reading import is_library, only_manifest
from opreduce.ort.models.facts import Input
from opreduce.ort.models.inputs import Progress, read_each
from opreduce.ort.options import DEFAULTS, Options
from opreduce.ort.passes import layout_ops
from opreduce.ort.project.target import BuildTarget
from opreduce.ort.selecting import largest_kind, selection_for
from opreduce.ort.step.configure import configured
from opreduce.ort.step.folder import OrtFolder
from opreduce.ort.step.request import request_as_recorded
from opreduce.ort.tables.reduce import reduce_tables
from opreduce.ort.tables.registry import Registry
from opreduce.reports import encode_lines, markdown, render
from opreduce.reports.paths import relative_path

__all__ = ["DIFF_FORMATS", "diff", "render_diff"]

DIFF_FORMATS = ("text", "markdown", "json")

_INPUTS_SHOWN = 3
_ROWS_SHOWN = 100  # in each Markdown table: a comment on a pull request holds 65,536 characters


class _Given(NamedTuple):
    """One side. A config or a model has no checkout or options of its own."""

    inputs: list[str]
    ort_root: str | None = None
    options: Options | None = None
    folder: OrtFolder | None = None
    manifest: Manifest | None = None  # of a library


def diff(
    old: StrPath | BuildTarget,
    new: StrPath | BuildTarget,
    ort_root: StrPath | None = None,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
    *,
    abi: str | None = None,
) -> Plan:
    """List what came and went, in `facts["changes"]`. `abi` chooses among the libraries of an archive.

    The kernels of a side that is no library need a checkout: `ort_root`, or that of either side.
    """
    before, after = _given(old, abi), _given(new, abi)
    root = None if ort_root is None else os.fspath(ort_root)
    before, after = _completed(before, after, root, options), _completed(after, before, root, options)
    folder = before.folder or after.folder
    if folder and before.ort_root is None:
        raise InputError(folder.root, "does not record its checkout. Name it with --ort_root.")
    warnings: list[str] = []
    library = before.manifest or after.manifest
    sides = [_side(one, folder, library, warnings, progress) for one in (before, after)]
    has_kernels = all(one.ort_root or one.manifest for one in (before, after))
    if has_kernels:
        found = changes.changes_of_tables(*sides) if folder or library else changes.changes_of_needs(*sides)
        found += changes.changes_of_kernels(*sides)
    else:
        found = [one for one in changes.changes_of_needs(*sides) if not library or one.subject is not Subject.TYPE]
    found.sort(key=lambda one: (list(Subject).index(one.subject), not one.came, one.name, one.detail))
    left_out = "types and kernels" if library else "kernels"
    verdict = _tally(found) + ("" if has_kernels else f"; give --ort_root to compare {left_out} too")
    records = [_record(one) for one in found]
    lines = [_line(record) for record in records]
    return Plan(summary=(*lines, verdict), warnings=tuple(dict.fromkeys(warnings)), facts={"changes": records})


def render_diff(plan: Plan, report_format: str = "text") -> bytes:
    """A plan from `diff`, in one of DIFF_FORMATS. Markdown has a table for each subject."""
    if report_format != "markdown":
        return render(plan, report_format)
    records = plan.facts["changes"]
    assert isinstance(records, list)
    lines = ["## opreduce diff", "", markdown.escape(plan.summary[-1])]
    for subject in Subject:
        rows = [
            (one["change"], _what(one), _shown(one["needed_by"])) for one in records if one["kind"] == subject.value
        ]
        table = markdown.table(("Change", subject.value.capitalize(), "Needed by"), rows[:_ROWS_SHOWN])
        if len(rows) > _ROWS_SHOWN:
            table += ["", f"And {len(rows) - _ROWS_SHOWN:,} more; `--format text` lists them all."]
        if subject is Subject.KERNEL:
            table = [f"<details><summary>{counted(len(rows), 'kernel')}</summary>", "", *table, "", "</details>"]
        lines += ["", *table] if rows else []
    return encode_lines(lines)


def _given(side: StrPath | BuildTarget, abi: str | None) -> _Given:
    if isinstance(side, BuildTarget):
        if side.ort_root is None:
            return _Given(side.inputs(), None, side.options)
        return _Given(side.inputs(), side.checkout().root, side.reduction_options())
    path = os.fspath(side)
    if is_library(path):
        manifest = only_manifest(path, abi)
        return _Given([path], options=_options_of(manifest), manifest=manifest)
    if not os.path.isdir(path):
        return _Given([path])
    folder = OrtFolder(path)
    if os.path.isfile(folder.request):
        request = request_as_recorded(folder)
        return _Given(request.inputs, request.ort_root, request.options, folder)
    if os.path.isdir(folder.generated):
        return _Given([], folder=folder)
    if os.path.isfile(os.path.join(path, "CMakeCache.txt")):
        raise InputError(path, "is a build folder that holds no reduction. Run opreduce reduce on it first.")
    if inner := next(
        (name for name in sorted(os.listdir(path)) if os.path.isdir(os.path.join(path, name, GENERATED))), None
    ):
        raise InputError(path, f"holds a build folder. Name that: {os.path.join(path, inner)}")
    return _Given([path])


def _options_of(manifest: Manifest) -> Options:
    """The flags that decided the library's kernels."""
    return Options(
        enable_type_reduction="--enable_type_reduction" in manifest.requests,
        exact_types="--exact_types" in manifest.requests,
        providers=tuple(sorted({changes.provider_of(one.kernel) for one in manifest.kernels} - {CPU})),
        target=manifest.target or None,
    )


def _completed(side: _Given, other: _Given, ort_root: str | None, options: Options) -> _Given:
    """A side takes what it lacks from the other, so that like is compared with like. Flags come first."""
    flags = {name: value for name, value in options._asdict().items() if value != getattr(DEFAULTS, name)}
    own = side.options or other.options or DEFAULTS
    return side._replace(ort_root=ort_root or side.ort_root or other.ort_root, options=own._replace(**flags))


def _side(
    given: _Given, beside: OrtFolder | None, library: Manifest | None, warnings: list[str], progress: Progress | None
) -> Side:
    assert given.options
    if given.manifest:
        tables = changes.tables_of_library(given.manifest)
        return Side(changes.served_by(tables, given.inputs[0]), tables)
    checkout = None if given.ort_root is None else Checkout(given.ort_root)
    typed = given.options._replace(enable_type_reduction=True)
    try:
        read = read_each(given.inputs, typed, given.ort_root, progress)
    except InputError as error:
        if given.folder is None:
            raise
        read = {}
        warnings.append(f"the inputs of {given.folder.root} are not named, because of {error}")
    warnings += (warning for one in read.values() for warning in one.needs.warnings)
    needs = (need for one in read.values() for need in one.needs)
    if checkout is None:
        return Side(needs, None)
    if given.folder:
        texts = {path: content.decode("latin-1") for path, content in given.folder.reduced_files().items()}
    else:
        texts = _reduced(read, checkout, given.options, beside, library)
    return Side(needs, changes.read_tables(texts, checkout.domains))


def _reduced(
    read: dict[str, Input], checkout: Checkout, options: Options, beside: OrtFolder | None, library: Manifest | None
) -> dict[str, str]:
    """The files that a reduction would make: beside a library or a folder that CMake has configured, in that build."""
    if not options.enable_type_reduction:
        read = {path: one._replace(needs=_untyped(one.needs)) for path, one in read.items()}
    if beside and os.path.isfile(beside.description) and os.path.isfile(beside.request):
        request = request_as_recorded(beside)
        if os.path.realpath(request.ort_root) == os.path.realpath(checkout.root):
            return reduce_tables(configured(beside, request._replace(options=options)).select(read)).texts
    registry = Registry(checkout, checkout.select_providers(options.providers))
    selection = selection_for(read, registry, options, library.kind if library else largest_kind(options))
    is_narrowed = library is not None and f"--enable {layout_ops.PASS.name}" in library.requests
    return reduce_tables(selection.narrowed if is_narrowed else selection).texts


def _untyped(needs: Needs) -> Needs:
    return Needs(need._replace(types=(), allowed=None) for need in needs)


def _tally(found: list[Change]) -> str:
    def parts(came: bool) -> Iterator[str]:
        counts = Counter(one.subject for one in found if one.came is came)
        if counts:
            listed = ", ".join(counted(count, subject.value) for subject, count in counts.items())
            yield f"{'added' if came else 'removed'} {listed}"

    return "; ".join([*parts(True), *parts(False)]) or "no change"


def _record(change: Change) -> dict[str, Any]:
    return {
        "change": "added" if change.came else "removed",
        "kind": change.subject.value,
        "name": change.name,
        "domain": change.domain,
        "op": change.op,
        "detail": change.detail,
        "needed_by": [relative_path(path) for path in change.needed_by],
    }


def _line(record: dict[str, Any]) -> str:
    inputs = f": {_shown(record['needed_by'])}" if record["needed_by"] else ""
    return f"{'+' if record['change'] == 'added' else '-'} {record['kind']} {_what(record)}{inputs}"


def _what(record: dict[str, Any]) -> str:
    return f"{record['name']} {record['detail']}".strip()


def _shown(paths: list[str]) -> str:
    more = f", and {len(paths) - _INPUTS_SHOWN:,} more" if len(paths) > _INPUTS_SHOWN else ""
    return ", ".join(paths[:_INPUTS_SHOWN]) + more
