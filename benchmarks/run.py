"""Prints one Markdown table per area. An area is a module of this package with `cases(scratch)`."""

import importlib
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import measure


def main(areas: list[str]) -> None:
    if len(areas) == 1:
        print_table(areas[0])
        return
    found = {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - {"harness", "run"}
    for area in areas or sorted(found):
        # A child's peak memory starts at its parent's, so no area may inherit another's imports.
        subprocess.run([sys.executable, "-m", "benchmarks.run", area], check=True)


def print_table(area: str) -> None:
    print(f"\n| {area} | CPU s | Theirs | Ratio | MiB | Theirs |\n|---|--:|--:|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for case in importlib.import_module(f"benchmarks.{area}").cases(Path(scratch)):
            ours, *others = measure(case)
            cells = [case.name, f"{ours.seconds:.3f}", "", "", f"{ours.mebibytes:.0f}", ""]
            for theirs in others:
                cells[2:4] = f"{theirs.seconds:.3f}", f"{ours.seconds / theirs.seconds:.2f}"
                cells[5] = f"{theirs.mebibytes:.0f}"
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
