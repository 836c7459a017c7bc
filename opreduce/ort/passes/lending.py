"""Finds the dropped kernels that instantiate a template for another file, as Upsample's do for Resize."""

from collections.abc import Collection

from opreduce.core.closure import closure
from opreduce.cpp.file import File
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.reach import Reach
from opreduce.cpp.tokens import WORD


def lent_instantiations(reach: Reach, kernels: Collection[Item]) -> list[Item]:
    dropped: dict[File, list[Item]] = {}
    for kernel in kernels:
        if kernel not in reach.reached:
            dropped.setdefault(kernel.file, []).append(kernel)
    lent: list[Item] = []
    uses = reach.template_uses()
    for file, unused in dropped.items():
        if borrowed := _borrowed_templates(reach, file):
            lent += (one for one in unused if _instantiates(reach, one, borrowed) and not uses.rule_out(borrowed, one))
    return lent


def _borrowed_templates(reach: Reach, file: File) -> set[str]:
    return {
        item.owner or item.names[0]
        for item in reach.items[file]
        if item in reach.reached and item.is_template and item.names and not item.is_local
        if item.kind is Kind.FUNCTION and _is_used_elsewhere(reach, item)
    }


def _is_used_elsewhere(reach: Reach, template: Item) -> bool:
    """Whether code that another source file compiles may call a template that only this file defines."""

    def users_of(item: Item) -> list[Item]:
        is_passed_on = item is template or item.file.is_header
        return [user for user in reach.users[item] if user and user.file is not template.file] if is_passed_on else []

    return any(user is not template and not user.file.is_header for user in closure([template], users_of))


def _instantiates(reach: Reach, kernel: Item, borrowed: set[str]) -> bool:
    if not any(item.owner in borrowed for item in reach.items[kernel.file]):
        return True  # a function template may be instantiated through any call
    words = reach.words(kernel)
    classes = (item for name in words for item in reach.meaning(name, kernel.file) if item.kind is Kind.CLASS)
    return not borrowed.isdisjoint(words) or any(not borrowed.isdisjoint(WORD.findall(one.head)) for one in classes)
