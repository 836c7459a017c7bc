"""What a selection does to each registration in C++ sources."""

from collections import Counter
from collections.abc import Iterator

from opreduce.errors import did_you_mean, excerpt, one_slip_apart
from opreduce.plan import Decision, Finding, Plan
from opreduce.pytorch.scanner import Registration
from opreduce.pytorch.selection_files import open_ops
from opreduce.torch_ops import EVERY_OVERLOAD, Selection, with_overload, without_overload

_HINTS = 200  # a spelling hint searches every registration


def scan_plan(registrations: list[Registration], selection: Selection) -> Plan:
    decisions = tuple(_decide(one, selection) for one in registrations)
    findings = [
        Finding(f"{one.subject} is selected, but {one.reason}.", one.file, one.line, {"op": one.subject})
        for one in decisions
        if not one.kept and selection.covering(one.subject)
    ]
    warnings = [f"{one.file}:{one.line}: {one.reason}." for one in decisions if one.unsure]
    for finding, is_certain in _unregistered(registrations, selection):
        if is_certain:
            findings.append(finding)
        else:
            warnings.append(str(finding))
    if open_ops(selection) and not selection.has_every_op:
        warnings.append("the selection leaves overloads open: this holds for a header made with 'select --schemas'.")
    counts = Counter(str(one.facts["verdict"]) for one in decisions)
    total = f"{len(decisions)} registration{'s' * (len(decisions) != 1)}"
    tally = f"{counts['kept']} kept, {counts['dropped']} compiled out, {counts['plain']} plain"
    tally += f", {counts['unknown']} unknown" * bool(counts["unknown"])
    return Plan((), decisions, (f"{total}: {tally}.",), tuple(warnings), (), tuple(findings), {"counts": dict(counts)})


def _decide(one: Registration, selection: Selection) -> Decision:
    name = with_overload(one.name, one.overload)
    needs = selection.covering(name)
    if one.matched_as is None:
        verdict, reason = "plain", "a plain string, which no selection removes"
    elif not name:
        verdict, reason = "unknown", "the schema is not a string literal, so its op is not known"
    elif selection.has_every_op:
        verdict, reason = "kept", "every op is selected"
    elif one.matched_as != name or "::" not in name:
        verdict, reason = "dropped", f"PyTorch looks up {excerpt(one.matched_as)}: write exactly 'ns::op.overload'"
    elif needs:
        verdict, reason = "kept", f"selected by {needs[0].origin}"
    else:
        verdict, reason = "dropped", "not selected"
    facts = {"verdict": verdict, "name": one.name, "overload": one.overload, "role": one.role}
    return Decision(name or "?", verdict != "dropped", reason, one.file, one.line, facts, verdict == "unknown")


def _unregistered(registrations: list[Registration], selection: Selection) -> Iterator[tuple[Finding, bool]]:
    """Selected ops that look misspelt, and whether the sources leave no doubt. Most ops are registered elsewhere."""
    names = {with_overload(one.name, one.overload) for one in registrations}
    stems = {one.name for one in registrations}
    owned = {one.name.partition("::")[0] for one in registrations if one.owns_namespace}
    searches = 0
    for name, needs in selection.by_name().items():
        op = name.removesuffix(EVERY_OVERLOAD)
        known = names if op == name else stems
        if op in known:
            continue
        is_owned = needs[0].domain in owned
        hint = ""
        if (searches := searches + 1) <= _HINTS:
            # `add`, `add_` and `_add` are all real.
            slips = (one for one in known if one_slip_apart(one, op) or one.lower() == op.lower())
            close = [one for one in slips if _plain(one) != _plain(op)]
            hint = did_you_mean(op, close or (known if is_owned else ()))
        if is_owned or hint:
            origin = needs[0].origin
            finding = Finding(f"the sources do not register {op}.{hint}", origin.source, origin.line, {"op": op})
            yield finding, is_owned and "" not in names


def _plain(name: str) -> str:
    return without_overload(name).replace("_", "") + name.partition(".")[2]
