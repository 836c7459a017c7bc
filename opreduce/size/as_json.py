"""A size report as JSON, one item to a line."""

import json

from opreduce.size.report import SizeReport


def render(report: SizeReport) -> bytes:
    head = {
        **_about(report),
        "against": report.against and _about(report.against),
        "budget": report.budget,
        "gzip_budget": report.gzip_budget,
        "brotli_budget": report.brotli_budget,
        "over_budget": report.over_budget,
        "new_ops": report.new_ops,
        "removed_ops": report.removed_ops,
        "warnings": report.warnings,
    }
    fields = [f' "{key}": {json.dumps(value)}' for key, value in head.items()]
    for key in ("components", "ops", "sections", "items"):
        rows = getattr(report, key)
        fields.append(f' "{key}": [' + ",".join(f"\n  {json.dumps(row._asdict())}" for row in rows) + "\n ]")
    return ("{\n" + ",\n".join(fields) + "\n}\n").encode()


def _about(report: SizeReport) -> dict[str, object]:
    about = {key: getattr(report, key) for key in ("path", "member", "format", "arch", "size", "basis")}
    return about | {"abis": [abi._asdict() for abi in report.abis]}
