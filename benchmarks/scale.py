"""`opreduce reduce` at the usual size and at ten times that, on the miniature runtime with made-up kernels."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case

MINI = Path(__file__).parents[1] / "fixtures/kernel_registrations"
CPU = "onnxruntime/core/providers/cpu"
TYPES = ("float", "double", "int32_t", "int64_t", "uint8_t")
ENTRY = "BuildKernelCreateInfo<ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 1, {1}, {0})>,"
DEFINITION = (
    "ONNX_OPERATOR_TYPED_KERNEL_EX({0}, kOnnxDomain, 1, {1}, kCpuExecutionProvider,"
    ' KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<{1}>()), {0}<{1}>);'
)


def cases(scratch: Path) -> Iterator[Case]:
    for count in (1_000, 10_000):
        root, ops = scratch / str(count), [f"Made{number}" for number in range(count)]
        _grow(root, ops)
        command = [
            *OPREDUCE,
            "reduce",
            "--ort_root",
            root,
            "--cmake_build_dir",
            root / "build",
            "--enable_type_reduction",
        ]
        configs = {
            "untyped": [f"ai.onnx;1;{op}" for op in ops],
            "typed": [f'ai.onnx;1;{op}{{"inputs": {{"0": ["float"]}}}}' for op in ops],
            "unknown ops": [f"ai.onnx;1;Custom{op}" for op in ops],
        }
        for name, lines in configs.items():
            (config := root / f"{name}.config").write_text("\n".join(lines))
            yield Case(f"{count * len(TYPES):,} entries, {count:,} config lines, {name}", [*command, config], runs=1)
        (config := root / "empty.config").touch()
        yield Case(f"{count * len(TYPES):,} entries dropped, --dry_run", [*command, config, "--dry_run"], runs=1)


def _grow(root: Path, ops: list[str]) -> None:
    shutil.copytree(MINI, root)
    entries = "\n".join(ENTRY.format(op, name) for op in ops for name in TYPES)
    with (root / CPU / "cpu_execution_provider.cc").open("a") as table:
        table.write(f"static const BuildKernelCreateInfoFn made[] = {{\n{entries}\n}};\n")
    for first in range(0, len(ops), 5):
        lines = (DEFINITION.format(op, name) for op in ops[first : first + 5] for name in TYPES)
        (root / CPU / f"made_{first}.cc").write_text("\n" + "\n".join(lines))
