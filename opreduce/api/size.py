"""Where a built library's bytes are."""

import math
import os
from collections.abc import Iterator
from typing import get_args

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath
from opreduce.formats.archives import read_libraries
from opreduce.ort.checkout import CPU, Checkout
from opreduce.reports.paths import relative_path, relative_paths_in
from opreduce.size import as_json, as_page, as_tables
from opreduce.size.abis import BROTLI_UNASKED_LIMIT, Compression, by_abi, has_brotli, measure_abis
from opreduce.size.attribute import attribute, registrations
from opreduce.size.image import Image
from opreduce.size.library import STATIC_LIBRARY, is_static, read_library, static_image
from opreduce.size.maps import LinkMap, how_to_map, read_map
from opreduce.size.names import LinkedKernel, can_demangle
from opreduce.size.reasons import read_reasons
from opreduce.size.report import Abi, Basis, Item, Op, SizeReport, Total
from opreduce.size.sources import Sources

__all__ = ["SIZE_FORMATS", "Abi", "Item", "Op", "SizeReport", "Total", "measure_size", "render_size"]

SIZE_FORMATS = ("text", "json", "markdown", "html")


def measure_size(
    library: StrPath,
    *,
    link_map: StrPath | None = None,
    against: StrPath | None = None,
    against_map: StrPath | None = None,
    budget: int | None = None,
    ort_root: StrPath | None = None,
    plan: StrPath | None = None,
    abi: str | None = None,
    compressed: bool = False,
    gzip_budget: int | None = None,
    brotli_budget: int | None = None,
) -> SizeReport:
    """Attribute every byte of a library to a component, and kernels' bytes to ops. Of an archive, size each ABI too."""
    if against_map is not None and against is None:
        raise ValueError("against_map needs against")
    if brotli_budget is not None and not has_brotli():
        raise InputError("--brotli_budget", "needs the package brotli. Run: pip install brotli")
    reasons = {} if plan is None else read_reasons(plan)
    ours = _Input(library, link_map, abi)
    theirs = None if against is None else _Input(against, against_map, abi, preferred_abi=ours.abi)
    inputs = [ours, theirs] if theirs else [ours]
    if abi is not None and not any(one.member for one in inputs):
        raise InputError(ours.path, "is one library, and --abi chooses within an archive. Leave the flag out.")
    warnings = [warning for one in inputs for warning in one.warnings()]
    if theirs:
        warnings += _make_comparable(ours, theirs)
    compression = _compression(ours, compressed or brotli_budget is not None, gzip_budget is not None)
    kernels = [registrations(one.image, one.link_map) for one in inputs]
    providers = {kernel.provider.lower() for some in kernels for kernel in some}
    sources = Sources(() if ort_root is None else _source_files(ort_root, providers))
    report, *other = (one.report(some, sources, compression) for one, some in zip(inputs, kernels, strict=True))
    if plan is not None and (unplanned := sorted(report.kernels.keys() - reasons.keys())):
        listed = ", ".join([*unplanned[:5], "..."] if len(unplanned) > 5 else unplanned)
        warnings.append(f"{ours.path} has ops that {os.fspath(plan)} does not keep ({listed}). Was it built from that?")
    if compression.brotli_up_to and any(one.brotli is None for one in report.abis):
        slow = f"an ABI over {BROTLI_UNASKED_LIMIT:,} bytes takes long; give --compressed."
        warnings.append(f"no brotli size: {slow if has_brotli() else 'it needs a package. Run: pip install brotli'}")
    return report._replace(
        against=other[0] if other else None,
        budget=budget,
        gzip_budget=gzip_budget,
        brotli_budget=brotli_budget,
        reasons=reasons,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def render_size(report: SizeReport, report_format: str = "text", *, top: int = 20) -> bytes:
    """The report in one of SIZE_FORMATS. Text and Markdown have at most `top` rows to a table; 0 is all."""
    if report_format != "text":
        report = _with_relative_paths(report)
    if report_format == "json":
        return as_json.render(report)
    if report_format == "html":
        return as_page.render(report)
    if report_format not in SIZE_FORMATS:
        raise ValueError(f"format must be one of {', '.join(SIZE_FORMATS)}")
    return as_tables.text(report, top) if report_format == "text" else as_tables.markdown(report, top)


def _with_relative_paths(report: SizeReport) -> SizeReport:
    against = report.against and _with_relative_paths(report.against)
    warnings, reasons = relative_paths_in((report.warnings, report.reasons))
    return report._replace(path=relative_path(report.path), against=against, warnings=warnings, reasons=reasons)


class _Input:
    """A library, or an archive and the one library in it that is attributed: the largest of the first ABI."""

    def __init__(self, path: StrPath, link_map: StrPath | None, abi: str | None, preferred_abi: str = "") -> None:
        self.path = os.fspath(path)
        self.groups = by_abi(read_libraries(path), self.path, abi)
        first = preferred_abi if preferred_abi in self.groups else next(iter(self.groups))
        self.member, self.abi, content = self.groups[first][0]
        if link_map is not None and len(self.groups) > 1:
            raise InputError(self.path, f"has several ABIs. Give --abi the map's: {', '.join(self.groups)}.")
        if self.member and is_static(content):
            self.image: Image = static_image(content, self.abi)
        else:
            self.image = read_library(content, f"{self.path} ({self.member})" if self.member else self.path)
        self.link_map = LinkMap() if link_map is None else read_map(link_map, self.image)

    @property
    def basis(self) -> Basis:
        if self.link_map.pieces:
            return "linker map"
        if self.link_map.symbols or not self.image.stripped:
            return "symbols"
        return "exported symbols" if self.image.symbols else "sections"

    def warnings(self) -> Iterator[str]:
        if self.image.format == STATIC_LIBRARY:
            yield f"{self.path} holds static libraries, of which a link keeps only a part. Measure what links them."
        elif self.basis in ("sections", "exported symbols"):
            yield f"{self.path} is stripped, so its code cannot be split by component or op. {how_to_map(self.image)}"
        if not can_demangle(symbol.name for symbol in (*self.image.symbols, *self.link_map.symbols)):
            yield f"{self.path} has C++ names that cannot be read here. Run: pip install pycxxfilt"

    def report(self, kernels: set[LinkedKernel], sources: Sources, compression: Compression) -> SizeReport:
        by_op: dict[str, tuple[str, ...]] = {}
        for kernel in sorted(kernels, key=lambda one: (one.op, one.domain, int(one.start), one)):
            by_op[kernel.op] = (*by_op.get(kernel.op, ()), str(kernel))
        items = tuple(attribute(self.image, self.link_map, kernels, sources))
        image = self.image
        abis = tuple(measure_abis({name or image.arch: some for name, some in self.groups.items()}, compression))
        return SizeReport(
            self.path, image.format, image.arch, image.size, self.basis, items, by_op, member=self.member, abis=abis
        )


def _compression(measured: _Input, wants_both: bool, wants_gzip: bool) -> Compression:
    """Unasked, only what people download as it is gets compressed: an archive, or WebAssembly."""
    if wants_both:
        return Compression(True, math.inf)
    if measured.member or measured.image.format == "WebAssembly":
        return Compression(True, BROTLI_UNASKED_LIMIT)
    return Compression(wants_gzip, 0)


def _make_comparable(ours: _Input, theirs: _Input) -> list[str]:
    """Returns the warnings."""
    warnings = []
    if ours.basis != theirs.basis:
        warnings.append(_level(ours, theirs))
    if (ours.image.format, ours.image.arch) != (theirs.image.format, theirs.image.arch):
        warnings.append(f"{ours.path} and {theirs.path} are for different platforms.")
    return warnings


def _level(*inputs: _Input) -> str:
    """Forget what is known of only one side, which would show as changes that are none."""
    poor, rich = sorted(inputs, key=lambda one: get_args(Basis).index(one.basis))
    if poor.basis == "symbols":
        rich.link_map = LinkMap(symbols=rich.link_map.symbols)
    else:
        for one in inputs:
            one.link_map, one.image = LinkMap(), one.image._replace(symbols=(), stripped=True)
    return f"less is known of {poor.path}, so both are compared by {poor.basis}. Give each its map."


def _source_files(root: StrPath, providers: set[str]) -> Iterator[tuple[str, str]]:
    checkout = Checkout(root)
    paths = [path for provider in sorted(providers | {CPU}) for path in checkout.provider_files(provider)]
    for top in ("include/onnxruntime/core", "onnxruntime/core"):
        for folder, folders, names in os.walk(checkout.path(top)):
            folders[:] = [name for name in folders if name != "providers"]
            relative = os.path.relpath(folder, checkout.root).replace(os.sep, "/")
            paths += [f"{relative}/{name}" for name in names if name.endswith((".h", ".cc", ".cpp")) and name[0] != "."]
    # The C++ wrapper is for applications, and repeats the names of the runtime's own classes.
    return ((path, checkout.text(path)) for path in paths if "onnxruntime_cxx_" not in path)
