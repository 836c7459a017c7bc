"""Takes dropped kernels, and the functions and tables that nothing uses, out of the files that stay.

Each keeps its declaration, so every use means what it did, and one that was overlooked fails to link.
"""

import dataclasses
import re
from collections.abc import Iterator
from itertools import groupby

from opreduce.cpp.item import Item, Kind
from opreduce.cpp.rewrite import is_in_one_branch, replace
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime

# Code that remains may need these to be defined, even if it never runs.
_NEEDED_TO_COMPILE = {"inline", "constexpr", "consteval", "auto", "operator"}
_TABLE = re.compile(r"const\s+(?!auto)\w+\s+\w+\s*=\s*[{\[]")


def run(runtime: Runtime) -> Iterator[Rewrite]:
    for file in filter(runtime.can_rewrite, runtime.reach.kept):
        # The items that one macro's call makes share its place.
        for (start, end), group in groupby(runtime.items[file], lambda item: (item.start, item.end)):
            items = list(group)
            dropped = [item for item in items if _is_unused(item, runtime)]
            left = [item for item in items if item not in dropped]
            if not dropped or not is_in_one_branch(file.source, start, end):
                continue
            if all(_can_respell(item, runtime) for item in left) and len({item.scope for item in items}) == 1:
                text = " ".join([*filter(None, map(_declaration, dropped)), *map(_spelt_out, left)])
                subject = ", ".join(map(runtime.name_of, dropped))
                yield Rewrite(subject, "nothing that is kept uses it", (replace(dropped[0], text),))


def _is_unused(item: Item, runtime: Runtime) -> bool:
    """Local functions and templates stay, since they cost the compiler little."""
    if item in runtime.reach.reached or item.is_local:
        return item in runtime.kernels and item not in runtime.reach.reached
    if item in runtime.kernels or item.kind is Kind.INSTANTIATION:
        return True
    # The framework's files are merged into large units, which another model should not change.
    if item.file in runtime.framework and not _is_specialization(item):
        return False
    if item.kind is Kind.VARIABLE:
        return (
            bool(_TABLE.match(item.head)) and item.file.bare[item.start : item.end] == item.bare and _is_one_piece(item)
        )
    if item.kind is not Kind.FUNCTION or item.is_template or "{" not in item.bare or item in runtime.reach.uncalled:
        return False
    is_local_member = any(one.is_local and item.owner in one.names for one in runtime.items[item.file])
    specifiers = runtime.reach.words(dataclasses.replace(item, bare=item.head))  # a macro may stand for `inline`
    return _can_declare(item) and not is_local_member and _NEEDED_TO_COMPILE.isdisjoint(specifiers)


def _is_one_piece(item: Item) -> bool:
    """Whether the item's code can be put on one line."""
    return not any(item.start < directive.start < item.end for directive in item.file.source.directives)


def _can_declare(item: Item) -> bool:
    """Without its declaration, a call of a specialization would reach the template itself."""
    if item.owner and not _is_specialization(item):
        return True
    is_constructor = item.names[:1] == (item.owner,)  # its initializers come before its body
    return not is_constructor and (item.body is not None or (bool(item.owner) and "{" not in item.head))


def _is_specialization(item: Item) -> bool:
    return item.head.lstrip().startswith("template")


def _declaration(item: Item) -> str:
    """What later code in the file needs to know of a removed function. A class declares its own members."""
    if item.kind is Kind.VARIABLE:
        # An unused constant makes no code, and the compiler refuses one whose making would have an effect.
        declared, _, value = item.code.partition("=")
        return f"extern {declared}; static constexpr {declared.rstrip()}_opreduce = {value}"
    if item.kind is not Kind.FUNCTION or (item.owner and not _is_specialization(item)):
        return ""
    head = item.code.partition("{")[0] if item.body is None else item.file.code[item.start : item.body]
    return head + ";"


def _spelt_out(item: Item) -> str:
    return item.code + ";" if item.kind is Kind.CALL else item.code


def _can_respell(item: Item, runtime: Runtime) -> bool:
    """Whether one item of a macro's expansion can be written out in the macro's place."""
    if item.kind is Kind.CALL:
        return item in runtime.kernels
    return item.kind is Kind.INSTANTIATION or (item.kind is Kind.FUNCTION and '"' not in item.code)


PASS = Pass("definitions", run)
