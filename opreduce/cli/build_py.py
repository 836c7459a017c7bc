"""What a hooked build.py calls. Hooked scripts import `reducer` by this name, so it must stay."""

import argparse
import os
import platform
import shlex
import sys
from collections.abc import Callable
from typing import Any

from opreduce.api.ort import reduce
from opreduce.cli import Parser, guarded, with_underscores
from opreduce.cli.output import show, warn
from opreduce.cli.project import project_targets
from opreduce.cli.reduction_arguments import add_reduction_arguments, inputs_of, options_of
from opreduce.cmake import script
from opreduce.cmake.folder import CHAINED_INCLUDE
from opreduce.core.errors import InputError
from opreduce.core.generated import generated_file
from opreduce.core.plan import Plan
from opreduce.core.writer import write
from opreduce.ort import upstream
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.extensions import extensions_config
from opreduce.ort.config.parser import CONFIG
from opreduce.ort.models.inputs import read_needs
from opreduce.ort.step.folder import PROJECT_INCLUDE, OrtFolder
from opreduce.ort.step.retried import retry_builds_of
from opreduce.ort.targets import target_of

FLAGS = "OPREDUCE_FLAGS"


def reducer(build_py: str, build_args: argparse.Namespace, cmake_defines: list[str] | None) -> Callable[..., Plan]:
    """A stand-in for `reduce_ops`, which also adds our CMake file to the definitions that build.py passes on."""
    root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(build_py))))
    users_input = getattr(build_args, upstream.CONFIG_ARGUMENT, None)  # before `_with_extensions` replaces it
    if getattr(build_args, "build", False):
        retry_builds_of(sys._getframe(1).f_globals)  # scripts that are hooked already do not pass their globals

    def reduce_ops(
        config_path: str,
        build_dir: str | None = None,
        enable_type_reduction: bool = False,
        use_cuda: bool = False,
        is_extended_minimal_build_or_higher: bool = False,
    ) -> Plan:
        plans = []

        def run() -> int:
            args = _extra_flags(root)
            args.enable_type_reduction |= enable_type_reduction
            args.is_extended_minimal_build_or_higher |= is_extended_minimal_build_or_higher
            if use_cuda:
                args.provider.append("cuda")
            args.provider += _enabled_providers(Checkout(root), build_args)
            args.ort_root, args.cmake_build_dir = root, build_dir
            plan, inputs = _reduce([users_input or config_path, *inputs_of(args)], args, build_args)
            plan = _with_extensions(plan, inputs, build_args)
            if build_dir is not None and cmake_defines is not None:
                plan = _with_loader(plan, OrtFolder(build_dir), cmake_defines)
            write(plan)
            warn(plan.warnings)
            show(plan, "text")
            plans.append(plan)
            return 0

        if status := guarded(run):
            sys.exit(status)
        return plans[0]

    return reduce_ops


def _reduce(inputs: list[str], args: argparse.Namespace, build_args: argparse.Namespace) -> tuple[Plan, list[str]]:
    """The plan, and the configs and models that it is made from."""
    targets = project_targets(args, inputs, "a config")
    if not targets:
        return reduce(inputs, args.ort_root, args.cmake_build_dir, options_of(args)), inputs
    from opreduce.api.project import reduce_targets  # it loads PyYAML
    from opreduce.ort.project.loading import only_target

    built = _platform(vars(build_args))
    fitting = [one for one in targets if one.options.target == built]
    general = [one for one in targets if one.options.target is None]
    target = only_target(fitting or general or targets, f'{FLAGS}="--target NAME"')
    return reduce_targets([target]), target.inputs()


def _extra_flags(root: str) -> argparse.Namespace:
    parser = Parser(prog="opreduce reduce", allow_abbrev=False, add_help=False)
    add_reduction_arguments(parser)
    try:
        words = shlex.split(os.environ.get(FLAGS, "").replace("\\", "\\\\" if os.name == "nt" else "\\"))
        args = parser.parse_intermixed_args(with_underscores(words))
    except (ValueError, InputError) as error:
        raise InputError(FLAGS, getattr(error, "cause", f"{error}. Correct its quotes.")) from None
    for name in ("inputs", "include_ops_by_config", "api_used_by"):
        setattr(args, name, [_as_meant(path, root) for path in getattr(args, name)])
    return args


def _as_meant(path: str, root: str) -> str:
    """The packaging scripts run build.py in the checkout. PWD then still names the folder of the user's shell."""
    shell = os.environ.get("PWD", "")
    was_moved = os.path.isdir(shell) and os.path.samefile(root, ".") and not os.path.samefile(shell, ".")
    if os.path.isabs(path) or not was_moved:
        return path
    places = (os.path.abspath(os.path.join(os.path.realpath(folder), path)) for folder in (shell, root))
    found = list(filter(os.path.exists, places))
    if not found:
        raise InputError(FLAGS, f"{path} is neither in {shell} nor in {root}. Give its absolute path.")
    if not os.path.samefile(found[0], found[-1]):
        raise InputError(FLAGS, f"{path} could be {found[0]} or {found[1]}. Give its absolute path.")
    print(f"{FLAGS}: {path} is {found[0]}", file=sys.stderr)
    return found[0]


def _platform(flags: dict[str, Any]) -> str | None:
    """What build.py builds for, as far as its flags tell."""
    if flags.get("build_wasm"):
        return "wasm"
    if flags.get("android"):
        return target_of("android", flags.get("android_abi", ""))
    if flags.get("ios") or flags.get("macos"):
        return target_of("ios" if flags.get("ios") else "macos", flags.get("osx_arch", ""))
    processor = next((name for name in ("arm64", "arm", "x86") if flags.get(name)), platform.machine())
    return target_of(platform.system(), processor)


def _enabled_providers(checkout: Checkout, build_args: argparse.Namespace) -> list[str]:
    # The folder of --use_jsep is js.
    flags = [name.removeprefix("use_") for name, value in vars(build_args).items() if value and name.startswith("use_")]
    return [name for flag in flags for name in {flag, flag.removesuffix("ep")} if checkout.table_files(name)]


def _with_extensions(plan: Plan, inputs: list[str], build_args: argparse.Namespace) -> Plan:
    """build.py goes on to hand its input to onnxruntime-extensions, so that is replaced by a config which it reads."""
    if not getattr(build_args, upstream.EXTENSIONS_ARGUMENT, None):
        return plan
    text = extensions_config(read_needs(inputs, with_types=False, optimization_level="disable"))
    path = os.path.abspath(os.path.join(build_args.build_dir, "op_reduction.extensions.config"))
    setattr(build_args, upstream.CONFIG_ARGUMENT, path)
    return plan._replace(edits=(*plan.edits, generated_file(path, text, CONFIG, inputs)))


def _with_loader(plan: Plan, folder: OrtFolder, defines: list[str]) -> Plan:
    named = [define for define in defines if define.partition("=")[0].partition(":")[0] == PROJECT_INCLUDE]
    own = named[-1].partition("=")[2] if named else folder.cached_project_include()
    defines[:] = [define for define in defines if define not in named]
    defines += [f"{CHAINED_INCLUDE}={own}"] if own and not folder.is_ours(own) else []
    loader = folder.loader_edit()
    defines.append(f"{PROJECT_INCLUDE}={script.path(loader.path)}")
    return plan._replace(edits=(*plan.edits, loader), instructions=())
