import argparse

from opreduce.api.ort import restore
from opreduce.cli.output import add_plan_arguments, finish

EXAMPLE = "opreduce restore --ort_root onnxruntime"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ort_root", metavar="DIR", help="the checkout (default: the one around the current folder)")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(restore(args.ort_root), args)
