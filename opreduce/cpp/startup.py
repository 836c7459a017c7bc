"""The code that may run when a file is loaded, with no caller."""

import re

from opreduce.cpp.item import Item, Kind

# `const T t = [] { T t; t.field = name; return t; }();`
_FILLED_IN = re.compile(r"\s*const\b[^=(]*=\s*\[\s*\]\s*(?:\(\s*\)\s*)?\{[^()]*\}\s*\(\s*\)\s*;")
_EXTERN = re.compile(r"\bextern\b")


def runs_at_start(item: Item) -> bool:
    if item.kind is Kind.PROTOTYPE:  # `static T t(x);` looks like one
        return not item.file.is_header and "template" not in item.head
    if item.kind is not Kind.VARIABLE:
        return item.kind in (Kind.UNKNOWN, Kind.CALL)
    if "constexpr" in item.head or (_EXTERN.search(item.head) and "(" not in item.bare):
        return False
    makes_call = "(" in item.bare.replace("sizeof(", "") and not _FILLED_IN.match(item.bare)
    return makes_call or "=" not in item.head
