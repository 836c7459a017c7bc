import argparse
import os

from opreduce.api.diff import DIFF_FORMATS, diff, render_diff
from opreduce.cli.output import emit, warn
from opreduce.cli.progress import progress_bar
from opreduce.cli.project import project_target
from opreduce.cli.reduction_arguments import OR_PROJECT, add_model_arguments, options_of

EXAMPLE = "opreduce diff required_ops.config models/ --ort_root onnxruntime --enable_type_reduction --format markdown"

_SIDE = "a config, a model, a folder of models, a project file, a reduced build folder or a built library"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help=f"before the change: {_SIDE}")
    add("new", nargs="?", metavar="NEW", help=f"after the change: {_SIDE} {OR_PROJECT}")
    add(
        "--ort_root", metavar="DIR", help="the checkout whose kernels are compared (default: a project's or a folder's)"
    )
    add_model_arguments(parser, about_types="compare the kernels of builds that reduce types")
    add("--provider", action="append", default=[], metavar="NAME", help="also compare this provider's kernels, or all")
    add("--abi", metavar="NAME", help="the library that is meant, in an archive whose libraries differ")
    add("--format", choices=DIFF_FORMATS, default="text", help="the report (default: text)")


def run(args: argparse.Namespace) -> int:
    # A build folder on one side picks the project's target on the other.
    args.cmake_build_dir = next(filter(os.path.isdir, filter(None, (args.old, args.new))), None)
    old, new = (project_target(args, [side] if side else [], "OLD and NEW") for side in (args.old, args.new))
    options = options_of(args)
    if old or new:
        options = options._replace(target=None, providers=())  # the project's targets have taken them in
    with progress_bar() as progress:
        plan = diff(old or args.old, new or args.new, args.ort_root, options, progress, abi=args.abi)
    warn(plan.warnings)
    emit(render_diff(plan, args.format))
    return 0
