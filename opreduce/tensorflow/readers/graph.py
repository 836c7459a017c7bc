"""The ops of a GraphDef, a MetaGraphDef or a SavedModel, with those of its function library."""

import os
import re
from collections.abc import Iterator

from opreduce.core.errors import InputError, excerpt
from opreduce.core.file_kinds import Reader, refuse_foreign
from opreduce.core.files import StrPath
from opreduce.core.needs import Need, Needs, Origin
from opreduce.formats.mapped import mapped_model
from opreduce.formats.proto_fields import ENUM, Record, Schema, is_text, last, read_record
from opreduce.tensorflow.ops import DOMAIN

_WHAT = "a GraphDef or a SavedModel"
OP_NAME = re.compile(r"[A-Za-z_][\w>]{0,255}", re.ASCII)

_NODE: Schema = {"name": (1, None), "op": (2, None)}
_ATTRIBUTE: Schema = {"value": (2, {"type": (6, ENUM), "list": (1, {"type": (6, ENUM)})})}


def read_graph(path: StrPath, with_types: bool = False) -> Needs:
    """With types, which take longer to read, a need's `allowed` has those that its node's attributes name."""
    node = {**_NODE, "attr": (5, _ATTRIBUTE)} if with_types else _NODE
    function: Schema = {"signature": (1, {"name": (1, None)}), "node_def": (3, node)}
    graph_def: Schema = {"node": (1, node), "library": (2, {"function": (1, function)})}
    meta_graph: Schema = {"graph_def": (2, graph_def)}
    saved_model: Schema = {"meta_graphs": (2, meta_graph)}
    where = _model_file(os.fspath(path))
    refuse_foreign(where, Reader.TF)
    with mapped_model(where) as data:
        if data[4:8] == b"TFL3":
            raise InputError(where, f"is a TFLite model, not {_WHAT}. Give .tflite models a command of their own.")
        if is_text(data):
            schema: Schema = {**graph_def, **meta_graph, **saved_model}
        elif data[0] == 0x08 or os.path.basename(where) == "saved_model.pb":  # it starts with its schema version
            schema = saved_model
        else:
            schema = meta_graph if where.endswith(".meta") else graph_def
        root = read_record(data, schema, where, _WHAT)
    metas = root.get("meta_graphs", [root])
    needs = Needs(need for meta in metas for graph in meta.get("graph_def", [meta]) for need in _needs(graph, where))
    if not needs:
        raise InputError(where, f"has no nodes. Pass {_WHAT}.")
    return needs


def _model_file(path: str) -> str:
    if not os.path.isdir(path):
        return path
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if os.path.isfile(os.path.join(path, name)):
            return os.path.join(path, name)
    raise InputError(path, "has no saved_model.pb. Name the SavedModel's own folder, or a GraphDef file.")


def _needs(graph: Record, where: str) -> Iterator[Need]:
    functions = [function for library in graph.get("library", ()) for function in library.get("function", ())]
    names = [last(function.get("signature", [{}])[-1], "name") for function in functions]
    bodies = [("", graph.get("node", []))]
    bodies += [(f" of {name}", function.get("node_def", [])) for name, function in zip(names, functions, strict=True)]
    called = set(filter(None, names))  # a node may call a function by its name
    seen = set()
    for suffix, nodes in bodies:
        for node in nodes:
            op, types = last(node, "op"), _types(node)
            if op in called or (op, types) in seen:
                continue
            seen.add((op, types))
            if not OP_NAME.fullmatch(op):
                cause = f"the node {excerpt(last(node, 'name'))} has the op {excerpt(op)}. Is it {_WHAT}?"
                raise InputError(where, cause)
            yield Need(DOMAIN, op, None, Origin(where, detail=f"node {last(node, 'name')}{suffix}"), allowed=types)


def _types(node: Record) -> frozenset[str] | None:
    if "attr" not in node:
        return None
    values = [value for attribute in node["attr"] for value in attribute.get("value", ())]
    holders = [holder for value in values for holder in (value, *value.get("list", ()))]
    return frozenset(dtype for holder in holders for dtype in holder.get("type", ())) or None
