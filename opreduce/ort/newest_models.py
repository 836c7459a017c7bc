"""The newest models that a checkout can load."""

from typing import NamedTuple

from opreduce.core.needs import ONNX_DOMAIN
from opreduce.ort import upstream
from opreduce.ort.data import data_file, read_rows
from opreduce.ort.release import release_of
from opreduce.ort.tables.registry import Registry

DATA = data_file("onnx_releases.tsv")


class OnnxRelease(NamedTuple):
    name: str
    ir_version: int
    opsets: dict[str, int]


def onnx_release_of(registry: Registry) -> OnnxRelease | None:
    """The release of ONNX that the checkout is built with; None if that is not known."""
    checkout = registry.checkout
    if release_of(checkout.root) is None:
        return None
    rows = read_rows(DATA)
    releases = [OnnxRelease(name, int(ir), {ONNX_DOMAIN: int(at), "ai.onnx.ml": int(ml)}) for name, ir, at, ml in rows]
    pinned = checkout.has(upstream.DEPENDENCIES) and upstream.ONNX_RELEASE.search(checkout.text(upstream.DEPENDENCIES))
    if pinned:
        return next((one for one in releases if one.name == pinned[1]), None)
    entries = (one for (domain, _), found in registry.by_op.items() if domain == ONNX_DOMAIN for one in found)
    newest = max((one.kernel.first_opset for one in entries), default=0)
    return next((one for one in reversed(releases) if one.opsets[ONNX_DOMAIN] == newest), None)


def newest_ort_format(registry: Registry) -> int | None:
    checkout, header = registry.checkout, upstream.ORT_FORMAT_HEADER
    found = checkout.has(header) and upstream.ORT_FORMAT_VERSION.search(checkout.text(header))
    return int(found[1]) if found else None


def ort_formats(registry: Registry) -> tuple[int, ...]:
    """Each version of the .ort format that the checkout loads; empty if that is not known."""
    newest = newest_ort_format(registry)
    if newest is None:
        return ()
    older = upstream.OLDER_ORT_FORMAT.findall(registry.checkout.source(upstream.ORT_FORMAT_HEADER).code)
    return tuple(sorted({newest, *(newest - int(steps) for steps in older)}))
