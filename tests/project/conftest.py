from pathlib import Path

import onnx
import onnx.parser
import pytest


@pytest.fixture
def here(tree, tmp_path, monkeypatch):
    """The current folder, with the miniature runtime as `onnxruntime`."""
    tree.rename(tmp_path / "onnxruntime")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def save_model():
    def save(path, op, dtype="float"):
        text = f'<ir_version: 8, opset_import: ["": 17]> g ({dtype}[4] x) => ({dtype}[4] y) {{ y = {op}(x) }}'
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(onnx.parser.parse_model(text), path)

    return save


@pytest.fixture
def kept_ops():
    """The ops whose CPU entries a build folder keeps, among those that the tests use."""

    def read(folder):
        table = next(Path(folder, "op_reduction.generated").rglob("cpu_execution_provider.cc")).read_text()
        ops = ("Relu", "Softmax", "Sigmoid")
        return {op for op in ops for line in table.splitlines() if f"float, {op})" in line.partition("[opreduce]")[0]}

    return read
