"""Finds the ops that run another op's code, and so its type list: Softmax transposes with Transpose's."""

import re

from opreduce.core.closure import closure
from opreduce.ort import upstream
from opreduce.ort.checkout import CPU
from opreduce.ort.tables.decide import Selection

_CLASS = re.compile(r"\n(?:class|struct) (\w+)[^;{]*\{")


def borrowing_ops(selection: Selection, path: str, lender: str) -> list[tuple[str, str]]:
    """The needed ops, other than the lender, whose kernels use the classes of the lender's file."""
    checkout, by_op = selection.registry.checkout, selection.registry.by_op
    files = set(checkout.provider_files(CPU))
    own = path.removesuffix(".cc")

    def text(unit: str) -> str:
        return "".join(checkout.text(unit + suffix) for suffix in (".h", ".cc") if unit + suffix in files)

    def users(unit: str) -> list[str]:
        if unit + ".h" not in files:
            return []
        if unit == own:
            classes = "|".join(_CLASS.findall(text(own))) or lender
            uses = re.compile(rf"(?:{classes})(?:<[^<>;]*>)?::|public (?:{classes})\b")
            return [user for user in checkout.includers(unit) if uses.search(text(user))]
        # Code in a helper's header runs in each file that includes it. A kernel's includers mostly want other parts.
        return [] if upstream.KERNEL_BUILDER in text(unit) else checkout.includers(unit)

    units = [unit + ".cc" for unit in closure([own], users) if unit + ".cc" in files]
    needed = [op for op in by_op if op[1] != lender and selection.needs.of(*op)]
    named = [op for op in needed if any(op[1] in checkout.text(unit) for unit in units)]
    kernels = {op: [one.kernel for one in by_op[op] if one.provider == CPU] for op in named}
    for unit in units:
        if wanted := [kernel for op in named if op[1] in checkout.text(unit) for kernel in kernels[op]]:
            selection.definitions.read(unit, wanted)
    return [
        op
        for op in named
        if any(found.source.path in units for kernel in kernels[op] for found in selection.definitions.of(kernel))
    ]
