import argparse

from opreduce.api.project import init
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.cli.reduction_arguments import add_kind_argument, kind_of_build
from opreduce.ort.targets import TARGETS

EXAMPLE = "opreduce init models/ --build_kind basic --enable_type_reduction --target android-arm64 --target wasm"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="an .onnx or .ort model, a folder of models, or a config")
    add("--ort_root", metavar="DIR", help="the checkout (default: onnxruntime/, here or in third_party/ or external/)")
    add("--target", action="append", default=[], metavar="NAME", help=f"add a target: {', '.join(TARGETS)}")
    add_kind_argument(parser)
    add("--enable_type_reduction", action="store_true", help="also drop the element types that no input needs")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    plan = init(
        args.inputs,
        args.ort_root,
        platforms=args.target,
        build_kind=kind_of_build(args),
        enable_type_reduction=args.enable_type_reduction,
    )
    return finish(plan, args)
