import argparse

from opreduce.api.torch import check
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.torch_help import INPUT_HELP, SELECTION_HELP

EXAMPLE = "opreduce torch check model.pte --selection executorch/kernels/portable/functions.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=INPUT_HELP)
    add("--selection", required=True, action="append", metavar="FILE", help=f"{SELECTION_HELP}; may be repeated")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(check(args.selection, args.inputs), args)
