import argparse

from opreduce.api.convert import convert
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.progress import progress_bar
from opreduce.cli.project import project_targets
from opreduce.cli.reduction_arguments import (
    OR_PROJECT,
    add_kind_argument,
    add_target_argument,
    kind_of_build,
    options_of,
)
from opreduce.ort.models.recipe import STYLES
from opreduce.ort.options import OPTIMIZATION_LEVELS

EXAMPLE = "opreduce convert models/ --output_dir converted --target android-arm64 --ort_root onnxruntime"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"an .onnx model, or a folder of models {OR_PROJECT}")
    add(
        "-o",
        "--output_dir",
        dest="converted",
        metavar="DIR",
        help="where the .ort models go (default: beside each model)",
    )
    add("--ort_root", metavar="DIR", help="refuse a result that this checkout could not load")
    add_target_argument(parser)
    add_kind_argument(parser)
    add(
        "--provider",
        action="append",
        default=[],
        metavar="NAME",
        help="the build also has this provider, such as nnapi",
    )
    about_style = "optimize now, or as the model loads (default: runtime with a --provider, unless the build is basic)"
    add("--optimization_style", type=str.lower, choices=STYLES, help=about_style)
    add("--optimization_level", choices=OPTIMIZATION_LEVELS, help="how far to optimize (default: all)")
    add_check_arguments(parser)
    add("--dry_run", action="store_true", default=False, help="write nothing, and say what would be converted")


def run(args: argparse.Namespace) -> int:
    targets = project_targets(args, args.models, "at least one .onnx model")
    with progress_bar() as progress:
        if targets:
            from opreduce.api.project import convert_targets  # it loads PyYAML

            plan = convert_targets(targets, progress)
        else:
            plan = convert(
                args.models,
                args.converted,
                args.ort_root,
                options_of(args),
                build_kind=kind_of_build(args),
                optimization_style=args.optimization_style,
                progress=progress,
            )
    if args.dry_run:
        plan = plan._replace(summary=(*plan.summary, "nothing was written: this is a dry run"))
    return finish(plan, args)
