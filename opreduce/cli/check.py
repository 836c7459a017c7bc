import argparse
import sys

from opreduce.api.checks import check
from opreduce.api.ort import Options
from opreduce.cli.output import add_check_arguments, finish, warn
from opreduce.cli.progress import progress_bar
from opreduce.ort.options import OPTIMIZATION_LEVELS

EXAMPLE = "opreduce check models/ --config required_ops.config --enable_type_reduction --format github"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="an .onnx or .ort model, or a folder of models")
    add(
        "--config", "--include_ops_by_config", action="append", required=True, metavar="FILE", help="the build's config"
    )
    add("--ort_root", metavar="DIR", help="judge by this checkout's kernels (default: by the config's text)")
    add(
        "--enable_type_reduction", "--enable_reduced_operator_type_support", action="store_true", help="check types too"
    )
    add("--optimization_level", choices=OPTIMIZATION_LEVELS, default="all", help="the highest that models load at")
    add("--provider", action="append", default=[], metavar="NAME", help="as for reduce")
    add("--use_cuda", action="append_const", dest="provider", const="cuda", help="the same as --provider cuda")
    for flag in ("--is_extended_minimal_build_or_higher", "--exact_types", "--allow_unknown_ops"):
        add(flag, action="store_true", help="as for reduce")
    add("--fingerprint", action="store_true", help="print only the fingerprint; findings go to standard error")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name in Options._fields}
    with progress_bar() as progress:
        options = Options(**flags, providers=tuple(args.provider))
        plan = check(args.models, args.config, args.ort_root, options, progress=progress)
    if not args.fingerprint:
        return finish(plan, args)
    warn(plan.warnings)
    for finding in plan.findings:
        print(finding, file=sys.stderr)
    print(plan.facts["fingerprint"])
    return 1 if plan.findings else 0
