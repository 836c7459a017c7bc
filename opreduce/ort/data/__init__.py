"""Tables made from the onnx and onnxruntime packages. The scripts in tools/ regenerate them."""

import os


def data_file(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), name)
