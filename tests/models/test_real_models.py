"""Against a real checkout's test models, schema and scripts. OPREDUCE_ORT_ROOT should be of the wheel's release."""

import re
import subprocess
import sys

import pytest
from model_builders import LEVELS, ops_in, optimized

from opreduce.api.models import config
from opreduce.errors import InputError
from opreduce.readers.config import parse_config
from opreduce.readers.onnx_needs import OnnxReader
from opreduce.readers.optimizer_sources import could_make, shipped_optimizers
from opreduce.readers.ort_format import SLOTS

# Fields that the schema's first versions lack.
LATER = {"runtime_optimizations", "produced_op_ids"}


@pytest.fixture(scope="module")
def root(path_from_env):
    return path_from_env("OPREDUCE_ORT_ROOT")


def test_the_slots_are_those_of_each_schema(root):
    schemas = sorted(root.parent.glob("*/onnxruntime/core/flatbuffers/schema/ort.fbs"))  # and of its sibling checkouts
    assert schemas
    for path in schemas:
        text = re.sub(r"//.*", "", path.read_text())
        unions = re.findall(r"union (\w+)", text)
        tables = dict(re.findall(r"table (\w+)\s*\{([^}]*)\}", text))
        for table, expected in SLOTS.items():
            if table not in tables:
                assert "runtime_optimizations" not in text
                continue
            fields = re.findall(r"(\w+)\s*:\s*\[?([\w.]+)", tables[table])
            slots = [slot for name, kind in fields for slot in ([name + "_type"] * (kind in unions) + [name])]
            for name, slot in expected.items():
                assert slots[slot] == name if slot < len(slots) else name in LATER, (path, table, name)


def test_no_op_that_the_runtime_runs_is_missed(root, tmp_path):
    reader, loaded = OnnxReader(str(tmp_path), False, "all", None), 0
    for path in sorted((root / "onnxruntime/test/testdata").rglob("*.onnx")):
        run = {}
        for level in LEVELS:
            try:
                run[level] = ops_in(optimized(path, tmp_path / "oracle.onnx", level))
            except Exception:  # the wheel's errors share no base class
                break
        if run:
            loaded += 1
            every = set().union(*run.values())
            assert every <= {(need.domain, need.op) for need in reader.read(str(path))}, path
            # The same holds for what is kept when the wheel cannot be asked. NCHWc's pools come from another rule.
            possible = could_make({op for _, op in run["disable"]}, shipped_optimizers(), "", 1)
            unforeseen = every - run["disable"] - {(need.domain, need.op) for need in possible}
            assert all(domain == "com.microsoft.nchwc" for domain, _ in unforeseen), (path, unforeseen)
    assert loaded > 100


def test_ort_models_give_a_superset_that_the_runtime_s_parser_reads(root, tmp_path):
    tools, compared = root / "tools/python", 0
    for path in sorted((root / "onnxruntime/test/testdata").rglob("*.ort")):
        script = [sys.executable, "-B", tools / "create_reduced_build_config.py", "-f", "ORT", "-t"]
        if subprocess.run([*script, path, tmp_path / "theirs.config"], capture_output=True).returncode:
            continue
        try:
            text = config([path], enable_type_reduction=True).facts["config"]
        except InputError as error:
            assert "damaged" in error.cause
            continue
        compared += 1
        ours = parse_config(text, with_types=True)
        for need in parse_config((tmp_path / "theirs.config").read_text(), with_types=True):
            same = [one for one in ours.of(need.domain, need.op) if one.opset == need.opset]
            assert any(all((one.types_of(arg) or types) >= types for arg, types in need.types) for one in same), path
        (tmp_path / "ours.config").write_text(text)
    parse = "import sys; from util import parse_config; assert parse_config(sys.argv[1], True)[0]"
    subprocess.run([sys.executable, "-B", "-c", parse, tmp_path / "ours.config"], cwd=tools, check=True)
    assert compared > 10
