"""Reducing an ONNX Runtime build."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from opreduce.errors import InputError
from opreduce.files import StrPath, source_bytes
from opreduce.needs import Needs
from opreduce.ort.checkout import GENERATED, Checkout
from opreduce.ort.decide import Selection
from opreduce.ort.names import Names
from opreduce.ort.registry import Registry
from opreduce.ort.tables import reduce_tables
from opreduce.plan import Edit, Plan
from opreduce.readers.config import read_config


class Options(NamedTuple):
    """The flags of `opreduce reduce`."""

    enable_type_reduction: bool = False
    providers: tuple[str, ...] = ()
    is_extended_minimal_build_or_higher: bool = False
    tables_only: bool = False
    allow_unknown_ops: bool = False
    optimization_level: str = "all"
    exact_types: bool = False
    api_used_by: tuple[str, ...] = ()


DEFAULTS = Options()


def select(inputs: Iterable[StrPath], checkout: Checkout, options: Options = DEFAULTS) -> Selection:
    """Judge the checkout's kernels by what the configs and models need."""
    needs = Needs.union(read_config(path, with_types=options.enable_type_reduction) for path in inputs)
    registry = Registry(checkout, checkout.select_providers(options.providers))
    needs = Names(registry, allow_unknown=options.allow_unknown_ops).resolve(needs)
    return Selection(
        registry, needs, extended=options.is_extended_minimal_build_or_higher, exact_types=options.exact_types
    )


def reduce(
    inputs: Iterable[StrPath],
    ort_root: StrPath | None = None,
    cmake_build_dir: StrPath | None = None,
    options: Options = DEFAULTS,
) -> Plan:
    """Plan a build that has only what the configs and models need."""
    checkout = Checkout(ort_root)
    if checkout.reduces_in_place:
        return _reduce_in_place(inputs, checkout, options)
    if cmake_build_dir is None:
        raise InputError(checkout.root, "is reduced into a build folder. Name it with --cmake_build_dir.")
    folder = os.path.join(os.path.abspath(cmake_build_dir), GENERATED)
    tables = reduce_tables(select(inputs, checkout, options))
    edits = [
        Edit(os.path.join(folder, *path.split("/")), source_bytes(text), source_bytes(checkout.text(path)), path)
        for path, text in tables.texts.items()
    ]
    summary = (*tables.summary, f"output: {folder}")
    return Plan(tuple(edits), tuple(tables.decisions), summary, tuple(tables.warnings), (folder,))


def restore(ort_root: StrPath | None = None) -> Plan:
    """Plan undoing an in-place reduction."""
    from opreduce.ort.in_place import Backup

    edits = Backup(Checkout(ort_root)).edits({})
    return Plan(tuple(edits), summary=(f"files restored: {sum(edit.content is not None for edit in edits)}",))


def _reduce_in_place(inputs: Iterable[StrPath], checkout: Checkout, options: Options) -> Plan:
    from opreduce.ort.in_place import Backup

    backup = Backup(checkout)
    tables = reduce_tables(select(inputs, checkout, options))
    summary = (*tables.summary, f"output: in place, in {checkout.root}; 'opreduce restore' undoes it")
    return Plan(tuple(backup.edits(tables.texts)), tuple(tables.decisions), summary, tuple(tables.warnings))
