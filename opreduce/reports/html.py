"""One self-contained page: a treemap above a searchable list. Plans and size reports share it."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from os.path import basename, dirname
from string import Template
from typing import Literal, NamedTuple

from opreduce.core.plan import Plan

_SCRIPTS = ("treemap.js", "page.data.js", "page.map.js", "page.js")


class Column(NamedTuple):
    """Levels nest in the treemap, and names fill the last level. Areas are bytes or, without them, counts of rows."""

    title: str
    role: Literal["level", "name", "bytes", "change", "status", "text", "detail", "ops"]


class OpRow(NamedTuple):
    """An op in the list beside the treemap. Choosing it shows the rows whose `ops` column names it."""

    name: str
    size: int
    shared: int
    change: int | None
    state: Literal["new", "removed", ""]


class Page(NamedTuple):
    title: str
    summary: Sequence[str]
    columns: Sequence[Column]
    rows: Sequence[Sequence[str | int]]
    findings: Sequence[str] = ()
    warnings: Sequence[str] = ()
    outputs: Sequence[str] = ()
    alerts: Sequence[str] = ()  # what must be seen at a glance
    table: Sequence[Sequence[str]] = ()  # a small one under the summary, with its titles first
    ops: Sequence[OpRow] = ()


def render(plan: Plan) -> bytes:
    columns = [
        Column("Group", "level"),
        Column("Part", "level"),
        Column("Subject", "name"),
        Column("Decision", "status"),
    ]
    columns += [Column("Why", "text"), Column("Place", "detail")]
    outputs = [edit.label or edit.path for edit in plan.edits if edit.content is not None]
    findings = [str(finding) for finding in plan.findings]
    return render_page(Page("opreduce", plan.summary, columns, list(_rows(plan)), findings, plan.warnings, outputs))


def _rows(plan: Plan) -> Iterator[tuple[str, ...]]:
    for one in plan.decisions:
        kind, op = one.facts.get("kind"), one.facts.get("op")
        file, folder = basename(one.file), basename(dirname(one.subject))
        # Table entries are grouped by their table, and other decisions by what they are about.
        if kind and kind != "entry":
            levels = str(kind), str(op or file or folder or one.subject)
        else:
            levels = file or "decisions", str(op or one.subject)
        status = "kept" if one.kept else "dropped"
        if one.unsure:
            status = "unsure"
        yield *levels, one.subject, status, one.reason, f"{one.file}:{one.line}" if one.line else one.file


def render_page(page: Page) -> bytes:
    template, style, *scripts = (
        files("opreduce.reports").joinpath(name).read_text("utf-8") for name in ("page.html", "page.css", *_SCRIPTS)
    )
    script = "\n".join(scripts)
    # Each text is stored once, and rows hold its number.
    texts: dict[str, int] = {}
    rows = [
        [texts.setdefault(cell, len(texts)) if isinstance(cell, str) else cell for cell in row] for row in page.rows
    ]
    data = json.dumps(
        {"columns": page.columns, "texts": list(texts), "rows": rows, "ops": page.ops}, separators=(",", ":")
    )
    notes = (("Findings", page.findings, True), ("Warnings", page.warnings, True), ("Files", page.outputs, False))
    filled = Template(template).substitute(
        policy=f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'",
        title=escape(page.title),
        alerts="".join(f'<p role="alert">{escape(line)}</p>' for line in page.alerts),
        table=_table(page.table),
        summary="".join(f"<p>{escape(line)}</p>" for line in page.summary),
        notes="".join(_note(title, lines, is_open) for title, lines, is_open in notes if lines),
        style=style,
        script=script,
        # Inside a script element, only these two can end it or change how it ends.
        data=data.replace("</", "<\\/").replace("<!", "\\u003c!"),
    )
    return filled.encode(errors="backslashreplace")


def _table(rows: Sequence[Sequence[str]]) -> str:
    if len(rows) < 2:
        return ""
    lines = ["".join(f"<th>{escape(title)}</th>" for title in rows[0])]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows[1:]]
    return f'<table id="overview"><tr>{"</tr><tr>".join(lines)}</tr></table>'


def _note(title: str, lines: Sequence[str], is_open: bool) -> str:
    # One block of text lays out quickly, however long it is.
    state = " open" if is_open else ""
    head = f'<details class="{title.lower()}"{state}><summary>{title} ({len(lines):,})</summary>'
    body = escape("\n".join(lines))
    return f'{head}<div tabindex="0">{body}</div></details>'


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
