import argparse
from typing import cast

from opreduce.api.tf import op_defs
from opreduce.cli.output import add_plan_arguments, finish
from opreduce.tensorflow.op_structs import INCLUDE, NAMESPACE

EXAMPLE = "opreduce tf op-defs ops.pbtxt --graph saved_model/ -o tfdml/runtime_adapter/op_defs_core.h"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("op_list", nargs="?", metavar="OPLIST", help="an OpList, binary or text")
    add("--python", metavar="EXE", help="take the ops from this Python's TensorFlow, with no OpList")
    add(
        "-o",
        "--output",
        default="op_defs_core.h",
        metavar="FILE",
        help="the header (default: %(default)s), and its .cc",
    )
    add(
        "-n",
        "--op_name",
        action="append",
        default=[],
        metavar="OP",
        help="write only this op's struct; may be repeated",
    )
    add("--graph", action="append", default=[], help="only the ops of this GraphDef or SavedModel; may be repeated")
    add("--namespace", default=NAMESPACE, help="the C++ namespace of the structs (default: %(default)s)")
    add(
        "--include",
        default=INCLUDE,
        metavar="FILE",
        help="the header that the generated .cc includes (default: %(default)s)",
    )
    add_plan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = {"op_names": args.op_name, "graphs": args.graph, "namespace": args.namespace, "include": args.include}
    plan = op_defs(args.op_list, args.output, python=args.python, **options)
    drift = cast(dict[str, list[str]], plan.facts["drift"])
    if args.dry_run and drift and args.format in (None, "text"):
        # Other generators order and lay out their structs differently, so a diff would hide the drift.
        args.format = "text"
        plan = plan._replace(summary=(*(f"{kind:<8}{op}" for kind, ops in drift.items() for op in ops), *plan.summary))
    return finish(plan, args)
