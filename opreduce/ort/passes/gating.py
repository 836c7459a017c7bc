"""Takes dropped kernels, and the functions that only they use, out of the files that stay."""

import re
from itertools import groupby

from opreduce.cpp.outline import Item, Kind
from opreduce.cpp.program import File
from opreduce.cpp.rewrite import Rewrites
from opreduce.ort.passes import stop
from opreduce.ort.step.analysis import Analysis

# Code that remains may need these to be defined, even if it never runs.
_NEEDED_TO_COMPILE = {"inline", "constexpr", "consteval", "auto", "operator"}
_TABLE = re.compile(r"const\s+(?!auto)\w+\s+\w+\s*=\s*[{\[]")


def gate(analysis: Analysis, file: File, rewrites: Rewrites) -> int:
    """Returns how many kernel definitions were taken out."""
    count, uncalled = 0, set(analysis.reach.uncalled)
    for (start, end), group in groupby(analysis.reach.items[file], lambda item: (item.start, item.end)):
        items = list(group)
        dropped = [item for item in items if item not in uncalled and _is_unused(item, analysis)]
        if not dropped or not rewrites.can_replace(file, start, end):
            continue
        left = [item for item in items if item not in dropped]
        if all(_can_respell(item, analysis) for item in left) and len({item.scope for item in items}) == 1:
            kept = [item.code + ";" * (item.kind is Kind.CALL) for item in left]
            rewrites.replace(file, start, end, " ".join([*filter(None, map(_declaration, dropped)), *kept]))
            count += sum(item in analysis.kernels for item in dropped)
    return count


def stub_uncalled(analysis: Analysis, rewrites: Rewrites) -> int:
    """A class's table keeps each virtual function, called or not. Returns how many now have no real body."""
    uncalled = {item for item in analysis.reach.uncalled if item not in analysis.reach.reached}
    for item in uncalled:
        if item.body is not None and rewrites.can_replace(item.file, item.body, item.end):
            rewrites.replace(item.file, item.body, item.end, f"{{ {stop.call(str(item))}; }}", stop.PRELUDE)
    return len(uncalled)


def _is_unused(item: Item, analysis: Analysis) -> bool:
    """Unused local functions and templates cost the compiler little, and stay."""
    if item in analysis.reach.reached or item in analysis.kernels:
        return item not in analysis.reach.reached
    if item.is_local:
        return False
    if item.kind is Kind.INSTANTIATION:
        return True
    if item.kind is Kind.VARIABLE:
        return bool(_TABLE.match(item.head)) and item.file.bare[item.start : item.end] == item.bare
    is_plain = not item.is_template and _NEEDED_TO_COMPILE.isdisjoint(item.head.replace("(", " ").split())
    is_local_member = any(one.is_local and item.owner in one.names for one in analysis.reach.items[item.file])
    is_spelt_out = item.body is not None or bool(item.owner)
    return item.kind is Kind.FUNCTION and is_plain and is_spelt_out and not is_local_member and "{" in item.bare


def _declaration(item: Item) -> str:
    """What later code in the file needs to know of a removed function."""
    if item.kind is Kind.VARIABLE:
        return f"extern {item.head.partition('=')[0]};"
    if item.body is None or (item.owner and not item.head.startswith("template")):
        return ""
    return item.file.code[item.start : item.body] + ";"


def _can_respell(item: Item, analysis: Analysis) -> bool:
    """Whether one item of a macro's expansion can be written out in the macro's place."""
    if item.kind is Kind.CALL:
        return item in analysis.kernels
    return item.kind is Kind.INSTANTIATION or (item.kind is Kind.FUNCTION and '"' not in item.code)
