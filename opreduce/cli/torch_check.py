import argparse

from opreduce.api.torch import check
from opreduce.cli.output import add_check_arguments, finish

EXAMPLE = "opreduce torch check model.pte --selection selected_operators.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=".pte, .ptl, .pt2, op list, selection, profiler trace or IR dump")
    add(
        "--selection",
        required=True,
        metavar="FILE",
        help="an op list, selected_operators.yaml or selected_mobile_ops.h",
    )
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(check(args.selection, args.inputs), args)
