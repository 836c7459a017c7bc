"""What every command that makes a Plan does with it."""

import argparse
import sys
from collections.abc import Iterable

from opreduce import reports
from opreduce.core.plan import Plan
from opreduce.core.writer import write

_WARNINGS_SHOWN = 20


def add_plan_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry_run", action="store_true", help="write nothing, and show the diff")
    parser.add_argument("--format", choices=reports.FORMATS, help="the report (default: text; diff in a dry run)")


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    """For a command that only reports."""
    formats = [name for name in reports.FORMATS if name != "diff"]
    parser.add_argument("--format", choices=formats, default="text", help="the report (default: text)")
    parser.set_defaults(dry_run=True)


def finish(plan: Plan, args: argparse.Namespace) -> int:
    """Write the plan unless this is a dry run, and report it."""
    if not args.dry_run:
        write(plan)
    warn(plan.warnings)
    show(plan, args.format or ("diff" if args.dry_run else "text"))
    return 1 if plan.findings else 0


def warn(warnings: Iterable[str]) -> None:
    warnings = list(warnings)
    shown = warnings[:_WARNINGS_SHOWN]
    if len(warnings) > len(shown):
        shown.append(f"{len(warnings) - len(shown)} more; --format json lists them all.")
    if shown and sys.stderr.isatty():
        from opreduce.cli.terminal import print_warnings

        print_warnings(shown)
    else:
        sys.stderr.writelines(f"warning: {warning}\n" for warning in shown)


def show(plan: Plan, report_format: str) -> None:
    if report_format not in ("text", "diff") or not sys.stdout.isatty():
        emit(reports.render(plan, report_format))
        return
    from opreduce.cli import terminal

    if report_format == "text":
        terminal.print_plan(plan)
    else:
        terminal.print_diff(reports.render(plan, "diff"))


def emit(content: bytes) -> None:
    """Put a result on stdout, the same bytes in any locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
