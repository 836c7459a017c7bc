"""Regenerates the readers' tables: `python -m tools.make_data [ORT_ROOT]`.

function_ops.tsv and onnx_releases.tsv come from the onnx package. optimizers.tsv comes from the checkout, if one is
named, and the onnxruntime package.
"""

import importlib
import random
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from opreduce.core.plan import Edit, Plan
from opreduce.core.writer import write
from opreduce.ort import newest_models, release
from opreduce.ort.models import function_ops, optimizer_sources
from opreduce.ort.models.package import Package

_CONTEXTS = 300  # drawn for each body that depends on the node; 3,000 find nothing more

onnx: Any = importlib.import_module("onnx")


def function_table(contexts: int = _CONTEXTS) -> str:
    history: dict[str, list[Any]] = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda one: (one.name, one.since_version)):
        if not schema.domain:
            history.setdefault(schema.name, []).append(schema)

    def spelt(op: str, at: int) -> str:
        following = history[op][at + 1 : at + 2]
        return f"{op}:{history[op][at].since_version}:{following[0].since_version - 1 if following else ''}"

    rows = []
    for op, schemas in history.items():
        versions = []
        for at, schema in enumerate(schemas):
            parts = sorted({part for body in _bodies(schema, contexts) for part in _ops(body.node)} - {"Constant"})
            words = [
                spelt(part, version)
                for part in parts
                for version, later in enumerate([*history[part][1:], None])
                if later is None or later.since_version > schema.since_version
            ]
            if words:
                versions.append(" ".join([spelt(op, at), *words]))
        if versions:
            rows.append("\t".join([op, *versions]))
    header = f"# From onnx {onnx.__version__}. An op, then each of its versions followed by its body, as op:first:last."
    return "\n".join([header, *rows, ""])


def _ops(nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        yield node.op_type
        for attribute in node.attribute:
            yield from _ops(attribute.g.node)


def _bodies(schema: Any, contexts: int) -> Iterator[Any]:
    for opset in schema.function_opset_versions:
        yield onnx.FunctionProto.FromString(schema.get_function_with_opset_version(opset))
    draw = random.Random(schema.name)
    for opset in schema.context_dependent_function_opset_versions:
        for _ in range(contexts):
            node, types = _context(schema, draw)
            try:
                body = schema.get_context_dependent_function_with_opset_version(opset, node, types)
            except (ValueError, RuntimeError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError):
                continue  # not a valid node
            yield onnx.FunctionProto.FromString(body)


def _context(schema: Any, draw: random.Random) -> tuple[bytes, list[bytes]]:
    """A node with some of its optional arguments and attributes, and the types of its inputs."""

    def names(parameters: list[Any]) -> list[str]:
        given = [one.name if one.option.name != "Optional" or draw.random() < 0.5 else "" for one in parameters]
        return given[: max((at + 1 for at, name in enumerate(given) if name), default=0)]

    node = onnx.helper.make_node(schema.name, names(schema.inputs), names(schema.outputs))
    for name, attribute in sorted(schema.attributes.items()):
        value = _attribute_value(schema, attribute, draw)
        if value is not None and (attribute.required or draw.random() < 0.6):
            node.attribute.append(onnx.helper.make_attribute(name, value))
    shape = [4] * draw.randint(2, 4)
    chosen: dict[str, str] = {}
    types = []
    for parameter, name in zip(schema.inputs, node.input, strict=False):
        text = chosen.setdefault(parameter.type_str, draw.choice(sorted(parameter.types)))
        number = getattr(onnx.TensorProto, re.findall(r"\w+", text)[-1].upper())
        described = onnx.helper.make_tensor_type_proto(number, shape)
        described = onnx.helper.make_sequence_type_proto(described) if text.startswith("seq") else described
        types.append(described.SerializeToString() if name else b"")
    return node.SerializeToString(), types


def _attribute_value(schema: Any, attribute: Any, draw: random.Random) -> object:
    kind = attribute.type.name
    if kind == "STRING":
        return draw.choice(re.findall(r"""["'`](\w+)["'`]""", attribute.description) or [None])
    if kind == "GRAPH":
        source, result = (onnx.helper.make_tensor_value_info(name, 1, [4]) for name in "xy")
        return onnx.helper.make_graph([], "body", [source], [result])
    return {"INT": draw.choice((-1, 0, 1, 1, 2, 3, 4, 11)), "FLOAT": draw.choice((0.0, 0.5)), "INTS": [1]}.get(kind)


def release_table() -> str:
    rows = {release.minor_release(row[0]): "\t".join(map(str, row[1:4])) for row in onnx.helper.VERSION_TABLE}
    header = f"# From onnx {onnx.__version__}. A release, its IR version, and its opsets of ai.onnx and ai.onnx.ml."
    return "\n".join([header, *(f"{name}\t{row}" for name, row in rows.items()), ""])


def optimizer_table(ort_root: str) -> str:
    package = Package(scratch="")
    header = [
        f"# From the sources of ONNX Runtime {release.release_of(ort_root)}.",
        "# An optimizer, the builds that run it, the ops that it needs (A|B: either), and those that it makes.",
    ]
    return "\n".join(
        [*header, *optimizer_sources.as_table(optimizer_sources.scan_optimizers(ort_root, package.ops)), ""]
    )


if __name__ == "__main__":
    edits = [Edit(optimizer_sources.DATA, optimizer_table(root).encode()) for root in sys.argv[1:2]]
    edits += [Edit(function_ops.DATA, function_table().encode()), Edit(newest_models.DATA, release_table().encode())]
    write(Plan(edits=tuple(edits)))
