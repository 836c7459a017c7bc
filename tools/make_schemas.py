"""Regenerates schemas.tsv from the installed onnx and onnxruntime packages."""

import importlib
from collections.abc import Iterable
from typing import Any

from opreduce.core.needs import ONNX_DOMAIN
from opreduce.core.plan import Edit, Plan
from opreduce.core.writer import write
from opreduce.ort.schemas import DATA


def schema_table() -> str:
    onnx, runtime = importlib.import_module("onnx"), importlib.import_module("onnxruntime")
    bindings = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state")
    ops: dict[tuple[str, str], dict[int, str]] = {}
    # The runtime's come last and win: its kernels were written against them.
    for schema in (*onnx.defs.get_all_schemas_with_history(), *bindings.get_all_operator_schema()):
        version = f"{schema.since_version};{_parameters(schema.inputs)};{_parameters(schema.outputs)}"
        ops.setdefault((schema.domain or ONNX_DOMAIN, schema.name), {})[schema.since_version] = version
    rows = ["\t".join([*op, *(ops[op][since] for since in sorted(ops[op]))]) for op in sorted(ops)]
    header = [
        f"# From onnx {onnx.__version__} and onnxruntime {runtime.__version__}.",
        "# domain, op, then for each version: since;inputs;outputs. A parameter is type:name, with + if variadic.",
    ]
    return "\n".join([*header, *rows, ""])


def _parameters(parameters: Iterable[Any]) -> str:
    def spelt(parameter: Any) -> str:
        type_name = getattr(parameter, "type_str", None) or parameter.typeStr
        variadic = "+" * (parameter.option.name == "Variadic")
        return f"{type_name if ',' not in type_name else ''}:{parameter.name}{variadic}"

    return ",".join(map(spelt, parameters))


if __name__ == "__main__":
    write(Plan(edits=(Edit(DATA, schema_table().encode()),)))
