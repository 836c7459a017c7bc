"""opreduce size"""

import argparse
import sys

from opreduce.api.size import SIZE_FORMATS, measure_size, render_size
from opreduce.cli.output import emit, warn
from opreduce.cli.project import project_targets
from opreduce.cli.reduction_arguments import OR_PROJECT
from opreduce.core.amounts import byte_count
from opreduce.core.errors import InputError, excerpt
from opreduce.ort.project.finding import is_project_file
from opreduce.size.as_tables import print_coloured
from opreduce.size.summary import budget_name

EXAMPLE = "opreduce size libonnxruntime.so --map libonnxruntime.map --format html > size.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "library",
        nargs="?",
        metavar="LIBRARY",
        help=f"a built library, or an .aar, .apk, wheel or xcframework {OR_PROJECT}",
    )
    parser.add_argument(
        "--target", metavar="NAME", help="the target of the project file whose library and budgets count"
    )
    parser.add_argument("--abi", metavar="NAME", help="measure only this ABI of an archive, such as arm64-v8a")
    parser.add_argument("--map", metavar="FILE", help="the linker map, to split up a stripped library")
    parser.add_argument("--against", metavar="OTHER", help="an earlier library to compare with")
    parser.add_argument("--against_map", metavar="FILE", help="the linker map of the earlier library")
    parser.add_argument("--budget", metavar="BYTES", type=_bytes, help="exit 1 above this size: 1500000, 1.5MB, 900KiB")
    for name in ("gzip", "brotli"):
        parser.add_argument(f"--{name}_budget", metavar="BYTES", type=_bytes, help=f"exit 1 above this size as {name}")
    parser.add_argument("--compressed", action="store_true", help="give gzip and brotli sizes, however long it takes")
    parser.add_argument("--ort_root", metavar="DIR", help="the checkout, to place names and helpers more exactly")
    parser.add_argument("--plan", metavar="FILE", help="the saved 'reduce --format json', to say why each op is there")
    parser.add_argument("--format", choices=SIZE_FORMATS, default="text", help="the report (default: text)")
    parser.add_argument(
        "--top", metavar="N", type=_count, default=20, help="the most rows in a table (default: 20; 0: all)"
    )


def run(args: argparse.Namespace) -> int:
    if args.against_map is not None and args.against is None:
        raise InputError("opreduce size", "--against_map is the map of another library. Name that one with --against.")
    return max(_report(one) for one in _measurements(args))


def _measurements(args: argparse.Namespace) -> list[argparse.Namespace]:
    """The arguments for each library: as given, or else completed from each target of the project."""
    named = [args.library] if args.library and is_project_file(args.library) else []
    if args.library and not named and not args.target:
        return [args]
    flags = argparse.Namespace(**vars(args) | {"library": None}) if named else args
    targets = project_targets(flags, named, "a library")
    from opreduce.ort.project.loading import only_target  # it loads PyYAML
    from opreduce.ort.project.syntax import BUDGETS

    # A budget that cannot be measured must not pass.
    measured = [one for one in targets if one.library or any(getattr(one, key) is not None for key in BUDGETS)]
    if lacking := next((one for one in measured or targets if one.library is None), None):
        raise lacking.lacks("library")
    if args.format in ("json", "html") or args.against or args.map or args.plan or args.abi:
        only_target(measured)
    keys = ("library", "map", "ort_root", *BUDGETS)
    return [argparse.Namespace(**vars(args) | {key: getattr(one, key) for key in keys}) for one in measured]


def _report(args: argparse.Namespace) -> int:
    report = measure_size(
        args.library,
        link_map=args.map,
        against=args.against,
        against_map=args.against_map,
        budget=args.budget,
        ort_root=args.ort_root,
        plan=args.plan,
        abi=args.abi,
        compressed=args.compressed,
        gzip_budget=args.gzip_budget,
        brotli_budget=args.brotli_budget,
    )
    warn(report.warnings)
    if args.format == "text" and sys.stdout.isatty():
        print_coloured(report, args.top)
    else:
        emit(render_size(report, args.format, top=args.top))
    for use in report.budget_uses:
        if use.is_over:
            subject = f"{excerpt(use.abi.name)} is" if report.member else "is"
            excess = f"{use.used - use.budget:,} bytes over its {budget_name(use)}"
            print(f"{args.library}: {subject} {excess}.", file=sys.stderr)
    return int(report.over_budget)


def _bytes(text: str) -> int:
    try:
        return byte_count(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a count; write 0 for all rows")
    return int(text)
