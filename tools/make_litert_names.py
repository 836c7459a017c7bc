"""Regenerates LiteRT's names.tsv: `python -m tools.make_litert_names TFLITE_MICRO_ROOT`."""

import sys

from opreduce.core.plan import Edit, Plan
from opreduce.core.writer import write
from opreduce.tensorflow.litert.names import TABLE, MicroOp, Op, checkout_names


def names_table(root: str) -> str:
    names = checkout_names(root)
    ops = [(str(code), Op(name)) for code, name in sorted(names.builtins.items())]
    ops += [("custom", op) for op in sorted(names.micro) if op.is_custom]
    rows = ["# Builtin code, op, method of the Micro resolver, type-specific kernels, and their header."]
    for code, op in ops:
        micro = names.micro.get(op, MicroOp(""))
        rows.append("\t".join([code, op.name, micro.method, " ".join(micro.variants), micro.header]).rstrip())
    return "\n".join([*rows, ""])


if __name__ == "__main__":
    write(Plan(edits=(Edit(TABLE, names_table(sys.argv[1]).encode()),)))
