"""Warnings for a checkout in which something of `upstream.py` no longer matches."""

from collections.abc import Iterator

from opreduce.ort import upstream
from opreduce.ort.checkout import CPU
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.rules import layout_needs

_FIX = "Upgrade opreduce, or report this."


def drift_warnings(selection: Selection) -> Iterator[str]:
    if not any(file.tables for file in selection.registry.files if file.source.path == upstream.CPU_TABLE):
        yield f"{upstream.CPU_TABLE}: no kernel table was found, so none of its kernels is dropped. {_FIX}"
    if _has_lost_type_sites(selection):
        yield f"no {upstream.SITE_PREFIX} macro was found, so untyped kernels keep every type. {_FIX}"
    if _has_lost_layout_list(selection):
        lacking = "an extended or full build may lack their kernels"
        yield f"the list of the ops that layout changes add was not found, so {lacking}. {_FIX}"


def _has_lost_type_sites(selection: Selection) -> bool:
    checkout = selection.registry.checkout
    if not any(need.types for need in selection.needs):
        return False
    return not any(upstream.SITE_PREFIX in checkout.text(path) for path in checkout.provider_files(CPU))


def _has_lost_layout_list(selection: Selection) -> bool:
    checkout = selection.registry.checkout
    if selection.layout_needs or not checkout.has(upstream.REDUCER_SCRIPT):
        return False
    is_expected = upstream.LAYOUT_LIST_MARK in checkout.text(upstream.REDUCER_SCRIPT)
    return is_expected and not any(layout_needs(selection.registry))
