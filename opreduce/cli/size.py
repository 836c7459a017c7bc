"""opreduce size"""

import argparse
import re
import sys
from decimal import Decimal

from opreduce.api.size import SIZE_FORMATS, measure_size, render_size
from opreduce.cli.output import emit, warn
from opreduce.core.errors import InputError, excerpt
from opreduce.size.as_tables import print_coloured
from opreduce.size.summary import budget_name

EXAMPLE = "opreduce size libonnxruntime.so --map libonnxruntime.map --format html > size.html"

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_AMOUNT = re.compile(r"(\d{1,15}|\d{1,3}(?:[,_]\d{3}){1,4})(\.\d{1,9})?\s*([a-z]*)", re.ASCII)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("library", metavar="LIBRARY", help="a built library, or an .aar, .apk, wheel or xcframework")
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
    match = _AMOUNT.fullmatch(text.strip().lower())
    if match and match[3] in _UNITS:
        whole, fraction, unit = match[1], match[2] or "", _UNITS[match[3]]
        # "1.500" bytes and "1,500 MB" each mean two things.
        if not (fraction if unit == 1 else whole.count(",") == 1):
            return int(Decimal(whole.replace(",", "") + fraction) * unit)
    raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a clear size; write 1500000, 1.5MB or 1465KiB")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{excerpt(text)} is not a count; write 0 for all rows")
    return int(text)
