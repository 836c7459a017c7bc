import argparse
import sys

from opreduce.api.models import config
from opreduce.cli.output import emit, warn
from opreduce.cli.progress import progress_bar
from opreduce.cli.project import project_target
from opreduce.cli.reduction_arguments import OR_PROJECT, add_model_arguments, options_of
from opreduce.core.writer import write

EXAMPLE = "opreduce config models/ --enable_type_reduction -o required_ops.config"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help=f"an .onnx or .ort model, a folder of models, or a config to merge {OR_PROJECT}",
    )
    add("-o", "--output", metavar="FILE", help="the config to write (default: standard output)")
    add_model_arguments(parser, about_types="also list the element types that each op needs")
    add(
        "--ort_root", metavar="DIR", help="the checkout to be built, in case the onnxruntime package is another release"
    )


def run(args: argparse.Namespace) -> int:
    output = None if args.output == "-" else args.output
    inputs, ort_root, options = args.inputs, args.ort_root, options_of(args)
    if target := project_target(args, inputs, "at least one model or config"):
        # The project's configs are left out, since one of them may be the output.
        inputs, ort_root, options = target.shipped_models(), target.ort_root, target.options
        inputs += target.flags.get("configs", ())
    with progress_bar() as progress:
        plan = config(
            inputs,
            output,
            enable_type_reduction=options.enable_type_reduction,
            optimization_level=options.optimization_level,
            ort_root=ort_root,
            target=options.target,
            progress=progress,
        )
    warn(plan.warnings)
    if output is None:
        emit(str(plan.facts["config"]).encode(errors="surrogateescape"))
    else:
        write(plan)
        print(*plan.summary, sep="\n", file=sys.stderr)
    return 0
