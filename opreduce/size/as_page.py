"""A size report as the HTML page."""

import os
from collections.abc import Iterator

from opreduce.reports.html import Column, Page, render_page
from opreduce.size.report import Item, SizeReport
from opreduce.size.summary import summary


def render(report: SizeReport) -> bytes:
    numbers = [Column("Bytes", "bytes")]
    if report.against:
        numbers += [Column("Before", "bytes"), Column("Change", "change")]
    columns = [Column("Component", "level"), Column("Part", "level"), Column("Symbol", "name"), *numbers]
    columns += [Column("Why it is here", "text"), Column("Object", "detail"), Column("Ops", "hidden")]
    title = f"Size of {os.path.basename(report.path)}"
    return render_page(Page(title, summary(report), columns, list(_rows(report)), warnings=report.warnings))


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
