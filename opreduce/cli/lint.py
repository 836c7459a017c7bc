import argparse

from opreduce.api.checks import lint
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.project import checkout_of

EXAMPLE = "opreduce lint --ort_root onnxruntime --provider cpu --provider cuda"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ort_root", metavar="DIR", help="the checkout (default: the one around the current folder)")
    add("--provider", action="append", default=[], metavar="NAME", help="check only this provider (default: all)")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(lint(checkout_of(args), args.provider), args)
