"""Compares each test model's config with what the package runs: `python tests/models/model_coverage.py ORT_ROOT`.

What runs is read with the onnx package and the package's own .ort classes, and so with none of opreduce's readers.
"""

import logging
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import onnx
import onnxruntime
from model_builders import LEVELS, ops_in, optimized, runtime_style
from onnxruntime.tools.ort_format_model import create_config_from_models

from opreduce.core.errors import InputError
from opreduce.core.needs import Arg
from opreduce.ort.config.parser import parse_config
from opreduce.ort.config.text import config_text
from opreduce.ort.models.onnx_needs import OnnxReader
from opreduce.ort.models.ort_needs import read_ort
from opreduce.ort.onnx_types import BY_NUMBER
from opreduce.ort.options import Options

fbs = sys.modules["ort_flatbuffers_py.fbs"]  # the package's tools put it there


class Row(NamedTuple):
    model: Path
    run: set  # ops, at this level and those below
    kept: set
    missed: set  # ops, opsets and types
    reasons: list  # for each op that is kept and does not run


def kernels_in(path):
    """Each node of an .ort file as its domain, op, since-version and the types of its tensors."""

    def walk(graph, types):
        types = dict(types)
        for value in map(graph.NodeArgs, range(graph.NodeArgsLength())):
            if value.Type() and value.Type().ValueType() == fbs.TypeInfoValue.TypeInfoValue.tensor_type:
                tensor = fbs.TensorTypeAndShape.TensorTypeAndShape()
                tensor.Init(value.Type().Value().Bytes, value.Type().Value().Pos)
                types[value.Name()] = BY_NUMBER.get(tensor.ElemType())
        for node in map(graph.Nodes, range(graph.NodesLength())):
            args = [(Arg("Input", at), types.get(node.Inputs(at))) for at in range(node.InputsLength())]
            args += [(Arg("Output", at), types.get(node.Outputs(at))) for at in range(node.OutputsLength())]
            op = node.Domain().decode() or "ai.onnx", node.OpType().decode(), node.SinceVersion()
            yield *op, tuple(pair for pair in args if pair[1])
            for attribute in map(node.Attributes, range(node.AttributesLength())):
                yield from walk(attribute.G(), types) if attribute.G() else ()

    session = fbs.InferenceSession.InferenceSession.GetRootAs(path.read_bytes(), 0)
    return set(walk(session.Model().Graph(), {}))


def since_version(need):
    return need.domain == "ai.onnx" and onnx.defs.get_schema(need.op, need.opset).since_version


def compare(model, needs, ops, kernels):
    config = parse_config(config_text(needs), with_types=True)
    kept = {(need.domain, need.op) for need in config}
    missed = ops - kept
    for domain, op, since, args in kernels:
        listed = [need for need in config.of(domain, op) if since == need.opset or since == since_version(need)]
        if not any(all(dtype in (need.types_of(arg) or {dtype}) for arg, dtype in args) for need in listed):
            missed.add((domain, op, since, args))
    return Row(model, ops, kept, missed, [reason(needs.of(*op)[0]) for op in kept - ops])


def reason(need):
    return re.sub(r"^node (['\"]).*?\1( in '.*?')?[,;]? ?", "", need.origin.detail).rpartition("; ")[2]


def beside_the_script(model, path, scratch):
    """The row for an .ort file, with what ONNX Runtime's own script lists in the place of what runs."""
    (scratch / "theirs.config").unlink(missing_ok=True)
    attempt(create_config_from_models, [path], scratch / "theirs.config", True)
    if not (scratch / "theirs.config").exists():
        return None
    theirs = parse_config((scratch / "theirs.config").read_text(), with_types=True)
    kernels = {
        (need.domain, need.op, need.opset, tuple((arg, dtype) for arg, types in need.types for dtype in types))
        for need in theirs
    }
    return compare(model, read_ort(str(path), with_types=True).needs, {one[:2] for one in kernels}, kernels)


def attempt(save, *args):
    try:
        return save(*args)
    except Exception:  # the package's errors share no base class
        return None


def coverage(root, scratch):
    """By kind of input, a row for each model that the package loads."""
    readers = {level: OnnxReader(str(scratch), Options(True, optimization_level=level), None) for level in LEVELS}
    rows, testdata = defaultdict(list), root / "onnxruntime/test/testdata"
    for model in sorted(testdata.rglob("*.onnx")):
        ops, kernels = set(), set()
        for level, reader in readers.items():
            if not attempt(optimized, model, scratch / "oracle.onnx", level):
                continue
            ops = ops | ops_in(scratch / "oracle.onnx")
            if attempt(optimized, model, scratch / "oracle.ort", level):
                kernels |= kernels_in(scratch / "oracle.ort")
            rows[f".onnx at `{level}`"].append(compare(model, reader.read(str(model)).needs, ops, kernels))
        converted = {
            "Fixed": ops and attempt(optimized, model, scratch / "fixed.ort", "extended"),
            "Runtime": ops and attempt(runtime_style, model, scratch / "runtime.ort"),
        }
        for style, path in converted.items():
            if path and attempt(optimized, path, scratch / "oracle.ort", "all"):
                kernels = kernels_in(path) | kernels_in(scratch / "oracle.ort")
                needs = read_ort(str(path), with_types=True).needs
                rows[f".ort, {style}"].append(compare(model, needs, {one[:2] for one in kernels}, kernels))
                if row := beside_the_script(model, path, scratch):
                    rows[f".ort, {style}, beside the script"].append(row)
    for model in sorted(testdata.rglob("*.ort")):
        try:
            rows[".ort as committed, beside the script"] += filter(None, [beside_the_script(model, model, scratch)])
        except InputError:  # one is damaged on purpose
            assert not attempt(optimized, model, scratch / "oracle.ort", "disable"), model
    return rows


def main(root):
    onnxruntime.set_default_logger_severity(4)
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        found = coverage(root, Path(scratch))
    print("| Input | Models | With a miss | Ops run or listed | Ops kept beyond | In models | Why |")
    print("|---|--:|--:|--:|--:|--:|---|")
    for kind, rows in found.items():
        beyond = Counter(why for row in rows for why in row.reasons)
        counts = len(rows), sum(bool(row.missed) for row in rows), sum(len(row.run) for row in rows), beyond.total()
        often = "; ".join(f"{why} ({count})" for why, count in beyond.most_common())
        print(f"| {kind}", *counts, sum(bool(row.kept - row.run) for row in rows), f"{often} |", sep=" | ")
    for kind, rows in found.items():
        for row in rows:
            if row.missed:
                print(kind, row.model.relative_to(root), "lacks", row.missed, file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
