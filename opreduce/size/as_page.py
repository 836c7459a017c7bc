"""A size report as the HTML page."""

import os
from collections.abc import Iterator

from opreduce.reports.html import Column, OpRow, Page, render_page
from opreduce.size.report import Item, SizeReport
from opreduce.size.summary import abi_table, budget_line, summary


def render(report: SizeReport) -> bytes:
    numbers = [Column("Bytes", "bytes")]
    if report.against:
        numbers += [Column("Before", "bytes"), Column("Change", "change")]
    columns = [Column("Component", "level"), Column("Part", "level"), Column("Symbol", "name"), *numbers]
    columns += [Column("Why it is here", "text"), Column("Object", "detail"), Column("Ops", "ops")]
    title = f"Size of {os.path.basename(report.path)}"
    alerts = [budget_line(use) for use in report.budget_uses if use.is_over]
    lines = [line for line in summary(report) if line not in alerts]
    header, abis = abi_table(report)
    page = Page(title, lines, columns, list(_rows(report)), warnings=report.warnings, alerts=alerts)
    return render_page(page._replace(table=[header, *abis], ops=_ops(report)))


def _ops(report: SizeReport) -> list[OpRow]:
    """New and removed ops come first."""
    new, removed = set(report.new_ops), set(report.removed_ops)
    rows = []
    for op in report.ops:
        row = OpRow(op.name, op.size, op.shared, None if op.before is None else op.size - op.before, "")
        if op.name in new:
            row = row._replace(state="new")
        elif op.name in removed:
            row = row._replace(state="removed")
        rows.append(row)
    return sorted(rows, key=lambda row: not row.state)


def _rows(report: SizeReport) -> Iterator[tuple[str | int, ...]]:
    """A row for each symbol, with all its sections."""
    found: dict[tuple[str, str, str], tuple[Item, list[int]]] = {}
    for side, items in enumerate((report.items, report.against.items if report.against else ())):
        for item in items:
            found.setdefault((item.component, item.group, item.name), (item, [0, 0]))[1][side] += item.size
    for key, (item, (size, before)) in found.items():
        numbers = (size, before, size - before) if report.against else (size,)
        reasons = report.reasons.get(item.ops[0], ())[:3] if len(item.ops) == 1 else ()
        yield (*key, *numbers, "; ".join((item.why, *reasons)), item.file, " ".join(item.ops))
