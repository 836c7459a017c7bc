"""The flags that describe a reduction, for `reduce` and `explain`."""

import argparse
from typing import Any

from opreduce.ort.options import OPTIMIZATION_LEVELS, BuildKind, Options
from opreduce.ort.targets import TARGETS

OR_PROJECT = "(default: from opreduce.yaml)"


def add_root_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ort_root", metavar="DIR", help="the checkout (default: the one around the current folder)")


def add_target_argument(parser: argparse.ArgumentParser) -> None:
    about = f"a target of the project file, or the only platform to cover: {', '.join(TARGETS)} (default: all of them)"
    parser.add_argument("--target", metavar="NAME", help=about)


def add_kind_argument(parser: argparse.ArgumentParser) -> None:
    about = "a basic or extended minimal build, or a full one (default: any of them)"
    parser.add_argument("--build_kind", choices=[kind.value for kind in BuildKind], help=about)


def add_model_arguments(parser: argparse.ArgumentParser, about_types: str) -> None:
    """The flags that decide what a model needs."""
    add = parser.add_argument
    add("--enable_type_reduction", "--enable_reduced_operator_type_support", action="store_true", help=about_types)
    about_level = "the highest level that the application loads .onnx models at (default: all)"
    add("--optimization_level", choices=OPTIMIZATION_LEVELS, help=about_level)
    add_target_argument(parser)


def add_reduction_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help=f"a config, an .onnx or .ort model, or a folder of models {OR_PROJECT}",
    )
    add(
        "--include_ops_by_config",
        action="append",
        default=[],
        metavar="FILE",
        help="a config, a model or a folder of models, under build.py's name for the flag",
    )
    add_root_argument(parser)
    add("--cmake_build_dir", metavar="DIR", help="the folder that holds, or will hold, CMakeCache.txt")
    add_model_arguments(parser, about_types="also drop the element types that no input needs")
    add(
        "--provider",
        action="append",
        default=[],
        metavar="NAME",
        help="also reduce the kernels of this execution provider, such as xnnpack, or all",
    )
    add("--use_cuda", action="append_const", dest="provider", const="cuda", help="the build has the CUDA provider")
    add("--is_extended_minimal_build_or_higher", action="store_true", help="for any build but a basic minimal one")
    add("--tables_only", action="store_true", help="reduce only the kernel tables and types, as upstream's script does")
    add("--allow_unknown_ops", action="store_true", help="take a name that looks like a typo for a custom op")
    add("--exact_types", action="store_true", help="also drop the types that the runtime keeps for any model")
    about_api = "the application's sources: C API functions that they never name are dropped"
    add("--api_used_by", nargs="+", action="extend", default=[], metavar="PATH", help=about_api)
    add("--smallest", action="store_true", help="give up all that the inputs do not use, and list it")
    add("--enable", action="append", default=[], metavar="PASS", help="run one of the rewrites that --smallest adds")
    add("--skip", action="append", default=[], metavar="PASS", help="do without one rewrite or build step, by its name")
    add("--keep", action="append", default=[], metavar="SYMBOL_OR_FILE", help="keep a C++ function, or a file unedited")


def inputs_of(args: argparse.Namespace) -> list[str]:
    return [*args.inputs, *args.include_ops_by_config]


def kind_of_build(args: argparse.Namespace) -> BuildKind | None:
    return BuildKind(args.build_kind) if args.build_kind else None


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of Options that the command line sets."""
    flags = vars(args) | {"providers": getattr(args, "provider", None)}
    given = {name: flags[name] for name in Options._fields if flags.get(name)}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}


def options_of(args: argparse.Namespace) -> Options:
    return Options(**given_options(args))
