import argparse

from opreduce.api.torch import scan
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.torch_help import SELECTION_HELP

EXAMPLE = "opreduce torch scan csrc/ --selection selected_mobile_ops.h"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a C++ file, or a folder of them")
    add("--selection", required=True, metavar="FILE", help=SELECTION_HELP)
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    plan = scan(args.sources, args.selection)
    if args.format == "text":
        rows = [
            f"{one.facts['verdict']:<8}{one.facts['role']:<9}{one.subject}  {one.file}:{one.line}"
            for one in plan.decisions
        ]
        plan = plan._replace(summary=(*rows, *plan.summary))
    return finish(plan, args)
