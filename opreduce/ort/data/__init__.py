"""Tables made from the onnx and onnxruntime packages. The scripts in tools/ regenerate them."""

import os

from opreduce.core.files import read_text


def data_file(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), name)


def read_rows(path: str) -> list[list[str]]:
    return [line.split("\t") for line in read_text(path).splitlines() if not line.startswith("#")]
