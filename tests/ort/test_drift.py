"""When a release renames something that opreduce looks for, no needed kernel goes, and the user is told."""

import re

import pytest

from opreduce.api import InputError
from opreduce.api.ort import Options, reduce

OPTIONS = Options(enable_type_reduction=True, is_extended_minimal_build_or_higher=True)


def rename(tree, name):
    files = [path for path in tree.rglob("*") if path.suffix in (".cc", ".h", ".inc") and name in path.read_text()]
    assert files
    for path in files:
        path.write_text(path.read_text().replace(name, name[:3] + "New" + name[3:]))


def dropped_lines(plan):
    return {(one.file, one.line) for one in plan.decisions if not one.kept}


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("BuildKernelCreateInfoFn", "no kernel table was found"),
        ("BuildKernelCreateInfo<", r"\d+ kept because"),
        ("KERNEL_CLASS_NAME", r"\d+ kept because"),
        ("KERNEL_EX", r"\d+ kept because"),
        ("kOnnxDomain =", r"\d+ kept because"),
        ("TypeConstraint", r"\d+ kept because"),
        ("GetTensorType", r"\d+ kept because"),
        ("ORT_SPECIFY_OP_KERNEL_ARG_", "keep every type"),
    ],
)
def test_a_new_name_drops_nothing_more(tree, tmp_path, name, told):
    before = reduce(tree / "required_ops.config", tree, tmp_path, OPTIONS)
    rename(tree, name)
    after = reduce(tree / "required_ops.config", tree, tmp_path, OPTIONS)
    assert dropped_lines(after) <= dropped_lines(before)
    assert not re.search(told, " ".join((*before.warnings, *before.summary)))
    assert re.search(told, " ".join((*after.warnings, *after.summary)))


def test_a_layout_list_that_is_not_found(tree, tmp_path):
    (tree / "tools/ci_build/reduce_op_kernels.py").write_text("REGION = 'extended_minimal_build_required_kernels'\n")
    assert reduce(tree / "required_ops.config", tree, tmp_path, OPTIONS).warnings == ()
    rename(tree, "region_begin")
    assert "layout changes" in reduce(tree / "required_ops.config", tree, tmp_path, OPTIONS).warnings[0]


def test_override_markers_that_are_not_found(tree, tmp_path):
    rename(tree, "insertion_point")
    with pytest.raises(InputError, match="markers"):
        reduce(tree / "required_ops.config", tree, tmp_path, Options(enable_type_reduction=True))
