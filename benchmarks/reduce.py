"""`opreduce reduce`, its Python API and its hook, beside ONNX Runtime's reduce_op_kernels.py.

OPREDUCE_ORT_ROOT names a checkout. OPREDUCE_ORT_BUILD names a build folder that CMake has configured with opreduce.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case

TYPES = "--enable_type_reduction"
API = """
import sys
from opreduce.api import write
from opreduce.api.ort import Options, reduce
write(reduce(*sys.argv[1:], Options(enable_type_reduction=True, tables_only=True)))
"""
# What build.py does around the call, on each side. It has argparse, pathlib and subprocess loaded by then.
BUILD_PY = """
import argparse, pathlib, subprocess, sys
script, config, folder = sys.argv[1:]
sys.path.insert(0, str(pathlib.Path(script).parent))
{}
reduce_ops(config, folder, True, False, False)
"""
HOOKED = "from opreduce.cli.build_py import reducer; reduce_ops = reducer(script, argparse.Namespace(), [])"


def cases(scratch: Path) -> Iterator[Case]:
    if not os.environ.get("OPREDUCE_ORT_ROOT"):
        return
    root, build = Path(os.environ["OPREDUCE_ORT_ROOT"]), scratch / "build"
    typed = root / "onnxruntime/test/testdata/required_ops_and_types.config"
    untyped = typed.with_name("required_ops.config")

    def case(name: str, ours: list[object], theirs: list[object] | None) -> Case:
        return Case(name, ours, theirs, lambda: shutil.rmtree(build, ignore_errors=True), runs=11)

    def upstream(config: Path, *flags: str) -> list[object]:
        return [
            sys.executable,
            root / "tools/ci_build/reduce_op_kernels.py",
            config,
            "--cmake_build_dir",
            build,
            *flags,
        ]

    def command(name: str, config: Path, *flags: object) -> list[object]:
        return [*OPREDUCE, name, config, "--ort_root", root, "--cmake_build_dir", build, *flags]

    for name, config, flags in (
        ("typed config", typed, [TYPES]),
        ("untyped config", untyped, []),
        ("typed config, CUDA", typed, [TYPES, "--use_cuda"]),
        ("global types, all ops", root / "onnxruntime/wasm/reduced_types.config", [TYPES]),
    ):
        yield case(
            f"--tables_only, {name}", command("reduce", config, "--tables_only", *flags), upstream(config, *flags)
        )
    yield case("Python API, typed config", [sys.executable, "-c", API, typed, root, build], upstream(typed, TYPES))
    sides = (HOOKED, "from reduce_op_kernels import reduce_ops")
    arguments = (root / "tools/ci_build/build.py", typed, build)
    ours, theirs = ([sys.executable, "-c", BUILD_PY.format(side), *arguments] for side in sides)
    yield case("build.py's call, typed config", ours, theirs)
    yield case("explain", [*OPREDUCE, "explain", "Add", typed, "--ort_root", root, TYPES], None)
    yield Case("hook --dry_run", [*OPREDUCE, "hook", "--ort_root", root, "--dry_run"])

    if configured := os.environ.get("OPREDUCE_ORT_BUILD"):
        step, local = (
            [sys.executable, "-m", "opreduce.cli.configure", configured],
            Path(configured, "op_reduction.local"),
        )
        yield Case("configure step, cold", step, None, lambda: (local / "cache.json").unlink(missing_ok=True))
        yield case("configure step, cached", step, upstream(typed, TYPES))
