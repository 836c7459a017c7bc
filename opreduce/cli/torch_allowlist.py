import argparse

from opreduce.api.torch import allowlist
from opreduce.cli.output import add_check_arguments, finish
from opreduce.cli.torch_help import TRAIN_HELP

EXAMPLE = "opreduce torch allowlist --root-ops root_ops.yaml --op-dependency op_deps.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--root_ops", required=True, metavar="FILE", help="a YAML list of the ops that models call, or a model")
    add("--op_dependency", metavar="FILE", help="the YAML graph of the ops that ops call (default: none)")
    add("--train", action="store_true", help=TRAIN_HELP)
    add("--why", metavar="OP", help="print the chain from a root to this op")
    add_check_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return finish(allowlist(args.root_ops, args.op_dependency, train=args.train, why=args.why), args)
