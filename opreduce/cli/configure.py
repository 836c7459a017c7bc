"""What opreduce.cmake runs: `python -m opreduce.cli.configure BUILD_FOLDER`. It is not a command for people."""

import sys

from opreduce.cli import run_and_exit
from opreduce.cmake import cache
from opreduce.ort.step.folder import BuildFolder


def run(build_root: str) -> int:
    folder = BuildFolder(build_root)
    if not cache.is_fresh(folder.cache):
        from opreduce.ort.step.refresh import refresh

        refresh(folder)
    return 0


if __name__ == "__main__":
    run_and_exit(lambda: run(sys.argv[1]))
