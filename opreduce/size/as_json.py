"""A size report as JSON, one item to a line."""

import json

from opreduce.size.report import SizeReport


def render(report: SizeReport) -> bytes:
    head = {
        **_about(report),
        "against": report.against and _about(report.against),
        "budget": report.budget,
        "over_budget": report.over_budget,
        "warnings": report.warnings,
    }
    fields = [f' "{key}": {json.dumps(value)}' for key, value in head.items()]
    for key in ("components", "ops", "sections", "items"):
        rows = getattr(report, key)
        fields.append(f' "{key}": [' + ",".join(f"\n  {json.dumps(row._asdict())}" for row in rows) + "\n ]")
    return ("{\n" + ",\n".join(fields) + "\n}\n").encode()


def _about(report: SizeReport) -> dict[str, object]:
    return {key: getattr(report, key) for key in ("path", "format", "arch", "size", "basis")}
