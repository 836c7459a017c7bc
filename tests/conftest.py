import os
import shutil
import sysconfig
from pathlib import Path
from typing import NamedTuple

import pytest

from opreduce.cli import main

FIXTURE = Path(__file__).parent.parent / "fixtures" / "kernel_registrations"

# The environment's own programs (opreduce, cmake, ninja), whether or not it is activated.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", "")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that load the onnxruntime package themselves
os.environ.setdefault("NODE_PATH", "/usr/share/nodejs")  # Debian's Emscripten has its modules there


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs the command in this process."""

    def run(*words):
        capfd.readouterr()
        status = main([str(word) for word in words])
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def path_from_env():
    """The path in an environment variable; skips the test without it."""

    def get(name):
        if not os.environ.get(name):
            pytest.skip(f"{name} is not set")
        return Path(os.environ[name])

    return get


@pytest.fixture
def mini():
    return FIXTURE


@pytest.fixture
def tree(tmp_path):
    """A copy of the miniature runtime that a test may change."""
    return Path(shutil.copytree(FIXTURE, tmp_path / "runtime"))


@pytest.fixture
def snapshot():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
