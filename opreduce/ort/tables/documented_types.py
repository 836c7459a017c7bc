"""The types of each CPU kernel, from the table that a checkout generates. Many definitions do not spell them out."""

import re

from opreduce.ort import upstream
from opreduce.ort.checkout import Checkout
from opreduce.ort.onnx_types import ALL_TYPES, canonical_type
from opreduce.ort.tables.kernel_definitions import Constraints

_DOMAIN = re.compile(r"\|\*\*Operator Domain:\*\* \*([\w.]+)\*")
_ROW = re.compile(r"\|(\w*)\|[^|]*\|\[?(\d{1,9})[^|]*\|([^|]*)\|")
_CONSTRAINT = re.compile(r"\*\*(\w+)\*\* = ([^<]*)")


def documented_types(checkout: Checkout) -> dict[tuple[str, str, int], Constraints]:
    """The tensors' types in `documented_lists`."""
    return {
        key: {name: types & ALL_TYPES or None for name, types in lists.items()}
        for key, lists in documented_lists(checkout).items()
    }


def documented_lists(checkout: Checkout) -> dict[tuple[str, str, int], dict[str, frozenset[str]]]:
    """By domain, op and first opset. Empty if the checkout has no such table."""
    path = upstream.KERNEL_DOCS
    section = checkout.has(path) and upstream.KERNEL_DOCS_FOR_CPU.search(checkout.text(path))
    found = {}
    domain = op = ""
    for line in section[1].splitlines() if section else ():
        if heading := _DOMAIN.match(line):
            domain = heading[1]
        elif row := _ROW.match(line):
            op = row[1] or op  # only an op's first row names it
            found[domain, op, int(row[2])] = {name: _types(text) for name, text in _CONSTRAINT.findall(row[3])}
    return found


def _types(listed: str) -> frozenset[str]:
    """A tensor's type under its C++ name, and any other as it is written."""
    return frozenset(canonical_type(name) or name.strip() for name in listed.split(", "))
