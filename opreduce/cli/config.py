import argparse
import sys

from opreduce.api.models import config
from opreduce.cli.output import emit, warn
from opreduce.cli.progress import progress_bar
from opreduce.core.writer import write
from opreduce.ort.options import OPTIMIZATION_LEVELS

EXAMPLE = "opreduce config models/ --enable_type_reduction -o required_ops.config"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="an .onnx or .ort model, a folder of models, or a config to merge")
    add("-o", "--output", metavar="FILE", help="the config to write (default: standard output)")
    add("--enable_type_reduction", "--enable_reduced_operator_type_support", action="store_true", help="list types too")
    add("--optimization_level", choices=OPTIMIZATION_LEVELS, default="all", help="the highest that models load at")
    add("--ort_root", metavar="DIR", help="the checkout to be built, in case the wheel is of another release")


def run(args: argparse.Namespace) -> int:
    output = None if args.output == "-" else args.output
    with progress_bar() as progress:
        plan = config(
            args.inputs,
            output,
            enable_type_reduction=args.enable_type_reduction,
            optimization_level=args.optimization_level,
            ort_root=args.ort_root,
            progress=progress,
        )
    warn(plan.warnings)
    if output is None:
        emit(str(plan.facts["config"]).encode(errors="surrogateescape"))
    else:
        write(plan)
        print(*plan.summary, sep="\n", file=sys.stderr)
    return 0
