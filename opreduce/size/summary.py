"""The few lines that head every view of a size report."""

import os

from opreduce.size.image import STRIPPABLE
from opreduce.size.report import BudgetUse, SizeReport


def summary(report: SizeReport) -> list[str]:
    name = os.path.basename(report.path)
    title = f"{report.member} in {name}" if report.member else name
    lines = [f"{title}: {report.size:,} bytes ({report.format} {report.arch}), attributed by {report.basis}."]
    if other := report.against:
        other_name = other.path if os.path.basename(other.path) == name else os.path.basename(other.path)
        ratio = f"{report.size / other.size:.3f} of its {other.size:,}"
        lines.append(f"Against {other_name}: {report.size - other.size:+,} bytes, {ratio}.")
    if report.kernels:
        lines.append(f"Ops: {len(report.kernels):,}. Kernels: {sum(map(len, report.kernels.values())):,}.")
    if report.new_ops:
        lines.append(f"New ops: {', '.join(report.new_ops)}.")
    if report.removed_ops:
        lines.append(f"Removed ops: {', '.join(report.removed_ops)}.")
    strippable = sum(item.size for item in report.items if item.component == STRIPPABLE)
    if strippable > report.size / 20:
        lines.append(
            f"Symbols and debug info take {strippable:,} bytes; without them it has {report.size - strippable:,}."
        )
    return lines + [budget_line(use) for use in report.budget_uses]


def budget_line(use: BudgetUse) -> str:
    verdict = "Over" if use.is_over else "Within"
    place = f"{use.abi.name}: " if use.abi.libraries else ""
    return f"{place}{verdict} the {budget_name(use)} of {use.budget:,} bytes, by {abs(use.used - use.budget):,}."


def budget_name(use: BudgetUse) -> str:
    return "budget" if use.measure == "size" else f"{use.measure} budget"


def abi_table(report: SizeReport) -> tuple[tuple[str, ...], list[list[str]]]:
    """No rows for a lone library that was not compressed."""
    earlier = {abi.name: abi for abi in report.against.abis} if report.against else {}
    rows = []
    for abi in report.abis:
        if abi.gzip is not None:
            other = earlier.get(abi.name)
            before = (other.size, other.gzip, other.brotli) if other else (None, None, None)
            rows.append([abi.name, *map(_with_change, (abi.size, abi.gzip, abi.brotli), before)])
    return ("ABI", "Bytes", "gzip", "brotli"), rows


def _with_change(size: int | None, before: int | None) -> str:
    if size is None:
        return "not measured"
    return f"{size:,}" if before is None else f"{size:,} ({size - before:+,})"
