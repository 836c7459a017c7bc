"""Every table entry of the chosen providers, by op."""

from collections.abc import Iterable
from typing import NamedTuple

from opreduce.cpp.tokens import Source
from opreduce.ort.checkout import Checkout
from opreduce.ort.schemas import schema_at
from opreduce.ort.tables.kernel import Kernel
from opreduce.ort.tables.scanner import Entry, Table, scan


class TableFile(NamedTuple):
    provider: str
    source: Source
    tables: list[Table]


class RegisteredKernel(NamedTuple):
    provider: str
    kernel: Kernel
    entry: Entry
    source: Source


class Registry:
    def __init__(self, checkout: Checkout, providers: Iterable[str]) -> None:
        checkout.require_pristine_tables()
        self.checkout = checkout
        self.providers = list(providers)
        self.files = [
            TableFile(provider, source, scan(source))
            for provider in self.providers
            for source in map(checkout.source, checkout.table_files(provider))
        ]
        self.by_op: dict[tuple[str, str], list[RegisteredKernel]] = {}
        for provider, source, tables in self.files:
            for entry in (entry for table in tables for entry in table.entries):
                if (kernel := entry.kernel) and (domain := checkout.domains.get(kernel.domain)):
                    self.by_op.setdefault((domain, kernel.op), []).append(
                        RegisteredKernel(provider, kernel, entry, source)
                    )

    def at(self, domain: str, op: str, opset: int | None) -> list[RegisteredKernel]:
        """The entries that may run the op in a model of this opset, or at this since-version."""
        registrations = self.by_op.get((domain, op), [])
        if opset is None or not registrations:
            return registrations
        schema = schema_at(domain, op, opset)
        since = schema.since if schema else opset
        return [one for one in registrations if one.kernel.covers(opset) or one.kernel.covers(since)]

    def has_kernel(self, domain: str, op: str, opset: int) -> bool:
        """Whether the CPU provider, on which every other falls back, runs the op."""
        return any(one.provider == self.providers[0] for one in self.at(domain, op, opset))
