import argparse

from opreduce.api.ort import explain
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.reduction_arguments import add_reduction_arguments, options_of

EXAMPLE = "opreduce explain Softmax --cmake_build_dir build/MinSizeRel"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="an op, such as Conv or com.microsoft:Gelu")
    add_reduction_arguments(parser)
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    inputs = [*args.inputs, *args.include_ops_by_config]
    return finish(explain(args.op, inputs, args.ort_root, args.cmake_build_dir, options_of(args)), args)
