import argparse
import sys

from opreduce.api.models import config
from opreduce.cli.output import emit, warn
from opreduce.cli.progress import progress_bar
from opreduce.cli.reduction_arguments import add_model_arguments
from opreduce.core.writer import write

EXAMPLE = "opreduce config models/ --enable_type_reduction -o required_ops.config"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="an .onnx or .ort model, a folder of models, or a config to merge")
    add("-o", "--output", metavar="FILE", help="the config to write (default: standard output)")
    add_model_arguments(parser, about_types="also list the element types that each op needs")
    add(
        "--ort_root", metavar="DIR", help="the checkout to be built, in case the onnxruntime package is another release"
    )


def run(args: argparse.Namespace) -> int:
    output = None if args.output == "-" else args.output
    with progress_bar() as progress:
        plan = config(
            args.inputs,
            output,
            enable_type_reduction=args.enable_type_reduction,
            optimization_level=args.optimization_level,
            ort_root=args.ort_root,
            target=args.target,
            progress=progress,
        )
    warn(plan.warnings)
    if output is None:
        emit(str(plan.facts["config"]).encode(errors="surrogateescape"))
    else:
        write(plan)
        print(*plan.summary, sep="\n", file=sys.stderr)
    return 0
