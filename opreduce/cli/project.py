"""When a command reads the project file. PyYAML and the file's reader load only then."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opreduce.cli.reduction_arguments import given_options
from opreduce.core.errors import InputError
from opreduce.ort.checkout import checkout_around
from opreduce.ort.models.inputs import kind_of
from opreduce.ort.project.finding import PROJECT_FILE, is_project_file, project_around

if TYPE_CHECKING:
    from opreduce.ort.project.target import BuildTarget


def project_targets(args: argparse.Namespace, inputs: Sequence[str], wanted: str) -> "list[BuildTarget]":
    """The targets of a project file among the inputs or, without inputs, of the one around. Otherwise none.

    `wanted` is what the command needs, for the message when there is neither.
    """
    files = list(filter(is_project_file, inputs))
    if inputs and not files:
        return []
    if len(files) > 1:
        raise InputError(files[1], "is a second project file. Name only one.")
    file = files[0] if files else project_around()
    if file is None:
        raise InputError("opreduce", f"name {wanted}, or write an {PROJECT_FILE} with 'opreduce init MODEL...'.")
    from opreduce.ort.project.loading import load_targets
    from opreduce.ort.project.syntax import BUDGETS, PATHS

    flags = given_options(args)
    keys = (*PATHS, *BUDGETS, "build_kind", "optimization_style")
    flags |= {key: value for key in keys if (value := getattr(args, key, None)) is not None}
    for path in (path for path in inputs if path != file):
        key = "configs" if kind_of(path) == "config" else "models"
        flags[key] = (*flags.get(key, ()), path)
    return load_targets(file, flags.pop("target", None), flags)


def project_target(args: argparse.Namespace, inputs: Sequence[str], wanted: str) -> "BuildTarget | None":
    """The same, for a command that serves one target at a time."""
    targets = project_targets(args, inputs, wanted)
    if not targets:
        return None
    from opreduce.ort.project.loading import only_target

    return only_target(targets)


def checkout_of(args: argparse.Namespace) -> str | None:
    """--ort_root, or else the checkout around the current folder, or else the project's."""
    root: str | None = checkout_around() if args.ort_root is None else args.ort_root
    if root is not None or (file := project_around()) is None:
        return root
    from opreduce.ort.project.loading import load_targets

    roots = {target.checkout().root for target in load_targets(file, None, {})}
    if len(roots) > 1:
        raise InputError(file, "names several checkouts. Choose one with --ort_root.")
    return roots.pop()
