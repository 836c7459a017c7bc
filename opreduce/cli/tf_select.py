import argparse

from opreduce.api.tf import select
from opreduce.cli.output import add_plan_arguments, finish

EXAMPLE = "opreduce tf select saved_model/ frozen.pb -o tensorflow/core/framework/ops_to_register.h"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graphs", nargs="+", metavar="GRAPH", help="a GraphDef or a SavedModel, binary or text")
    add("-o", "--output", default="ops_to_register.h", metavar="FILE", help="the header (default: %(default)s)")
    add("--kernels", metavar="FILE", help='JSON, [["Op", "KernelClass"], ...]: keep only these kernels')
    add("--keep", action="append", default=[], metavar="OP", help="also keep this op")
    add("--no_lowering", action="store_true", help="leave out the ops that a session lowers control flow and calls to")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(
        select(args.graphs, args.output, kernels=args.kernels, keep=args.keep, lowering=not args.no_lowering), args
    )
