"""Runs two commands by turns, and compares their CPU time and peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import NamedTuple

OPREDUCE = (sys.executable, "-m", "opreduce")


class Case(NamedTuple):
    name: str
    ours: Sequence[object]
    theirs: Sequence[object] | None = None  # None: nothing else does this job
    before_each: Callable[[], object] = lambda: None  # not timed; for example, empties an output folder
    runs: int = 5
    statuses: tuple[int, ...] = (0,)  # exit statuses that are no failure


class Cost(NamedTuple):
    seconds: float  # user and system CPU time of the whole process
    mebibytes: float


def measure(case: Case) -> list[Cost]:
    """The median cost of our command and, if there is one, of theirs."""
    commands = [command for command in (case.ours, case.theirs) if command]
    rounds = [[_run_once(case, command) for command in commands] for _ in range(case.runs)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def _run_once(case: Case, command: Sequence[object]) -> Cost:
    case.before_each()
    with tempfile.TemporaryFile() as messages:
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in case.statuses:
            messages.seek(0)
            sys.exit(f"{case.name}: exit {process.returncode}\n{messages.read()[-2000:].decode(errors='replace')}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10))
