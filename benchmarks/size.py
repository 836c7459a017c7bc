"""`opreduce size`, and the HTML page of a large plan.

OPREDUCE_SIZE_LIBRARY and OPREDUCE_SIZE_MAP name a real library and its linker map; OPREDUCE_SIZE_UNSTRIPPED names one
with symbols. Libraries with symbols run beside bloaty if it is on PATH, and else beside nm, which only lists them.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OPREDUCE, Case

_API = "import sys; from opreduce.api.size import measure_size; measure_size(sys.argv[1], link_map=sys.argv[2])"
_PLAN = """
import sys
from opreduce import reports
from opreduce.core.plan import Decision, Plan
rows = (Decision(f"Op{n % 400} {n}", n % 9 == 0, f"reason {n}", f"table{n % 7}.cc", n) for n in range(50_000))
reports.render(Plan(decisions=tuple(rows)), sys.argv[1])
"""


def cases(scratch: Path) -> Iterator[Case]:
    size = (*OPREDUCE, "size")
    library, link_map = os.environ.get("OPREDUCE_SIZE_LIBRARY"), os.environ.get("OPREDUCE_SIZE_MAP")
    if library and link_map:
        for report in ("text", "html"):
            yield Case(
                f"real library and map, {report}", (*size, library, "--map", link_map, "--format", report), runs=3
            )
        yield Case("real library and map, Python API", (sys.executable, "-c", _API, library, link_map), runs=3)
    if unstripped := os.environ.get("OPREDUCE_SIZE_UNSTRIPPED"):
        yield _beside_another("real library with symbols", unstripped)
    if shutil.which("cc"):
        for count in (10_000, 100_000):
            yield _beside_another(f"{count:,} made-up functions", _library_of(count, scratch))
    plan = (sys.executable, "-c", _PLAN)
    yield Case("50,000 decisions as HTML (theirs: as JSON)", (*plan, "html"), (*plan, "json"), runs=3)


def _beside_another(name: str, library: object) -> Case:
    theirs = ("bloaty", "-d", "symbols", "-n", "0") if shutil.which("bloaty") else ("nm", "-SC", "--size-sort")
    return Case(f"{name} (theirs: {theirs[0]})", (*OPREDUCE, "size", library), (*theirs, library), runs=3)


def _library_of(count: int, scratch: Path) -> Path:
    names = (f"_ZN11onnxruntime9Class{n // 20:04}12Method{n:06}Ev" for n in range(count))
    source, library = scratch / "functions.s", scratch / f"functions{count}.so"
    source.write_text(".text\n" + "".join(f"{name}: .space 40\n" for name in names))
    subprocess.run(["cc", "-shared", "-nostdlib", source, "-o", library], check=True)
    return library
