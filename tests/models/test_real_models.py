"""Against a real checkout's test models, schema and scripts. OPREDUCE_ORT_ROOT should be of the package's release."""

import re
import subprocess
import sys

import pytest
from model_coverage import coverage

from opreduce.api import write
from opreduce.api.models import config
from opreduce.ort.models.optimizer_sources import could_make, shipped_optimizers
from opreduce.ort.models.ort_format import SLOTS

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


def test_nothing_that_the_runtime_runs_or_its_script_lists_is_missed(root, tmp_path):
    found = coverage(root, tmp_path)
    assert [(kind, row.model, row.missed) for kind, rows in found.items() for row in rows if row.missed] == []
    assert len(found[".onnx at `all`"]) > 100
    assert len(found[".ort as committed, beside the script"]) > 10
    # The same holds for what is kept when the package cannot be asked. NCHWc's pools come from another rule.
    plain = {row.model: row.run for row in found[".onnx at `disable`"]}
    for row in found[".onnx at `all`"]:
        possible = could_make({op for _, op in plain[row.model]}, shipped_optimizers(), "", 1)
        unforeseen = row.run - plain[row.model] - {(need.domain, need.op) for need in possible}
        assert all(domain == "com.microsoft.nchwc" for domain, _ in unforeseen), (row.model, unforeseen)


def test_the_runtime_s_parser_reads_the_config(root, tmp_path):
    models = [root / "onnxruntime/test/testdata" / name for name in ("ort_minimal_e2e_test_data", "mnist.onnx")]
    write(config(models, tmp_path / "ours.config", enable_type_reduction=True))
    parse = "import sys; from util import parse_config; print(*parse_config(sys.argv[1], True)[0])"
    command = [sys.executable, "-B", "-c", parse, tmp_path / "ours.config"]
    domains = subprocess.run(command, cwd=root / "tools/python", check=True, capture_output=True, text=True).stdout
    assert {"ai.onnx", "com.microsoft", "com.microsoft.nchwc"} <= set(domains.split())
