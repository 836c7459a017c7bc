"""What ExecuTorch's opreduce.cmake runs: `python -m opreduce.cli.torch_configure BUILD_FOLDER`."""

import sys

from opreduce.cli import run_and_exit
from opreduce.cmake.cache import key_of
from opreduce.cmake.folder import BuildFolder
from opreduce.cmake.scripts.fresh import is_fresh
from opreduce.pytorch.step.configure import refresh


def run(build_root: str) -> int:
    folder = BuildFolder(build_root)
    if not is_fresh(folder.cache, key_of(folder.root)):
        refresh(folder)
    return 0


if __name__ == "__main__":
    run_and_exit(lambda: run(sys.argv[1]))
