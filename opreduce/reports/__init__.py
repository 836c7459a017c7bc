"""Views of a Plan. Each format is a module with `render(plan) -> bytes`, loaded on demand."""

import importlib

from opreduce.core.plan import Plan
from opreduce.reports.paths import with_relative_paths

FORMATS = ("text", "diff", "json", "markdown", "github", "html")


def render(plan: Plan, report_format: str) -> bytes:
    if report_format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}")
    if report_format not in ("text", "diff"):
        plan = with_relative_paths(plan)
    report: bytes = importlib.import_module(f"opreduce.reports.{report_format}").render(plan)
    return report


def encode_lines(lines: list[str] | tuple[str, ...]) -> bytes:
    return "".join(line + "\n" for line in lines).encode(errors="surrogateescape")
