import argparse

from opreduce.api.ort import hook
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.cli.project import checkout_of
from opreduce.cli.reduction_arguments import add_root_argument

EXAMPLE = "opreduce hook --ort_root onnxruntime"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_root_argument(parser)
    parser.add_argument("--remove", action="store_true", help="take the hook out of build.py again")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(hook(checkout_of(args), remove=args.remove), args)
