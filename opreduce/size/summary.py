"""The few lines that head every view of a size report."""

import os

from opreduce.size.image import STRIPPABLE
from opreduce.size.report import SizeReport


def summary(report: SizeReport) -> list[str]:
    name = os.path.basename(report.path)
    lines = [f"{name}: {report.size:,} bytes ({report.format} {report.arch}), attributed by {report.basis}."]
    if other := report.against:
        other_name = other.path if os.path.basename(other.path) == name else os.path.basename(other.path)
        ratio = f"{report.size / other.size:.3f} of its {other.size:,}"
        lines.append(f"Against {other_name}: {report.size - other.size:+,} bytes, {ratio}.")
    if report.kernels:
        lines.append(f"Ops: {len(report.kernels):,}. Kernels: {sum(map(len, report.kernels.values())):,}.")
    strippable = sum(item.size for item in report.items if item.component == STRIPPABLE)
    if strippable > report.size / 20:
        lines.append(
            f"Symbols and debug info take {strippable:,} bytes; without them it has {report.size - strippable:,}."
        )
    if report.budget is not None:
        verdict = "Over" if report.over_budget else "Within"
        lines.append(f"{verdict} the budget of {report.budget:,} bytes, by {abs(report.size - report.budget):,}.")
    return lines
