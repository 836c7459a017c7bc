import argparse

from opreduce.api.tf import check
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.tf_arguments import add_model_arguments, model_options

EXAMPLE = "opreduce tf check model.tflite --selection main.cc"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    selection = "the C++ file that fills an op resolver, or an ops_to_register.h"
    parser.add_argument("--selection", required=True, metavar="FILE", help=selection)
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(check(args.selection, args.graphs, **model_options(args)), args)
