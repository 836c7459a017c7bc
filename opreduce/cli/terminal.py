"""Reports for a terminal, with colour and wrapping. It is loaded only there, because rich is slow to load."""

from collections.abc import Iterable

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from opreduce.core.plan import Plan

_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
_HIGHLIGHTS = {r"^keep\b": "green", r"^drop\b": "red", r"^\w[\w ]*:(?= )": "bold", r"(?<!\S)--\w+": "cyan"}
_HANGING_INDENT = 4
_TO_COPY = 2  # the indent of a summary line that is there to be copied


def print_plan(plan: Plan) -> None:
    console = Console()
    for finding in plan.findings:
        _print_wrapped(console, Text.assemble((finding.place and f"{finding.place}: ", "bold red"), finding.message))
    for line in plan.summary:
        text = Text(line)
        for pattern, style in _HIGHLIGHTS.items():
            text.highlight_regex(pattern, style)
        _print_wrapped(console, text)
    for line in plan.instructions:
        console.print(Text(line, style="bold"), soft_wrap=True)


def print_warnings(warnings: Iterable[str]) -> None:
    console = Console(stderr=True)
    for warning in warnings:
        _print_wrapped(console, Text.assemble(("warning: ", "bold yellow"), warning))


def print_diff(diff: bytes) -> None:
    segments = []
    for line in diff.decode(errors="replace").splitlines():
        style = next((style for prefix, style in _DIFF_STYLES.items() if line.startswith(prefix)), "none")
        segments += [Segment(line, Style.parse(style)), Segment.line()]
    Console().print(Segments(segments), crop=False)


def _print_wrapped(console: Console, text: Text) -> None:
    """Lines break between words only, so a path can still be clicked."""
    indent = len(text.plain) - len(text.plain.lstrip(" "))
    hanging = indent or _HANGING_INDENT
    if indent == _TO_COPY or text.cell_len <= console.width:
        console.print(text, soft_wrap=True)
        return
    line, *words = text[indent:].split(" ")
    line.pad_left(indent)
    for word in words:
        if line.cell_len + 1 + word.cell_len > console.width:
            console.print(line, soft_wrap=True)
            line = Text(" " * hanging) + word
        else:
            line.append(" ").append(word)
    console.print(line, soft_wrap=True)
