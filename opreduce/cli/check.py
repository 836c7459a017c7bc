import argparse
import sys

from opreduce.api.checks import check
from opreduce.cli.output import add_check_arguments, finish, warn
from opreduce.cli.progress import progress_bar
from opreduce.cli.project import project_target, project_targets
from opreduce.cli.reduction_arguments import (
    OR_PROJECT,
    add_kind_argument,
    add_model_arguments,
    given_options,
    kind_of_build,
    options_of,
)
from opreduce.core.errors import InputError
from opreduce.core.plan import Plan
from opreduce.ort.models.inputs import Progress
from opreduce.ort.project.finding import is_project_file

EXAMPLE = "opreduce check models/ --config required_ops.config --enable_type_reduction --format github"

_SWITCHES = {
    "--is_extended_minimal_build_or_higher": "the build is an extended minimal or a full one",
    "--tables_only": "the build is reduced with --tables_only",
    "--exact_types": "the build is reduced with --exact_types",
    "--allow_unknown_ops": "the application registers each op that the checkout lacks",
}
_WITH_LIBRARY = ("optimization_level", "allow_unknown_ops", "target")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"an .onnx or .ort model, or a folder of models {OR_PROJECT}")
    add(
        "--config",
        "--include_ops_by_config",
        action="append",
        default=[],
        metavar="FILE",
        help=f"the build's config {OR_PROJECT}",
    )
    about_library = "judge by the manifest in this built library, .aar, .apk, wheel or xcframework, which is not run"
    add("--library", metavar="FILE", help=about_library)
    add("--ort_root", metavar="DIR", help="judge by this checkout's kernels (default: by the config's text)")
    add_model_arguments(parser, about_types="the build reduces types")
    add("--provider", action="append", default=[], metavar="NAME", help="the build also has this provider, or all")
    add("--use_cuda", action="append_const", dest="provider", const="cuda", help="the build has the CUDA provider")
    add_kind_argument(parser)
    for flag, about in _SWITCHES.items():
        add(flag, action="store_true", help=about)
    add("--fingerprint", action="store_true", help="print only the fingerprint; findings go to standard error")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with progress_bar() as progress:
        plan = _plan(args, progress) if args.library is None else _plan_for_library(args, progress)
    if not args.fingerprint:
        return finish(plan, args)
    warn(plan.warnings)
    for finding in plan.findings:
        print(finding, file=sys.stderr)
    print(plan.facts["fingerprint"])
    return 1 if plan.findings else 0


def _plan_for_library(args: argparse.Namespace, progress: Progress | None) -> Plan:
    from opreduce.api.library import check_library

    flags = [name for name in ("config", "ort_root", "build_kind", "fingerprint", "provider") if getattr(args, name)]
    if flags := flags + [name for name in given_options(args) if name not in _WITH_LIBRARY]:
        raise InputError(f"--{flags[0]}", "does not go with --library, which says how it was built. Remove it.")
    target = project_target(args, args.models, "the models to check")
    if args.target and target is None:
        raise InputError("--target", "beside --library, only chooses the models of a project file. Remove it.")
    options = target.options if target else options_of(args)
    return check_library(
        target.shipped_models() if target else args.models,
        args.library,
        optimization_level=options.optimization_level,
        allow_unknown_ops=options.allow_unknown_ops,
        progress=progress,
    )


def _plan(args: argparse.Namespace, progress: Progress | None) -> Plan:
    """The project file supplies the models, the build, or both."""
    named = list(filter(is_project_file, [*args.models, *args.config]))
    models, configs = ([path for path in paths if path not in named] for paths in (args.models, args.config))
    if models and configs and not named:
        return check(
            models, configs, args.ort_root, options_of(args), build_kind=kind_of_build(args), progress=progress
        )
    targets = project_targets(args, named, "models and their --config")
    from opreduce.api.project import check_target, for_each  # it loads PyYAML

    return for_each(
        targets, lambda one: check_target(one._replace(configs=(*configs,) or one.configs), models, progress)
    )
