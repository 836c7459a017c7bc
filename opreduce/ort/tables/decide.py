"""Decides each table entry: which need keeps it, or why none does."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Need, Needs
from opreduce.ort.models.facts import Value
from opreduce.ort.models.other_targets import HALF
from opreduce.ort.tables import rules
from opreduce.ort.tables.kernel_definitions import KernelDefinitions
from opreduce.ort.tables.registry import RegisteredKernel, Registry, TableFile
from opreduce.ort.tables.scanner import Entry, Table
from opreduce.ort.tables.type_filter import Fit, fit, needs_definition, required_types


class Verdict(NamedTuple):
    kept: bool
    reason: str
    unsure: bool = False


_FLOATS = frozenset({"float", HALF})
_UNLISTED = Verdict(False, "nothing needs this op")
_OTHER_OPSET = Verdict(False, "the op is needed at other opsets only")
_UNREADABLE = Verdict(True, "the entry is not understood", unsure=True)
_UNKNOWN_DOMAIN = Verdict(True, "its domain is not in the checkout's constants", unsure=True)


class Inputs(NamedTuple):
    """What the inputs tell, beside their needs."""

    knows_every_graph_op: bool = False  # the needs name each op that the models hold before optimization
    values: tuple[Value, ...] = ()  # of the models among the inputs
    notes: tuple[str, ...] = ()  # for the summary


_NO_INPUTS = Inputs()


class Selection:
    """The verdicts on a registry's entries. `needs` must have been through `Names.resolve`."""

    def __init__(
        self,
        registry: Registry,
        needs: Needs,
        *,
        extended: bool,
        exact_types: bool = False,
        whole_layout_list: bool = True,
        inputs: Inputs = _NO_INPUTS,
    ) -> None:
        self.inputs = inputs
        self.knows_every_graph_op = inputs.knows_every_graph_op
        self.registry = registry
        self.definitions = KernelDefinitions(registry.checkout)
        self.exact_types = exact_types
        self._load_definitions(needs)
        self.listed = needs
        self.certain = [need for need in needs if need.op not in (EVERY_OP, "Constant") and need.origin.is_certain]
        self.needs = needs | Needs(rules.float_needs(registry, self.definitions, needs))
        layout, ops = rules.layout_needs(registry) if extended else (), {need.op for need in needs}
        self.layout_needs = Needs(one for one in layout if whole_layout_list or rules.can_arise(one.op, ops))
        twins = Needs(rules.nhwc_needs(registry, self.needs))
        self._load_definitions(twins)
        self._verdicts: dict[tuple[str, int], Verdict] = {}
        implied = (*twins, *self.layout_needs, *rules.copy_needs(registry))
        self.every_need = list(self._each_op(Needs((*self.needs, *implied))))
        for need in self.every_need:
            self._keep_for(need)

    @cached_property
    def narrowed(self) -> "Selection":
        """Without the ops of the extended list that these needs cannot give rise to."""
        if not self.layout_needs:
            return self
        return Selection(
            self.registry,
            self.listed,
            extended=True,
            exact_types=self.exact_types,
            whole_layout_list=False,
            inputs=self.inputs,
        )

    def verdicts(self, file: TableFile) -> list[tuple[Entry, Verdict]]:
        return [pair for table in file.tables for pair in self._table_verdicts(file, table)]

    def serving(self, need: Need) -> list[RegisteredKernel]:
        """The entries that can run the need, as far as is known."""
        return [one for one in self.registry.at(need.domain, need.op, need.opset) if self._fit(one, need).serves]

    def unserved(self) -> Iterator[tuple[Need, str]]:
        """The listed needs that no entry serves, each with what is lacking."""
        for need in self.certain:
            if not self.registry.at(need.domain, need.op, need.opset):
                yield need, f"{need.op} at opset {need.opset}"
                continue
            for single in need.each_type():
                arg, types = single.types[0]
                runs_as_other_float = types <= _FLOATS <= (need.types_of(arg) or types)
                if not self.serving(single) and not (runs_as_other_float and self.serving(need)):
                    yield single, f"{need.op} at opset {need.opset} with {single.described_types()}"

    def _each_op(self, needs: Needs) -> Iterator[Need]:
        for need in needs:
            if need.op == EVERY_OP:
                yield from (need._replace(domain=domain, op=op) for domain, op in self.registry.by_op)
            else:
                yield need

    def _load_definitions(self, needs: Needs) -> None:
        wanted = [
            one
            for need in self._each_op(needs)
            if need.limits_types
            for one in self.registry.at(need.domain, need.op, need.opset)
            if needs_definition(one.kernel, need)
        ]
        for provider in self.registry.providers:
            self.definitions.load(provider, [one.kernel for one in wanted if one.provider == provider])

    def _fit(self, registration: RegisteredKernel, need: Need, also: frozenset[str] = frozenset()) -> Fit:
        if not needs_definition(registration.kernel, need):
            return Fit(True)
        return fit(registration.kernel, self.definitions.constraints(registration.kernel), need, also)

    def _keep_for(self, need: Need) -> None:
        for registration in self.registry.by_op.get((need.domain, need.op), ()):
            self._verdicts.setdefault((registration.source.path, registration.entry.start), _OTHER_OPSET)
        candidates = self.registry.at(need.domain, need.op, need.opset)
        # Outside ONNX, schemas change under one opset, so a mismatch may be ours.
        mistrusted = need.domain != ONNX_DOMAIN and not all(map(self.serving, need.each_type()))
        for registration in candidates:
            key = registration.source.path, registration.entry.start
            earlier = self._verdicts[key]
            if not earlier.kept or earlier.unsure:
                verdict = self._judge(registration, need, mistrusted)
                if verdict.kept or not earlier.kept:
                    self._verdicts[key] = verdict

    def _judge(self, registration: RegisteredKernel, need: Need, mistrusted: bool) -> Verdict:
        found = self._fit(registration, need) if registration.kernel.tokens else Fit(True)
        if found.serves:
            return Verdict(True, f"needed by {need.origin}" + (found.note and f"; {found.note}"), found.unsure)
        required = frozenset() if self.exact_types else required_types(need.domain, need.op)
        if required and self._fit(registration, need, required).serves:
            return Verdict(True, f"a required type of {need.op}, which is needed by {need.origin}")
        if mistrusted:
            return Verdict(True, f"needed by {need.origin}; no kernel fits the listed types", unsure=True)
        return Verdict(False, f"{found.note} ({need.origin})")

    def _table_verdicts(self, file: TableFile, table: Table) -> Iterator[tuple[Entry, Verdict]]:
        domains, path = self.registry.checkout.domains, file.source.path
        for entry in table.entries:
            if entry.kernel is None or entry.kernel.domain not in domains:
                yield entry, _UNKNOWN_DOMAIN if entry.kernel else _UNREADABLE
            else:
                yield entry, self._verdicts.get((path, entry.start), _UNLISTED)
