"""The items that count as soon as their file is compiled, since they can be used though no code names them."""

from collections.abc import Iterator

from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.startup import Startup


def used_unnamed(index: Index, startup: Startup, whole_files: bool) -> Iterator[Item]:
    """With `whole_files`, the linker takes all that a source file defines."""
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
    return item.kind is Kind.FUNCTION and (not index.names_that_reach(item) or _is_found_by_argument(item))


def _is_found_by_argument(function: Item) -> bool:
    """What another library's templates call, such as `from_json` and `swap`, is in lower case and has parameters."""
    if function.owner or function.file.is_header or function.is_template or not function.name[:1].islower():
        return False
    return not function.bare.partition("(")[2].lstrip().startswith(")")
