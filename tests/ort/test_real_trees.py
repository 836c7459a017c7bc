"""Opt-in. OPREDUCE_ORT_ROOT is a checkout of the installed wheel's release; OPREDUCE_ORT_TREES is a folder of any."""

import random
import re
import shutil
import subprocess

import pytest
import yaml

from opreduce.api.ort import Options, hook, reduce
from opreduce.core.needs import ONNX_DOMAIN, Arg, Need, Needs, Origin
from opreduce.ort.checkout import Checkout
from opreduce.ort.hook import without_hook
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.registry import Registry
from opreduce.ort.tables.type_filter import required_types


def test_cases(check_case, path_from_env, tmp_path):
    for case in yaml.safe_load(path_from_env("OPREDUCE_ORT_CASES").read_text()):
        shutil.rmtree(tmp_path / "build", ignore_errors=True)
        check_case(case, path_from_env("OPREDUCE_ORT_ROOT"))


def test_every_entry_is_read(path_from_env):
    for root in sorted(path_from_env("OPREDUCE_ORT_TREES").iterdir()):
        for file in Registry(Checkout(root), ["cpu", "cuda"]).files:
            entries = [entry for table in file.tables for entry in table.entries]
            assert all(entry.kernel for entry in entries), file.source.path
            assert len(entries) == len(re.findall(r"BuildKernelCreateInfo<(?!void)", file.source.code)), (
                file.source.path
            )


STUBS = """
#include <initializer_list>
using BuildKernelCreateInfoFn = int (*)();
template <typename> int BuildKernelCreateInfo();
namespace onnxruntime { using ::BuildKernelCreateInfo; }
"""


def test_every_providers_reduced_tables_compile(path_from_env, tmp_path):
    """Without their headers, which need each provider's SDK: the preprocessor runs, and then the arrays compile."""
    (config := tmp_path / "ops.config").write_text("ai.onnx;13;Add,Conv,Cast\ncom.microsoft;1;FastGelu")
    kinds = [a + b for a in ("", "VERSIONED_") for b in ("", "TYPED_", "TWO_TYPED_", "THREE_TYPED_")]
    names = [f"-DONNX_OPERATOR_{kind}KERNEL_CLASS_NAME(...)=Kernel" for kind in kinds]
    providers = set()
    for root in sorted(path_from_env("OPREDUCE_ORT_TREES").iterdir()):
        plan = reduce(config, root, tmp_path, Options(providers=("all",)))
        providers.update(one.facts["provider"] for one in plan.decisions)
        for edit in (edit for edit in plan.edits if edit.path.endswith(".cc")):
            text = re.sub(rb"#\s*(?:include|error).*", b"", edit.content)
            code = subprocess.check_output(["g++", "-E", "-P", "-w", "-xc++", *names, "-"], input=text).decode(
                "latin-1"
            )
            arrays = re.findall(r"(?:std::initializer_list<)?BuildKernelCreateInfoFn>? \w+(?:\[\])?\s*= \{[^;]*;", code)
            unit = STUBS + "class Kernel;" + "".join(f"void f{n}() {{ {array} }}" for n, array in enumerate(arrays))
            unit = re.sub(r"<(?:class )?(?:\w*::)*Kernel>", "<Kernel>", unit)
            subprocess.run(
                ["g++", "-fsyntax-only", "-pedantic-errors", "-xc++", "-"], input=unit, text=True, check=True
            )
    print(*sorted(providers))
    assert {"cpu", "cuda"} < providers


def test_the_hook_comes_off_again(path_from_env):
    for root in sorted(path_from_env("OPREDUCE_ORT_TREES").iterdir()):
        (edit,) = hook(root).edits
        compile(edit.content, edit.path, "exec")
        assert without_hook(edit.content, edit.path) == edit.original != edit.content


def _wheel_kernels():
    """Each CPU kernel of the wheel, with each argument and type that it takes."""
    state = pytest.importorskip("onnxruntime.capi.onnxruntime_pybind11_state")
    schemas = sorted(state.get_all_operator_schema(), key=lambda schema: schema.since_version)
    for kernel in state.get_all_opkernel_def():
        first = kernel.version_range[0]
        known = [
            s for s in schemas if (s.domain, s.name) == (kernel.domain, kernel.op_name) and s.since_version <= first
        ]
        if kernel.provider != "CPUExecutionProvider" or not known:
            continue
        for direction, parameters in (("Input", known[-1].inputs), ("Output", known[-1].outputs)):
            for position, parameter in enumerate(parameters):
                for name in filter(None, map(canonical_type, kernel.type_constraints.get(parameter.typeStr, ()))):
                    yield kernel, Arg(direction, position), name


def test_against_the_wheels_registry(path_from_env):
    """A one-type config keeps as many entries as the wheel has kernels for that type, and drops the rest."""
    registry = Registry(Checkout(path_from_env("OPREDUCE_ORT_ROOT")), ["cpu"])
    asked = {}
    for kernel, arg, name in _wheel_kernels():
        key = (kernel.domain or ONNX_DOMAIN, kernel.op_name, kernel.version_range[0], arg, name)
        asked.setdefault(key, []).append(kernel)
    needs = {key: Need(*key[:3], Origin("test", 1), ((key[3], frozenset({key[4]})),)) for key in asked}
    selection = Selection(registry, Needs(needs.values()), extended=False)
    exact = 0
    for key, need in needs.items():
        serving = [one for one in registry.at(*key[:3]) if one in selection.serving(need) or not one.kernel.tokens]
        assert len(serving) >= len(asked[key]), key
        exact += len([one for one in serving if not one.entry.branches]) <= len(asked[key])
    print(f"{len(needs)} needs, {exact} keep no other type's entry")
    assert exact == len(needs)

    for key in random.Random(0).sample(sorted(needs), 60):
        alone = Selection(registry, Needs([needs[key]]), extended=False)
        verdicts = [pair for file in registry.files for pair in alone.verdicts(file)]
        kept = [entry.kernel for entry, verdict in verdicts if verdict.kept and entry.kernel.op == key[1]]
        assert len(kept) >= len(asked[key]), key
        if not required_types(*key[:2]) and key[4] != "MLFloat16":
            assert set(kept) == {one.kernel for one in selection.serving(needs[key])} | {
                k for k in kept if not k.tokens
            }
