import argparse
import os

from opreduce.api.ort import explain
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.project import project_target
from opreduce.cli.reduction_arguments import add_reduction_arguments, inputs_of, options_of
from opreduce.cmake.folder import GENERATED
from opreduce.ort.project.finding import project_around

EXAMPLE = "opreduce explain Softmax --cmake_build_dir build/MinSizeRel"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", help="an op, such as Conv or com.microsoft:Gelu")
    add_reduction_arguments(parser)
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    inputs, folder = inputs_of(args), args.cmake_build_dir
    asks_a_folder = not inputs and (folder or os.path.isdir(GENERATED) or not project_around())
    target = None if asks_a_folder else project_target(args, inputs, "configs or models")
    if target is None:
        plan = explain(args.op, inputs, args.ort_root, folder, options_of(args))
    else:
        plan = explain(args.op, target.inputs(), target.checkout().root, options=target.reduction_options())
    return finish(plan, args)
