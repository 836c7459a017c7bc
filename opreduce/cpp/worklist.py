"""The items that are reached, those still to be followed, and those that wait for something else."""

from collections import defaultdict, deque
from collections.abc import Mapping

from opreduce.cpp.file import File
from opreduce.cpp.item import Item
from opreduce.cpp.specializations import Instance, Uses, specialized_for

# A name is mentioned, a file is compiled, or a class is reached.
Event = str | File | Item


class Worklist:
    """A specialization waits for the class in `needed_classes`, and may wait for its type to be used."""

    def __init__(self, needed_classes: Mapping[Item, Item], *, waits_for_types: bool) -> None:
        self.reached: dict[Item, Item | None] = {}
        self.users: dict[Item, list[Item | None]] = defaultdict(list)
        self.queue: deque[Item] = deque()
        self._needed_classes, self._waits_for_types = needed_classes, waits_for_types
        self._waiting: dict[Event, list[tuple[Item, Item | None]]] = defaultdict(list)
        self._waiting_for_type: dict[Item, tuple[Instance, Item]] = {}

    def add(self, item: Item, user: Item | None) -> None:
        self.users[item].append(user)
        if item in self.reached:
            return
        needed = self._needed_classes.get(item)
        if needed and needed not in self.reached:
            self.add_after(needed, item, user)
        elif self._waits_for_types and user and (instance := specialized_for(item)):
            self._waiting_for_type.setdefault(item, (instance, user))
        else:
            self._enqueue(item, user)

    def add_after(self, event: Event, item: Item, user: Item | None) -> None:
        self._waiting[event].append((item, user))

    def release(self, event: Event) -> None:
        for item, user in self._waiting.pop(event, ()):
            self.add(item, user)

    def release_specializations(self, uses: Uses) -> None:
        for item, (instance, user) in self._waiting_for_type.items():
            if item not in self.reached and uses.include(*instance):
                self._enqueue(item, user)

    def _enqueue(self, item: Item, user: Item | None) -> None:
        self.reached[item] = user
        self.queue.append(item)
