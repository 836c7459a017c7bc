"""The ops that root ops call, by a dependency graph. Names have no overloads here."""

from collections.abc import Mapping
from typing import NamedTuple

from opreduce.core.closure import chain, closure
from opreduce.core.needs import Needs, Origin
from opreduce.core.plan import Decision, Finding, Plan
from opreduce.pytorch.ops import EVERY_OVERLOAD, Selection, op_need, similar_op, without_overload

BASE = "__BASE__"  # what every build needs
TRAINING = "__ROOT__"  # what C++ code calls by itself

_HINTS = 10  # a spelling hint searches the whole graph


class DependencyGraph(NamedTuple):
    path: str
    callees: Mapping[str, Mapping[str, int]]  # with the line of each


class Allowlist:
    def __init__(self, roots: Selection, graph: DependencyGraph | None, train: bool) -> None:
        self._graph = graph or DependencyGraph("", {})
        self._roots: dict[str, Origin] = {}
        for name, needs in roots.by_name().items():
            self._roots.setdefault(without_overload(name), needs[0].origin)
        starts = [*self._roots, BASE, *([TRAINING] if train else [])]
        self._parents = closure(starts, lambda op: self._graph.callees.get(op, ()))
        self.ops = sorted(self._parents.keys() - {BASE, TRAINING})
        self.warnings = tuple(self._stale_roots()) if graph else ()

    def _stale_roots(self) -> list[str]:
        known = set(self._graph.callees).union(*self._graph.callees.values())
        # The interpreter runs prim ops itself, so no graph has them.
        unknown = [op for op in self._roots if op not in known and not op.startswith("prim::")]
        return [
            f"{self._roots[op]}: {self._graph.path} does not know {op}, so the ops that it calls may be missing."
            + (similar_op(op, known) if position < _HINTS else "")
            for position, op in enumerate(unknown)
        ]

    def _origin(self, op: str) -> Origin:
        parent = self._parents[op]
        if parent is None:
            return self._roots[op]
        return Origin(self._graph.path, self._graph.callees[parent][op], f"called by {parent}")

    def plan(self) -> Plan:
        decisions = []
        for op in self.ops:
            origin, parent = self._origin(op), self._parents[op]
            decisions.append(Decision(op, True, origin.detail or "a root", origin.source, origin.line, {"by": parent}))
        return Plan(decisions=tuple(decisions), summary=(" ".join(self.ops),), warnings=self.warnings)

    def why(self, name: str) -> Plan:
        op = without_overload(name)
        if op not in self.ops:
            hint = similar_op(op, self.ops)
            return Plan(findings=(Finding(f"{op} is not in the allowlist.{hint}"),), warnings=self.warnings)
        path = chain(self._parents, op)
        return Plan(summary=(" -> ".join(path),), warnings=self.warnings, facts={"chain": path})

    def callees(self) -> Selection:
        """Every overload of each op that another op calls."""
        called = {callee for op in self._parents for callee in self._graph.callees.get(op, ())}
        names = {op + EVERY_OVERLOAD: self._origin(op) for op in self.ops if op in called and "::" in op}
        needs = Needs((op_need(name, origin) for name, origin in names.items()), self.warnings)
        return Selection(needs, frozenset(["trace"]), not_root=frozenset(names))
