"""What opreduce.cmake runs: `python -m opreduce.cli.configure BUILD_FOLDER`. It is not a command for people."""

import sys

from opreduce.cli import run_and_exit
from opreduce.cmake.cache import key_of
from opreduce.cmake.scripts.fresh import is_fresh
from opreduce.ort.step.folder import OrtFolder


def run(build_root: str) -> int:
    folder = OrtFolder(build_root)
    if not is_fresh(folder.cache, key_of(folder.root)):
        from opreduce.ort.step.configure import refresh

        refresh(folder)
    return 0


if __name__ == "__main__":
    run_and_exit(lambda: run(sys.argv[1]))
