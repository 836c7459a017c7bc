import argparse

from opreduce.api.tf import KINDS, select
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.cli.tf_arguments import add_model_arguments, model_options

EXAMPLE = "opreduce tf select model.tflite --kind micro_op_resolver.h --tflite_root tflite-micro"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="the file to write (default: the name of its kind)")
    add("--kind", choices=KINDS, help="for TFLite Micro, LiteRT or TensorFlow (default: by the models and the output)")
    add("--keep", action="append", default=[], metavar="OP", help="also keep this TensorFlow op")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(select(args.graphs, args.output, kind=args.kind, keep=args.keep, **model_options(args)), args)
