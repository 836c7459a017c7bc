"""Transitive closure over "this needs that", with provenance."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def closure(roots: Iterable[Item], needed_by: Callable[[Item], Iterable[Item]]) -> dict[Item, Item | None]:
    """Everything that the roots reach, each with the item that first needed it (None for a root)."""
    parents: dict[Item, Item | None] = dict.fromkeys(roots)
    queue = deque(parents)
    while queue:
        item = queue.popleft()
        for needed in needed_by(item):
            if needed not in parents:
                parents[needed] = item
                queue.append(needed)
    return parents


def chain(parents: Mapping[Item, Item | None], item: Item) -> list[Item]:
    """A shortest path from a root to the item."""
    path = [item]
    while (parent := parents[path[-1]]) is not None:
        path.append(parent)
    return path[::-1]
