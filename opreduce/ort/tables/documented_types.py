"""The types of each CPU kernel, from the table that a checkout generates. Many definitions do not spell them out."""

import re

from opreduce.ort import upstream
from opreduce.ort.checkout import Checkout
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.tables.kernel_definitions import Constraints

_DOMAIN = re.compile(r"\|\*\*Operator Domain:\*\* \*([\w.]+)\*")
_ROW = re.compile(r"\|(\w*)\|[^|]*\|\[?(\d{1,9})[^|]*\|([^|]*)\|")
_CONSTRAINT = re.compile(r"\*\*(\w+)\*\* = ([^<]*)")


def documented_types(checkout: Checkout) -> dict[tuple[str, str, int], Constraints]:
    """By domain, op and first opset. Empty if the checkout has no such table."""
    path = upstream.KERNEL_DOCS
    section = checkout.has(path) and upstream.KERNEL_DOCS_FOR_CPU.search(checkout.text(path))
    found: dict[tuple[str, str, int], Constraints] = {}
    domain = op = ""
    for line in section[1].splitlines() if section else ():
        if heading := _DOMAIN.match(line):
            domain = heading[1]
        elif row := _ROW.match(line):
            op = row[1] or op  # only an op's first row names it
            found[domain, op, int(row[2])] = {name: _tensor_types(text) for name, text in _CONSTRAINT.findall(row[3])}
    return found


def _tensor_types(listed: str) -> frozenset[str] | None:
    return frozenset(filter(None, map(canonical_type, listed.split(",")))) or None
