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


class Abi(NamedTuple):
    """The libraries that one kind of device downloads. A size that was not measured is None."""

    name: str
    libraries: tuple[str, ...]  # their names in the archive; none for a file of its own
    size: int
    gzip: int | None = None
    brotli: int | None = None


class BudgetUse(NamedTuple):
    abi: Abi
    measure: Literal["size", "gzip", "brotli"]
    used: int
    budget: int

    @property
    def is_over(self) -> bool:
        return self.used > self.budget


class SizeReport(NamedTuple):
    path: str
    format: str
    arch: str
    size: int  # of the library, and the sum of the items
    basis: Basis
    items: tuple[Item, ...]  # largest first
    kernels: Mapping[str, tuple[str, ...]]  # each op's registrations
    warnings: tuple[str, ...] = ()
    against: "SizeReport | None" = None
    budget: int | None = None
    reasons: Mapping[str, tuple[str, ...]] = {}  # by op
    member: str = ""  # the library of an archive that the items are of
    abis: tuple[Abi, ...] = ()
    gzip_budget: int | None = None
    brotli_budget: int | None = None

    @property
    def budget_uses(self) -> list[BudgetUse]:
        """Each budget holds for each ABI."""
        uses = []
        for abi in self.abis:
            if self.budget is not None:
                uses.append(BudgetUse(abi, "size", abi.size, self.budget))
            if self.gzip_budget is not None and abi.gzip is not None:
                uses.append(BudgetUse(abi, "gzip", abi.gzip, self.gzip_budget))
            if self.brotli_budget is not None and abi.brotli is not None:
                uses.append(BudgetUse(abi, "brotli", abi.brotli, self.brotli_budget))
        return uses

    @property
    def over_budget(self) -> bool:
        return any(use.is_over for use in self.budget_uses)

    @property
    def new_ops(self) -> list[str]:
        return sorted(self.kernels.keys() - self.against.kernels.keys()) if self.against else []

    @property
    def removed_ops(self) -> list[str]:
        return sorted(self.against.kernels.keys() - self.kernels.keys()) if self.against else []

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
        bare = sorted({*self.kernels, *self.removed_ops} - {one.name for one in own})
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
