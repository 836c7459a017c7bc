import argparse

from opreduce.api.torch import reduce
from opreduce.cli.output import add_plan_arguments, finish

EXAMPLE = "opreduce torch reduce model.pte other.pte --executorch_root executorch --cmake_build_dir build"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="MODEL", help="a .pte or .bpte, or a list of further ExecuTorch ops")
    add("--executorch_root", required=True, metavar="DIR", help="the ExecuTorch checkout, which is not changed")
    add("--cmake_build_dir", required=True, metavar="DIR", help="the folder that you give to cmake -B")
    add("--all_dtypes", action="store_true", help="keep every dtype of the selected ops' kernels")
    add("--all_sources", action="store_true", help="compile every kernel source file as it is")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = {"all_dtypes": args.all_dtypes, "all_sources": args.all_sources}
    return finish(reduce(args.inputs, args.executorch_root, args.cmake_build_dir, **options), args)
