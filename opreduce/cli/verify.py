"""opreduce verify"""

import argparse
import math

from opreduce.api.verify import VerifyOptions, verify
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.progress import progress_bar
from opreduce.cli.project import project_target
from opreduce.cli.reduction_arguments import OR_PROJECT
from opreduce.core.errors import excerpt
from opreduce.ort.project.finding import is_project_file
from opreduce.ort.verify.options import DEFAULTS, HALF_TOLERANCE, RELATIVE_TOLERANCE, TOLERANCE

EXAMPLE = "opreduce verify build/MinSizeRel/libonnxruntime.so model.ort --dim sequence_length=128"

_NUMBER_LIMIT = 10**6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "library",
        nargs="?",
        metavar="LIBRARY",
        help=f"a shared library, a .wasm file, a wheel, or the folder of an onnxruntime package {OR_PROJECT}",
    )
    add("models", nargs="*", metavar="MODEL", help=f"an .onnx or .ort model, or a folder of models {OR_PROJECT}")
    add("--target", metavar="NAME", help="the target of the project file whose library and models are meant")
    add("--reference", metavar="LIBRARY", help="compare outputs with this one's (default: the onnxruntime package's)")
    add("--inputs", metavar="FILE", help="an .npz file with an array for each input; those that it lacks are made up")
    add(
        "--dim",
        action="append",
        default=[],
        type=_dimension,
        metavar="NAME=SIZE",
        help="the size of a dynamic dimension (default: 1 for a batch, 16 for most others)",
    )
    add(
        "--seed",
        type=_whole_number,
        default=DEFAULTS.seed,
        metavar="N",
        help="the seed of the made-up inputs (default: 0)",
    )
    for flag, kind, default in (("--atol", "absolute", TOLERANCE), ("--rtol", "relative", RELATIVE_TOLERANCE)):
        defaults = f"default: {default:g}; {HALF_TOLERANCE:g} for 16-bit floats"
        add(flag, type=_number, metavar="X", help=f"the {kind} tolerance of float outputs ({defaults})")
    add(
        "--timeout",
        type=_number,
        default=DEFAULTS.timeout,
        metavar="SECONDS",
        help=f"a model that takes longer to load and run counts as a hang (default: {DEFAULTS.timeout:g})",
    )
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = VerifyOptions(dict(args.dim), args.seed, args.atol, args.rtol, args.timeout)
    library, models = _subjects(args)
    with progress_bar() as progress:
        plan = verify(library, models, options, reference=args.reference, inputs=args.inputs, progress=progress)
    return finish(plan, args)


def _subjects(args: argparse.Namespace) -> tuple[str, list[str]]:
    """The library and the models. A project file may stand in the place of either."""
    named = [args.library] if args.library and is_project_file(args.library) else []
    target = project_target(args, named or args.models, "a library and its models")
    if target is None:
        return args.library, args.models
    library = target.library if named or not args.library else args.library
    if library is None:
        raise target.lacks("library")
    return library, args.models if named and args.models else target.shipped_models()


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not NAME=SIZE, such as sequence_length=128")
    return name.strip(), _whole_number(size)


def _whole_number(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a whole number, such as 128")
    return int(text)


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= _NUMBER_LIMIT:
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a number from 0 to {_NUMBER_LIMIT}, such as 0.5")
    return number
