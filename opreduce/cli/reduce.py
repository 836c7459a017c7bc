import argparse

from opreduce.api.ort import reduce
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.cli.progress import progress_bar
from opreduce.cli.project import project_targets
from opreduce.cli.reduction_arguments import add_reduction_arguments, inputs_of, options_of

EXAMPLE = "opreduce reduce model.ort --ort_root onnxruntime --cmake_build_dir build/MinSizeRel --enable_type_reduction"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reduction_arguments(parser)
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    targets = project_targets(args, inputs_of(args), "at least one config or model")
    with progress_bar() as progress:
        if not targets:
            folder = args.cmake_build_dir
            plan = reduce(inputs_of(args), args.ort_root, folder, options_of(args), progress, preview=args.dry_run)
        else:
            from opreduce.api.project import reduce_targets  # it loads PyYAML

            plan = reduce_targets(targets, progress, preview=args.dry_run)
    return finish(plan, args)
