"""What a selection lacks for models, traces and dumps."""

from collections.abc import Iterator

from opreduce.core.errors import counted
from opreduce.core.needs import Need
from opreduce.core.plan import Finding, Plan
from opreduce.pytorch.dtypes import kernel_dtypes
from opreduce.pytorch.ops import EVERY_OVERLOAD, Selection, dtypes_of, is_prim_op, without_overload


def check_plan(selection: Selection, path: str, inputs: list[Selection], wanted: Selection) -> Plan:
    """`wanted` is the merged `inputs`."""
    findings: list[Finding] = []
    warnings = list(wanted.needs.warnings)
    names = wanted.by_name()
    if wanted.has_every_op and not selection.has_every_op:
        findings.append(Finding("an input selects every op, and the selection does not.", path))
    overloads: dict[str, list[str]] = {}
    for name in selection.by_name():
        overloads.setdefault(without_overload(name), []).append(name)
    unsettled, computing = [], []
    for name, needs in names.items():
        others = overloads.get(without_overload(name), [])
        if covering := selection.covering(name):
            findings += _executorch_gaps(name, needs, selection, name in wanted.kernel_keys, path)
            if dtypes := _compute_gaps(needs, covering):
                computing.append(f"{name} ({', '.join(dtypes)})")
        elif is_prim_op(name) and name in wanted.kernel_keys:
            continue
        elif name.endswith(EVERY_OVERLOAD) and others:
            unsettled.append(without_overload(name))
        else:
            hint = f" It has {', '.join(others[:5])}." if others else ""
            findings.append(_finding(name, needs[0], f"is not in {path}.{hint}"))
    if computing:
        warnings.append(
            f"kernels may also compute in dtypes that {path} lacks: {', '.join(computing)}. "
            "'opreduce torch select' adds them."
        )
    if unsettled:
        warnings.append(
            f"the inputs do not say which overloads of {len(unsettled)} ops ran ({', '.join(unsettled[:3])}), "
            "and the selection has only some."
        )
    findings += _traced_gaps(selection, path, inputs)
    verdict = counted(len(findings), "gap") if findings else "nothing is missing"
    return Plan(summary=(f"Checked {len(names)} ops: {verdict}.",), warnings=tuple(warnings), findings=tuple(findings))


def _finding(name: str, need: Need, problem: str, **facts: object) -> Finding:
    op, origin = name.removesuffix(EVERY_OVERLOAD), need.origin
    place = f" ({origin.detail})" if origin.detail else ""
    return Finding(f"{op}{place} {problem}", origin.source, origin.line, {"op": op, **facts})


def _executorch_gaps(name: str, needs: list[Need], selection: Selection, in_pte: bool, path: str) -> Iterator[Finding]:
    if selection.has_every_op:
        return
    if in_pte and "selection" in selection.sources and name not in selection.kernel_keys:
        yield _finding(name, needs[0], f"has no et_kernel_metadata in {path}, so ExecuTorch registers no kernel.")
    selected = dtypes_of(selection.covering(name))
    if selected is not None:
        lacking = [need for need in needs if need.allowed and need.allowed - selected]
        if lacking:
            missing = sorted((dtypes_of(lacking) or frozenset()) - selected)
            yield _finding(name, lacking[0], f"needs {', '.join(missing)}, which {path} lacks.", dtypes=missing)


def _compute_gaps(needs: list[Need], covering: list[Need]) -> list[str]:
    """Not findings: whether a kernel switches on a dtype that no tensor has is up to its code."""
    selected, tensors, computed = dtypes_of(covering), dtypes_of(needs), kernel_dtypes(needs)
    return sorted(computed - tensors - selected) if selected and tensors and computed else []


def _traced_gaps(selection: Selection, path: str, inputs: list[Selection]) -> Iterator[Finding]:
    if selection.kernel_dtypes is None:
        return
    if not selection.kernel_dtypes:
        if any(one.sources & {"ptl", "trace"} for one in inputs):
            cause = "selects no dtype of any PyTorch kernel. Set 'include_all_non_op_selectives: true'."
            yield Finding(cause, path)
        return
    lacking: dict[str, set[str]] = {}
    for one in inputs:
        pairs = [
            (f"dtypes of the kernel {tag!r}", dtypes, selection.kernel_dtypes.get(tag, frozenset()))
            for tag, dtypes in (one.kernel_dtypes or {}).items()
        ]
        for what, needed, selected in (
            *pairs,
            ("custom classes", one.custom_classes, selection.custom_classes),
            ("build features", one.build_features, selection.build_features),
        ):
            if needed and selected is not None and needed - selected:
                lacking.setdefault(what, set()).update(needed - selected)
    for what, missing in sorted(lacking.items()):
        yield Finding(f"lacks {what}: {', '.join(sorted(missing))}.", path)
