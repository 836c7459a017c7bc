import argparse

from opreduce.api.ort import reduce
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.cli.progress import progress_bar
from opreduce.cli.reduction_arguments import add_reduction_arguments, inputs_of, options_of

EXAMPLE = "opreduce reduce model.ort --ort_root onnxruntime --cmake_build_dir build/MinSizeRel --enable_type_reduction"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reduction_arguments(parser)
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    is_made_up = args.dry_run and args.cmake_build_dir is None
    build_dir = "BUILD_DIR" if is_made_up else args.cmake_build_dir
    with progress_bar() as progress:
        plan = reduce(inputs_of(args), args.ort_root, build_dir, options_of(args), progress)
    return finish(plan._replace(instructions=()) if is_made_up else plan, args)
