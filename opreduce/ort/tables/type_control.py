"""The type overrides of untyped kernels, injected between the checkout's markers."""

from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.needs import EVERY_OP, Need
from opreduce.ort import upstream
from opreduce.ort.checkout import CPU, Checkout
from opreduce.ort.tables.borrowers import borrowing_ops
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.type_sites import Site, declarations_in


class Override(NamedTuple):
    site: Site | None  # None: every site
    types: frozenset[str]

    @property
    def code(self) -> str:
        types = ", ".join(sorted(self.types))
        if self.site is None:
            return f"{upstream.GLOBAL_OVERRIDE}({types});"
        domain, op, (direction, position) = self.site
        return f"{upstream.SITE_OVERRIDE}({domain}, {op}, {direction}, {position}, {types});"


def overrides(selection: Selection) -> list[Override]:
    checkout, needs = selection.registry.checkout, list(selection.needs)
    if not any(need.limits_types for need in needs):
        return []
    if all(need.allowed is not None for need in needs):
        found = [Override(None, frozenset().union(*(need.allowed or () for need in needs)))]
    else:
        sites = sites_of(checkout, {need.op for need in needs if need.limits_types})
        wanted = ((site, _types_at(selection, site, path)) for site, path in sorted(sites.items()))
        found = [Override(site, types) for site, types in wanted if types is not None]
    # A type from a later release would not compile.
    return [Override(site, types & checkout.types) for site, types in found if types & checkout.types]


def inject(checkout: Checkout, found: list[Override]) -> str:
    text = checkout.text(upstream.OVERRIDES)
    if not found:
        return text
    match = upstream.BETWEEN_OVERRIDE_MARKERS.search(text)
    if match is None:
        raise InputError(checkout.path(upstream.OVERRIDES), "lacks the @@insertion_point markers. Restore the file.")
    return text[: match.start(2)] + "".join(override.code + match[1] for override in found) + text[match.end(2) :]


def sites_of(checkout: Checkout, ops: set[str]) -> dict[Site, str]:
    """The sites in the files that have one of these ops, each with its file."""
    return {
        one.site: path
        for path in checkout.provider_files(CPU)
        if path.endswith(".cc") and upstream.SITE_PREFIX in checkout.text(path)
        if EVERY_OP in ops or not ops.isdisjoint(upstream.TYPE_SITE_OP.findall(checkout.text(path)))
        for one in declarations_in(checkout.source(path).code)
        if not one.is_required
    }


def _types_at(selection: Selection, site: Site, path: str) -> frozenset[str] | None:
    """Every type that the site's code may meet; None if that is not limited."""
    domain = selection.registry.checkout.domains.get(site.domain, "")
    own = [need.types_of(site.arg) for need in selection.needs.of(domain, site.op)]
    if not own or None in own:
        return None
    borrowers: list[Need] = [need for op in borrowing_ops(selection, path, site.op) for need in selection.needs.of(*op)]
    if any(need.types_of(site.arg) is None for need in borrowers):
        return None
    if selection.layout_needs.of(domain, site.op):
        borrowers = list(selection.needs)  # a layout change moves the tensors of any other op
    return frozenset().union(*filter(None, own), *(need.listed_types for need in borrowers))
