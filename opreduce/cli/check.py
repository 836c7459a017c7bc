import argparse
import sys

from opreduce.api.checks import BuildKind, check
from opreduce.api.ort import Options
from opreduce.cli.output import add_check_arguments, finish, warn
from opreduce.cli.progress import progress_bar
from opreduce.cli.reduction_arguments import add_model_arguments

EXAMPLE = "opreduce check models/ --config required_ops.config --enable_type_reduction --format github"

_SWITCHES = {
    "--is_extended_minimal_build_or_higher": "the build is an extended minimal or a full one",
    "--tables_only": "the build is reduced with --tables_only",
    "--exact_types": "the build is reduced with --exact_types",
    "--allow_unknown_ops": "the application registers each op that the checkout lacks",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="an .onnx or .ort model, or a folder of models")
    add(
        "--config", "--include_ops_by_config", action="append", required=True, metavar="FILE", help="the build's config"
    )
    add("--ort_root", metavar="DIR", help="judge by this checkout's kernels (default: by the config's text)")
    add_model_arguments(parser, about_types="the build reduces types")
    add("--provider", action="append", default=[], metavar="NAME", help="the build also has this provider, or all")
    add("--use_cuda", action="append_const", dest="provider", const="cuda", help="the build has the CUDA provider")
    kinds = [kind.value for kind in BuildKind]
    add("--build_kind", choices=kinds, help="a basic or extended minimal build, or a full one (default: any of them)")
    for flag, about in _SWITCHES.items():
        add(flag, action="store_true", help=about)
    add("--fingerprint", action="store_true", help="print only the fingerprint; findings go to standard error")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name in Options._fields}
    with progress_bar() as progress:
        options = Options(**flags, providers=tuple(args.provider))
        kind = BuildKind(args.build_kind) if args.build_kind else None
        plan = check(args.models, args.config, args.ort_root, options, build_kind=kind, progress=progress)
    if not args.fingerprint:
        return finish(plan, args)
    warn(plan.warnings)
    for finding in plan.findings:
        print(finding, file=sys.stderr)
    print(plan.facts["fingerprint"])
    return 1 if plan.findings else 0
