"""A page for a CI job's summary."""

import re
from collections import Counter
from collections.abc import Iterable

from opreduce.core.plan import Plan
from opreduce.reports import encode_lines

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]")


def render(plan: Plan) -> bytes:
    lines = ["## opreduce", "", *map(_summary_line, plan.summary)]
    if plan.findings:
        lines += ["", "### Findings", "", *(f"- {escape(str(finding))}" for finding in plan.findings)]
    if plan.warnings:
        lines += ["", "### Warnings", "", *(f"- {escape(warning)}" for warning in plan.warnings)]
    total = Counter(decision.file for decision in plan.decisions if decision.file)
    kept = [decision for decision in plan.decisions if decision.kept]
    if total:
        kept_in = Counter(decision.file for decision in kept)
        rows = [(file, kept_in[file], count - kept_in[file]) for file, count in total.items()]
        lines += ["", *table(("File", "Kept", "Dropped"), rows)]
    if kept:
        lines += ["", f"<details><summary>Why {len(kept)} were kept</summary>", ""]
        lines += [*table(("Kept", "Reason"), ((one.subject, one.reason) for one in kept)), "", "</details>"]
    return encode_lines(lines)


def _summary_line(line: str) -> str:
    """An indented line is there to be copied, so it becomes code inside the item above."""
    return f"\n      {' '.join(line.splitlines()).strip()}" if line.startswith("  ") else f"- {escape(line)}"


def table(header: tuple[str, ...], rows: Iterable[Iterable[object]]) -> list[str]:
    cells = [header, ["---"] * len(header), *([escape(str(cell)) for cell in row] for row in rows)]
    return ["| " + " | ".join(row) + " |" for row in cells]


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.splitlines()))
