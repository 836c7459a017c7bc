"""The result of a measurement, and its totals."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

# What the attribution rests on, from the least to the most telling.
Basis = Literal["sections", "exported symbols", "symbols", "linker map"]


class Item(NamedTuple):
    """The bytes of one symbol, or the nameless ones of an object, in one section."""

    size: int
    component: str
    group: str  # its op, file or class
    name: str
    section: str
    file: str = ""
    ops: tuple[str, ...] = ()  # several: they share these bytes
    why: str = ""


class Total(NamedTuple):
    name: str
    size: int
    before: int | None = None  # in the library that it is compared with


class Op(NamedTuple):
    name: str
    size: int  # bytes that are this op's alone
    shared: int  # bytes that it shares with other ops
    kernels: tuple[str, ...]
    before: int | None = None
    reasons: tuple[str, ...] = ()  # why the plan kept it


class SizeReport(NamedTuple):
    path: str
    format: str
    arch: str
    size: int  # of the file, and the sum of the items
    basis: Basis
    items: tuple[Item, ...]  # largest first
    kernels: Mapping[str, tuple[str, ...]]  # each op's registrations
    warnings: tuple[str, ...] = ()
    against: "SizeReport | None" = None
    budget: int | None = None
    reasons: Mapping[str, tuple[str, ...]] = {}  # by op

    @property
    def over_budget(self) -> bool:
        return self.budget is not None and self.size > self.budget

    @property
    def components(self) -> list[Total]:
        return self.totals(lambda item: [item.component])

    @property
    def sections(self) -> list[Total]:
        return self.totals(lambda item: [item.section])

    @property
    def ops(self) -> list[Op]:
        own = self.totals(lambda item: item.ops if len(item.ops) == 1 else ())
        shared = _sums(self.items, lambda item: item.ops if len(item.ops) > 1 else ())
        # Identical code folding can leave an op no byte of its own.
        bare = sorted(self.kernels.keys() - {one.name for one in own})
        own += [Total(name, 0, 0 if self.against else None) for name in bare]
        return [
            Op(name, size, shared[name], self.kernels.get(name, ()), before, self.reasons.get(name, ()))
            for name, size, before in own
        ]

    def totals(self, keys: Callable[[Item], Iterable[str]]) -> list[Total]:
        """Largest first; in a comparison, the largest change first."""
        now, before = _sums(self.items, keys), _sums(self.against.items if self.against else (), keys)
        totals = [Total(name, now[name], before[name] if self.against else None) for name in now | before]
        return sorted(totals, key=lambda one: (-abs(one.size - (one.before or 0)), -one.size, one.name))


def _sums(items: Iterable[Item], keys: Callable[[Item], Iterable[str]]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for item in items:
        for key in keys(item):
            sums[key] += item.size
    return sums
