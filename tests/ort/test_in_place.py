import json
import re

import pytest

TABLE = "onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
BACKUP = ".opreduce-backup.json"


@pytest.fixture
def old(tree):
    """The miniature runtime as a checkout from before 1.11."""
    cmake = tree / "cmake/onnxruntime_providers.cmake"
    cmake.write_text(cmake.read_text().replace("op_reduction.generated", "unused"))
    return tree


@pytest.fixture
def reduce_to(cli, old, tmp_path):
    def run(text, *flags):
        (tmp_path / "ops.config").write_text(text)
        return cli("reduce", tmp_path / "ops.config", "--ort_root", old, "--enable_type_reduction", *flags)

    return run


def test_each_run_starts_from_the_pristine_text(cli, old, reduce_to, snapshot):
    pristine = snapshot(old)
    reduce_to("ai.onnx;11;Conv")
    conv_only = (old / TABLE).read_bytes()
    reduce_to('ai.onnx;13;Cast{"inputs": {"0": ["float"]}}', "--use_cuda")
    assert (old / TABLE).read_bytes() != conv_only
    reduce_to("ai.onnx;11;Conv")
    after = snapshot(old)
    assert after[old / TABLE] == conv_only
    assert not any("cuda" in path.name or ".inc" in path.name for path in pristine if after[path] != pristine[path])
    reduce_to("ai.onnx;11;Conv")
    assert snapshot(old)[old / TABLE] == conv_only
    assert cli("restore", "--ort_root", old).status == 0
    assert snapshot(old) == pristine


def test_later_edits_are_never_overwritten(cli, old, reduce_to, snapshot):
    reduce_to("ai.onnx;11;Conv")
    (old / TABLE).write_text("// mine\n" + (old / TABLE).read_text())
    edited = snapshot(old)
    for result in (cli("restore", "--ort_root", old), reduce_to("ai.onnx;14;Add")):
        assert (result.status, "edited after" in result.err) == (2, True)
    assert snapshot(old) == edited


def test_a_file_that_git_replaced_is_the_new_original(cli, old, reduce_to):
    updated = "// newer\n" + (old / TABLE).read_text()
    reduce_to("ai.onnx;11;Conv")
    (old / TABLE).write_text(updated)
    reduce_to("ai.onnx;14;Add")
    cli("restore", "--ort_root", old)
    assert (old / TABLE).read_text() == updated


def test_a_run_that_died_after_its_backup(cli, old, reduce_to, snapshot):
    pristine = snapshot(old)
    reduce_to("ai.onnx;11;Conv")
    first = (old / TABLE).read_bytes()
    reduce_to("ai.onnx;14;Add")
    (old / TABLE).write_bytes(first)
    cli("restore", "--ort_root", old)
    assert snapshot(old) == pristine


@pytest.mark.parametrize(
    ("backup", "cause"),
    [
        (None, "is gone"),
        ("{", "damaged"),
        ('{"format": 99}', "later opreduce"),
        (json.dumps({"format": 1, "files": {"../x": {"pristine": "", "outputs": []}}}), "damaged"),
    ],
)
def test_a_lost_backup_is_not_taken_for_a_clean_tree(cli, old, reduce_to, backup, cause):
    reduce_to("ai.onnx;11;Conv")
    (old / BACKUP).unlink() if backup is None else (old / BACKUP).write_text(backup)
    for result in (reduce_to("ai.onnx;14;Add"), cli("restore", "--ort_root", old), cli("lint", "--ort_root", old)):
        assert (result.status, cause in result.err) == (2, True)


def test_restoring_a_clean_tree_changes_nothing(cli, old):
    assert cli("restore", "--ort_root", old) == (0, "files restored: 0\n", "")


@pytest.mark.parametrize(("entries", "has_copy", "status"), [(1, True, 2), (100, False, 2), (1, False, 0)])
def test_tables_that_upstreams_script_has_cut(cli, old, reduce_to, entries, has_copy, status):
    text = (old / TABLE).read_text()
    if has_copy:
        (old / f"{TABLE}~").write_text(text)
    (old / TABLE).write_text(re.sub(r"(?m)^ +BuildKernelCreateInfo<ONNX.*>,$", "// \\g<0>\n" * entries, text, count=1))
    for result in (cli("restore", "--ort_root", old), reduce_to("ai.onnx;14;Add")):
        assert (result.status, f"git checkout -- {TABLE}" in result.err) == (status, status == 2)


def test_format_1_opens(cli, old):
    (old / TABLE).write_bytes(b"// Reduced by opreduce. 'opreduce restore' brings the original back.\n")
    output = "571b5adde471196b0c5fb545bdc15b492890d56e5dd8f4b73f97ba3f2c68ddbe"
    (old / BACKUP).write_text(
        json.dumps({"format": 1, "files": {TABLE: {"pristine": "caf\xe9\r\n", "outputs": [output]}}})
    )
    assert cli("restore", "--ort_root", old).status == 0
    assert (old / TABLE).read_bytes() == b"caf\xe9\r\n"
