"""Regenerates deprecated.tsv from the installed onnxruntime package."""

import importlib

from opreduce.core.needs import ONNX_DOMAIN
from opreduce.core.plan import Edit, Plan
from opreduce.core.writer import write
from opreduce.ort.lint import DEPRECATED


def deprecated_table() -> str:
    runtime = importlib.import_module("onnxruntime")
    schemas = importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state").get_all_operator_schema()
    rows = {f"{one.domain or ONNX_DOMAIN}\t{one.name}\t{one.since_version}" for one in schemas if one.deprecated}
    header = f"# From onnxruntime {runtime.__version__}. Domain, op, and the opset from which it is deprecated."
    return "\n".join([header, *sorted(rows), ""])


if __name__ == "__main__":
    write(Plan(edits=(Edit(DEPRECATED, deprecated_table().encode()),)))
