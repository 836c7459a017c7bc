"""Every decision with its reason, one to a line."""

import json

from opreduce.core.plan import Decision, Plan


def render(plan: Plan) -> bytes:
    decisions = ",\n".join("  " + json.dumps(_record(decision)) for decision in plan.decisions)
    outputs = [edit.path for edit in plan.edits if edit.content is not None]
    findings = [{"message": one.message, "file": one.file, "line": one.line, **one.facts} for one in plan.findings]
    head = {"summary": plan.summary, **plan.facts, "warnings": plan.warnings, "findings": findings, "outputs": outputs}
    fields = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in head.items())
    return f'{{\n{fields} "decisions": [\n{decisions}\n ]\n}}\n'.encode()


def _record(decision: Decision) -> dict[str, object]:
    return {
        "subject": decision.subject,
        "decision": "keep" if decision.kept else "drop",
        "reason": decision.reason,
        "unsure": decision.unsure,
        "file": decision.file,
        "line": decision.line,
        **decision.facts,
    }
