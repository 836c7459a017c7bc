import argparse

from opreduce.api.torch import read_selection, select
from opreduce.cli.output import add_plan_arguments, emit, finish, warn
from opreduce.cli.torch_help import INPUT_HELP, TRAIN_HELP
from opreduce.pytorch.select import selection_text, selection_warnings
from opreduce.pytorch.selection_files import WRITERS

EXAMPLE = "opreduce torch select model.pte --kind ops_list.txt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=INPUT_HELP)
    add("-o", "--output", action="append", default=[], metavar="FILE", help="a file to write (default: stdout)")
    add("--kind", choices=WRITERS, help="what to write (default: by the output's name; selected_operators.yaml)")
    add("--op_dependency", metavar="FILE", help="add the ops that this YAML graph says are called")
    add("--train", action="store_true", help=TRAIN_HELP)
    add(
        "--schemas",
        action="append",
        default=[],
        metavar="PATH",
        help="take ops' overloads from this list of schemas, or these C++ sources",
    )
    add("--trust_dumps", action="store_true", help="select from IR dumps alone, though they can be incomplete")
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("op_dependency", "train", "schemas", "trust_dumps")}
    if args.output or args.format not in (None, "diff"):
        return finish(select(args.inputs, args.output, kind=args.kind, **options), args)
    selection, kind = read_selection(args.inputs, **options), args.kind or "selected_operators.yaml"
    text = selection_text(selection, kind)
    warn(selection_warnings(selection, {kind}))
    emit(text.encode())
    return 0
