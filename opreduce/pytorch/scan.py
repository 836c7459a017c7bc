"""What a selection does to each registration in C++ sources."""

from collections import Counter
from collections.abc import Iterable, Iterator

from opreduce.core.errors import counted, did_you_mean, excerpt, one_typo_apart, shortened
from opreduce.core.plan import Decision, Finding, Plan
from opreduce.pytorch.ops import EVERY_OVERLOAD, Selection, with_overload, without_overload
from opreduce.pytorch.scanner import RegisteredOp
from opreduce.pytorch.selection_files import open_ops

_HINTS = 10  # a hint for more than a typo searches every registration


def scan_plan(registrations: list[RegisteredOp], selection: Selection) -> Plan:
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
    total = counted(len(decisions), "registration")
    tally = f"{counts['kept']} kept, {counts['dropped']} compiled out, {counts['plain']} plain"
    if counts["unknown"]:
        tally += f", {counts['unknown']} unknown"
    return Plan((), decisions, (f"{total}: {tally}.",), tuple(warnings), (), tuple(findings), {"counts": dict(counts)})


def _decide(one: RegisteredOp, selection: Selection) -> Decision:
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


def _unregistered(registrations: list[RegisteredOp], selection: Selection) -> Iterator[tuple[Finding, bool]]:
    """Selected ops that look misspelt, and whether the sources leave no doubt. Most ops are registered elsewhere."""
    names = {with_overload(one.name, one.overload) for one in registrations}
    stems = {one.name for one in registrations}
    owned = {one.name.partition("::")[0] for one in registrations if one.owns_namespace}
    missing = {
        op: needs[0]
        for name, needs in selection.by_name().items()
        if (op := name.removesuffix(EVERY_OVERLOAD)) not in (names if op == name else stems)
    }
    typos = _typos(missing, names | stems)
    searches = 0
    for op, need in missing.items():
        known = stems if need.op.endswith(EVERY_OVERLOAD) else names
        is_owned = need.domain in owned
        # `add`, `add_` and `_add` are all real.
        close = [one for one in typos.get(op, ()) if one in known and _plain(one) != _plain(op)]
        if close or is_owned:
            searches += not close
            hint = did_you_mean(op, close or (known if searches <= _HINTS else ()))
            origin = need.origin
            finding = Finding(f"the sources do not register {op}.{hint}", origin.source, origin.line, {"op": op})
            yield finding, is_owned and "" not in names


def _typos(ops: Iterable[str], known: Iterable[str]) -> dict[str, set[str]]:
    """The known names that are one typo from each op. Such a pair is equal once each has lost at most a letter."""
    by_shortened: dict[str, list[str]] = {}
    for op in ops:
        for short in shortened(op):
            by_shortened.setdefault(short, []).append(op)
    typos: dict[str, set[str]] = {}
    for name in known if by_shortened else ():
        for op in {op for short in shortened(name) for op in by_shortened.get(short, ())}:
            if one_typo_apart(name, op) or name.lower() == op.lower():
                typos.setdefault(op, set()).add(name)
    return typos


def _plain(name: str) -> str:
    return without_overload(name).replace("_", "") + name.partition(".")[2]
