import argparse

from opreduce.api.ort import restore
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.cli.project import checkout_of
from opreduce.cli.reduction_arguments import add_root_argument

EXAMPLE = "opreduce restore --ort_root onnxruntime"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_root_argument(parser)
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(restore(checkout_of(args)), args)
