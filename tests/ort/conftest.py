import json

import pytest

FLAGS = {"T": "--enable_type_reduction", "C": "--use_cuda", "X": "--is_extended_minimal_build_or_higher"}
OVERRIDES = "op_reduction.generated/onnxruntime/core/providers/op_kernel_type_control_overrides.inc"


@pytest.fixture
def check_case(cli, tmp_path):
    """Runs a case of cases.yaml, whose header has the format."""

    def check(case, root):
        config, build = tmp_path / "ops.config", tmp_path / "build"
        config.write_bytes(case["config"].encode())
        flags = [*map(FLAGS.get, case.get("flags", "")), *case.get("more", ())]
        result = cli("reduce", config, "--ort_root", root, "--cmake_build_dir", build, "--format", "json", *flags)
        if "error" in case:
            assert (result.status, result.out, build.exists()) == (2, "", False)
            assert result.err.startswith(f"{config}:{case['error']['line']}: ")
            assert case["error"]["text"] in result.err
            assert result.err.count("\n") == 1
            return
        assert result.status == 0, result.err
        assert case.get("warning", "") in result.err
        assert not (case.get("silent") and result.err)
        entries = [one for one in json.loads(result.out)["decisions"] if one["kind"] == "entry" and "op" in one]
        for side in ("keep", "drop"):
            for wanted in case.get(side, ()):
                assert any(one["decision"] == "keep" for one in _matching(entries, wanted)) == (side == "keep"), wanted
        lines = (build / OVERRIDES).read_text().splitlines()
        values = [line.partition("(")[2].rstrip(");").split(", ") for line in lines if line.startswith("ORT_SPECIFY")]
        for site, types in case.get("allowed", {}).items():
            found = [one[4:] for one in values if one[1:4] == site.split()] if site != "global" else values
            assert found == ([] if types is None else [sorted(types)]), site

    return check


def _matching(entries, wanted):
    provider, op, opset, *tokens = wanted.split()
    found = [one for one in entries if (one["provider"], one["op"]) == (provider, op)]
    assert found, f"the checkout has no {wanted}"
    found = [one for one in found if one["first_opset"] <= int(opset) <= (one["last_opset"] or 10**9)]
    return [one for one in found if not tokens or one["types"] == tokens]
