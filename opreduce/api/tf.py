"""Selective registration in TensorFlow, and op structs for a pluggable device. TensorFlow need not be installed."""

import os
from collections.abc import Sequence

from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError, excerpt
from opreduce.core.files import StrPath
from opreduce.core.needs import Need, Needs, Origin
from opreduce.core.plan import Plan
from opreduce.tensorflow.op_structs import INCLUDE, NAMESPACE, choose_ops, structs_plan
from opreduce.tensorflow.ops import DOMAIN
from opreduce.tensorflow.readers.graph import OP_NAME, read_graph
from opreduce.tensorflow.readers.op_list import installed_op_list, read_op_list
from opreduce.tensorflow.readers.registration import read_kernel_classes, read_registration_header
from opreduce.tensorflow.registration import OpsToRegister


def read_graphs(graphs: Paths) -> Needs:
    """The ops of GraphDefs and SavedModels."""
    if not listed(graphs):
        raise InputError("opreduce", "no graph is given. Name a GraphDef or a SavedModel.")
    return Needs.union(map(read_graph, listed(graphs)))


def select(
    graphs: Paths,
    output: StrPath = "ops_to_register.h",
    *,
    kernels: StrPath | None = None,
    keep: Sequence[str] = (),
    lowering: bool = True,
) -> Plan:
    """Plan `ops_to_register.h`. Every kernel stays, unless the file `kernels` has the classes of every op."""
    return _registration(graphs, kernels, keep, lowering).plan(output, [*listed(graphs), *listed(kernels or ())])


def check(header: StrPath, graphs: Paths, *, kernels: StrPath | None = None, lowering: bool = True) -> Plan:
    """One finding for each op or kernel that the graphs need and the header lacks."""
    registered = read_registration_header(header)
    return _registration(graphs, kernels, (), lowering).check(registered, os.fspath(header))


def op_defs(
    op_list: StrPath | None = None,
    output: StrPath = "op_defs_core.h",
    *,
    python: StrPath | None = None,
    op_names: Sequence[str] = (),
    graphs: Paths = (),
    namespace: str = NAMESPACE,
    include: str = INCLUDE,
) -> Plan:
    """Plan a header of op structs and its .cc, from an OpList file or from the TensorFlow that `python` has."""
    source = op_list or python
    if not source or (op_list and python):
        raise InputError("opreduce tf op-defs", "the ops need one source. Name an OpList file, or --python.")
    needs = read_graphs(graphs) if graphs else None
    ops = read_op_list(source) if op_list else installed_op_list(source)
    reasons = choose_ops(ops, _names(op_names), needs, os.fspath(source))
    return structs_plan(ops, reasons, output, namespace, include, [source, *listed(graphs)])


def _names(names: Sequence[str]) -> list[str]:
    """People also write several names as one, with commas."""
    return [name for text in ([names] if isinstance(names, str) else names) for name in text.replace(",", " ").split()]


def _registration(graphs: Paths, kernels: StrPath | None, keep: Sequence[str], lowering: bool) -> OpsToRegister:
    for op in _names(keep):
        if not OP_NAME.fullmatch(op):
            raise InputError("--keep", f"{excerpt(op)} is not an op name. Write it as 'MatMul'.")
    kept = Needs(Need(DOMAIN, op, None, Origin("--keep")) for op in _names(keep))
    return OpsToRegister(read_graphs(graphs) | kept, read_kernel_classes(kernels) if kernels else None, lowering)
