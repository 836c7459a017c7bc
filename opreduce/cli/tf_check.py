import argparse

from opreduce.api.tf import check
from opreduce.cli.output import add_check_arguments, finish

EXAMPLE = "opreduce tf check saved_model/ --selection ops_to_register.h"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graphs", nargs="+", metavar="GRAPH", help="a GraphDef or a SavedModel, binary or text")
    add("--selection", required=True, metavar="FILE", help="an ops_to_register.h, by opreduce or by TensorFlow's tool")
    add("--kernels", metavar="FILE", help='JSON, [["Op", "KernelClass"], ...]: also check these kernels')
    add("--no_lowering", action="store_true", help="leave out the ops that a session lowers control flow and calls to")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(check(args.selection, args.graphs, kernels=args.kernels, lowering=not args.no_lowering), args)
