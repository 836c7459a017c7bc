"""The items that can be used though no code names them."""

import re
from collections.abc import Iterator

from opreduce.cpp.file import File
from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.linkage import renames
from opreduce.cpp.startup import Startup
from opreduce.cpp.tokens import WORD

_ALLOCATES = re.compile(r"operator\s+(?:new|delete)\b")


def always_used(index: Index) -> Iterator[Item]:
    """The items whose users cannot be found at all, and which therefore keep their file."""
    for item in index.top_level:
        replaces_new = not item.owner and _ALLOCATES.search(item.head) and index.is_linkable(item)
        has_unknown_owner = index.has_unknown_owner(item) and not item.file.is_header
        if replaces_new or has_unknown_owner or renames(item):
            yield item


def operators_without_class(index: Index) -> Iterator[tuple[Item | File, Item]]:
    """Each of these is needed with the enum that it takes, or else with any header that may declare it."""
    operators = [item for item in index.top_level if item.name == "operator" and not index.is_member(item)]
    unattached = [item for item in operators if not index.names_that_reach(item)]
    headers = dict.fromkeys(item.file for item in unattached if item.kind is Kind.PROTOTYPE)
    for item in filter(index.is_linkable, unattached):
        named = (one for word in WORD.findall(item.bare.partition("{")[0]) for one in index.named.get(word, ()))
        enums = [one for one in named if "enum" in one.head and one.file.bit & item.file.sees]
        declaring = [header for header in headers if header.bit & item.file.sees]
        yield from ((cause, item) for cause in enums or declaring)


def used_unnamed(index: Index, startup: Startup, whole_files: bool) -> Iterator[Item]:
    """The items that count as soon as their file is compiled. With `whole_files`, that is all that it defines."""
    primaries = {item.name for item in index.top_level if not (item.kind is Kind.CLASS and item.is_specialization)}
    for item in index.top_level:
        is_linked_whole = whole_files and not item.file.is_header and item.kind not in (Kind.FORWARD, Kind.OTHER)
        is_unclear = index.has_unknown_owner(item) or item in index.included
        if is_linked_whole or is_unclear or startup.running(item) or _is_for_other_library(item, index, primaries):
            yield item


def _is_for_other_library(item: Item, index: Index, primaries: set[str]) -> bool:
    """`primaries` are the names that the program declares, other than by specializing a class template."""
    if index.is_member(item):
        return False
    if item.kind is Kind.CLASS:
        return not item.names or item.name not in primaries
    if item.kind is not Kind.FUNCTION:
        return False
    is_for_c_code = item.has_c_linkage and item.name in index.never_mentioned and index.is_linkable(item)
    return is_for_c_code or not index.names_that_reach(item) or _is_found_by_argument(item)


def _is_found_by_argument(function: Item) -> bool:
    """What another library's templates call, such as `from_json` and `swap`, is in lower case and has parameters."""
    if function.owner or function.file.is_header or function.is_template or not function.name[:1].islower():
        return False
    return not function.bare.partition("(")[2].lstrip().startswith(")")
