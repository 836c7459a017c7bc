"""The items that count as soon as their file is compiled, since they can be used though no code names them."""

from collections.abc import Iterator

from opreduce.cpp.index import Index
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.startup import runs_at_start


def used_unnamed(index: Index, whole_files: bool) -> Iterator[Item]:
    """With `whole_files`, the linker takes all that a source file defines."""
    primaries = {item.name for item in index.top_level if not (item.kind is Kind.CLASS and item.is_specialization)}
    for item in index.top_level:
        is_linked_whole = whole_files and not item.file.is_header and item.kind not in (Kind.FORWARD, Kind.OTHER)
        if is_linked_whole or index.has_unknown_owner(item) or item in index.included:
            is_used = True
        elif index.is_member(item):
            is_used = item.kind is Kind.VARIABLE and runs_at_start(item)
        elif item.kind is Kind.CLASS:  # one with no name, or a specialization of another library's template
            is_used = not item.names or item.name not in primaries
        elif item.kind is Kind.FUNCTION:
            is_used = not index.names_that_reach(item) or _is_found_by_argument(item)
        else:
            is_used = runs_at_start(item)
        if is_used:
            yield item


def _is_found_by_argument(function: Item) -> bool:
    """What another library's templates call, such as `from_json` and `swap`, is in lower case and has parameters."""
    if function.owner or function.file.is_header or function.is_template or not function.name[:1].islower():
        return False
    return not function.bare.partition("(")[2].lstrip().startswith(")")
