"""A progress bar for long work, on a terminal only."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from opreduce.ort.models.inputs import Progress

QUIET_SECONDS = 0.5  # shorter work shows nothing, and does not pay for importing rich


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """What to pass as `progress`."""
    if not sys.stderr.isatty():
        yield None
        return
    state = [(0, 0, "")]
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(state, finished), daemon=True)
    painter.start()
    try:
        yield lambda done, total, path: state.__setitem__(0, (done, total, path))
    finally:
        finished.set()
        painter.join()


def _paint(state: list[tuple[int, int, str]], finished: threading.Event) -> None:
    if finished.wait(QUIET_SECONDS):
        return
    from rich import progress
    from rich.console import Console

    name = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), name
    options = {"transient": True, "auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with progress.Progress(*columns, console=Console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("")
        while True:
            done, total, path = state[0]
            label = ascii(os.path.basename(path))[1:-1]
            bar.update(task, completed=done, total=total or None, description=label, refresh=True)
            if finished.wait(0.1):
                return
