"""Op resolvers for LiteRT and TFLite Micro, and selective registration and op structs for TensorFlow."""

import os
from collections.abc import Sequence

from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError, excerpt
from opreduce.core.files import StrPath
from opreduce.core.needs import Need, Needs, Origin
from opreduce.core.plan import Plan
from opreduce.tensorflow.litert.check import check_plan
from opreduce.tensorflow.litert.model import is_tflite, read_uses
from opreduce.tensorflow.litert.names import checkout_names, shipped_names
from opreduce.tensorflow.litert.resolver_source import read_resolvers
from opreduce.tensorflow.litert.select import litert_plan, micro_plan
from opreduce.tensorflow.op_structs import INCLUDE, NAMESPACE, choose_ops, structs_plan
from opreduce.tensorflow.ops import DOMAIN
from opreduce.tensorflow.readers.graph import OP_NAME, read_graph
from opreduce.tensorflow.readers.installed import installed_op_list
from opreduce.tensorflow.readers.op_list import parse_op_list, read_op_list
from opreduce.tensorflow.readers.registration import read_kernel_classes, read_registration_header
from opreduce.tensorflow.registration import OpsToRegister
from opreduce.tensorflow.session import asked_classes, runtime_classes, session_needs

KINDS = _MICRO, _LITERT, _TENSORFLOW = "micro_op_resolver.h", "register_selected_ops.cc", "ops_to_register.h"


def read_graphs(graphs: Paths, *, with_types: bool = False) -> Needs:
    """The ops of GraphDefs and SavedModels."""
    if not listed(graphs):
        raise InputError("opreduce", "no model is given. Name a .tflite, a GraphDef or a SavedModel.")
    return Needs.union(read_graph(path, with_types) for path in listed(graphs))


def select(
    graphs: Paths,
    output: StrPath | None = None,
    *,
    kind: str | None = None,
    tflite_root: StrPath | None = None,
    python: StrPath | None = None,
    kernels: StrPath | None = None,
    keep: Sequence[str] = (),
    lowering: bool = True,
    grappler: bool = True,
) -> Plan:
    """Plan a resolver for .tflite models, or `ops_to_register.h` for graphs. The output's default name is its kind."""
    models = listed(graphs)
    kind = _kind(models, output, kind)
    if kind == _TENSORFLOW:
        _refuse("TensorFlow graphs", tflite_root=tflite_root)
        ops = _ops_to_register(models, python, kernels, keep, lowering, grappler)
        return ops.plan(output or kind, [*models, *listed(kernels or ())])
    _refuse(".tflite models", python=python, kernels=kernels, keep=keep)
    names = checkout_names(tflite_root) if tflite_root else shipped_names()
    uses = [use for model in models for use in read_uses(model, names)]
    return (micro_plan if kind == _MICRO else litert_plan)(uses, names, output or kind, models)


def check(
    header: StrPath,
    graphs: Paths,
    *,
    tflite_root: StrPath | None = None,
    python: StrPath | None = None,
    kernels: StrPath | None = None,
    lowering: bool = True,
    grappler: bool = True,
) -> Plan:
    """One finding for each op or kernel that the models need, and that a resolver's source or a header lacks."""
    models = listed(graphs)
    if not any(map(is_tflite, models)):
        _refuse("TensorFlow graphs", tflite_root=tflite_root)
        registered = read_registration_header(header)
        return _ops_to_register(models, python, kernels, (), lowering, grappler).check(registered, os.fspath(header))
    _refuse(".tflite models", python=python, kernels=kernels)
    names = checkout_names(tflite_root) if tflite_root else shipped_names()
    resolvers = read_resolvers(header, names)
    return check_plan(resolvers, [read_uses(model, names) for model in models], names)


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
    ops = read_op_list(source) if op_list else parse_op_list(installed_op_list(source), os.fspath(source))
    reasons = choose_ops(ops, _names(op_names), needs, os.fspath(source))
    return structs_plan(ops, reasons, output, namespace, include, [source, *listed(graphs)])


def _names(names: Sequence[str]) -> list[str]:
    """People also write several names as one, with commas."""
    return [name for text in ([names] if isinstance(names, str) else names) for name in text.replace(",", " ").split()]


def _kind(models: list[StrPath], output: StrPath | None, kind: str | None) -> str:
    if kind is not None and kind not in KINDS:
        raise InputError("--kind", f"{excerpt(kind)} is unknown. Use one of {', '.join(KINDS)}.")
    if kind or not any(map(is_tflite, models)):
        return kind or _TENSORFLOW
    if output is None:
        cause = f"LiteRT and TFLite Micro both run a .tflite. Pass --kind {_LITERT} or --kind {_MICRO}."
        raise InputError("opreduce tf select", cause)
    return _MICRO if os.fspath(output).lower().endswith((".h", ".hh", ".hpp")) else _LITERT


def _refuse(inputs: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name}", f"does not apply to {inputs}. Leave it out.")


def _ops_to_register(
    models: Paths, python: StrPath | None, kernels: StrPath | None, keep: Sequence[str], lowering: bool, grappler: bool
) -> OpsToRegister:
    for op in _names(keep):
        if not OP_NAME.fullmatch(op):
            raise InputError("--keep", f"{excerpt(op)} is not an op name. Write it as 'MatMul'.")
    kept = Needs(Need(DOMAIN, op, None, Origin("--keep")) for op in _names(keep))
    graphs = read_graphs(models, with_types=bool(python)) | kept
    needs = session_needs(graphs, lowering, grappler)
    tables = [read_kernel_classes(kernels)] if kernels else []
    if python:
        tables.append(asked_classes(python, graphs, needs))
    return OpsToRegister(needs, runtime_classes(graphs, lowering), tables)
