"""A size report as tables, for a terminal or a CI job's summary."""

import io
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opreduce.reports import encode_lines
from opreduce.reports import markdown as markup
from opreduce.size.report import SizeReport, Total
from opreduce.size.summary import abi_table, summary

_COLOUR_OF_SIGN = {"+": "red", "-": "green"}
_Table = tuple[tuple[str, ...], list[list[str]]]


def text(report: SizeReport, top: int) -> bytes:
    written = io.StringIO()
    _print(report, top, Console(file=written, width=120, force_terminal=False, color_system=None))
    return encode_lines([line.rstrip() for line in written.getvalue().splitlines()])


def print_coloured(report: SizeReport, top: int) -> None:
    _print(report, top, Console())


def markdown(report: SizeReport, top: int) -> bytes:
    lines = ["## opreduce size", ""]
    lines += [f"- {markup.escape(_visible(line))}" for line in (*summary(report), *report.warnings)]
    for header, rows in _tables(report, top):
        lines += ["", *markup.table(header, rows)]
    return encode_lines(lines)


def _print(report: SizeReport, top: int, console: Console) -> None:
    for line in summary(report):
        console.print(Text(_visible(line)), soft_wrap=True)
    for header, rows in _tables(report, top):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column(header[0], overflow="fold")
        for title in header[1:]:
            table.add_column(title, justify="right", no_wrap=True, overflow="fold")
        for name, *numbers in rows:
            table.add_row(Text(name), *(Text(one, _COLOUR_OF_SIGN.get(one[:1], "")) for one in numbers))
        console.print()
        console.print(table)


def _tables(report: SizeReport, top: int) -> Iterator[_Table]:
    header, abis = abi_table(report)
    if abis:
        yield header, [[_visible(cell) for cell in row] for row in abis]
    numbers = ("Bytes", "Share", "Before", "Change") if report.against else ("Bytes", "Share")
    yield ("Component", *numbers), _rows(report, report.components, top)
    if ops := report.ops:
        rows = _rows(report, [Total(op.name, op.size, op.before) for op in ops], top)
        more = [[f"{op.shared:,}", f"{len(op.kernels):,}"] for op in ops[: top or None]] + [["", ""]]
        yield ("Op", *numbers, "Shared", "Kernels"), [row + cells for row, cells in zip(rows, more, strict=False)]
    if report.basis in ("sections", "exported symbols"):
        yield ("Section", *numbers), _rows(report, report.sections, top)
    else:
        groups = report.totals(lambda item: [f"{item.component}: {item.group}"])
        yield ("Part", *numbers), _rows(report, groups, top)


def _rows(report: SizeReport, totals: Sequence[Total], top: int) -> list[list[str]]:
    if top and (rest := totals[top:]):
        before = sum(one.before or 0 for one in rest) if report.against else None
        totals = [*totals[:top], Total(f"{len(rest):,} more", sum(one.size for one in rest), before)]
    rows = []
    for name, size, before in totals:
        row = [_visible(name[:200]), f"{size:,}", f"{size / report.size:.1%}"]
        if before is not None:
            row += [f"{before:,}", "0" if size == before else f"{size - before:+,}"]
        rows.append(row)
    return rows


def _visible(name: str) -> str:
    """No name may send the terminal a command."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
