"""Repairs from outside a build that the launchers cannot see: it reads the output, puts back, and builds again."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opreduce.cmake.description import Build
from opreduce.cmake.folder import BuildFolder
from opreduce.cmake.scripts import link

# While this is in the environment, step.cmake knows that a failed build is repeated.
RETRIED = "OPREDUCE_RETRIED"


def configure(folder: BuildFolder, run: Callable[[], object]) -> object:
    """A configure step that fails with the edits is tried without them."""
    try:
        return run()
    except subprocess.CalledProcessError:
        if not _lacks_launchers(folder):
            raise
    with _withdrawn_on_failure(folder):
        _note(folder, [link.UNNAMED])
        result = run()
    print("opreduce: put back every source file, since CMake failed with the edits", file=sys.stderr)
    return result


def is_needed(folder: BuildFolder) -> bool:
    """Whether the folder's build has edits that no launcher repairs."""
    return _lacks_launchers(folder) and not link.read_manifest(folder.local)["is_as_it_was"]


def build(folder: BuildFolder, command: list[str], environment: Mapping[str, str]) -> None:
    """Raises CalledProcessError if the build fails without the edits too."""
    with _withdrawn_on_failure(folder):
        while failure := _failure_of(command, environment):
            before = link.read_manifest(folder.local)
            if before["is_as_it_was"]:
                raise failure
            blamed, why = _blame(failure.output, before)
            _note(folder, blamed)
            subprocess.run([before["cmake"], folder.root], env=environment, stdout=subprocess.DEVNULL, check=True)
            sys.stderr.write(link.put_back_line(before, link.read_manifest(folder.local), why))


def _lacks_launchers(folder: BuildFolder) -> bool:
    return os.path.isfile(folder.description) and bool(Build(folder.description, re.compile("")).why_no_launchers)


def _failure_of(command: list[str], environment: Mapping[str, str]) -> subprocess.CalledProcessError | None:
    """Runs the command, and shows its output as it comes. None if it succeeds."""
    lines = []
    sys.stdout.flush()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        for line in process.stdout or ():
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
            lines.append(line)
    if process.returncode < 0:  # a signal stopped it
        raise subprocess.CalledProcessError(process.returncode, command)
    text = b"".join(lines).decode(errors="replace")
    return subprocess.CalledProcessError(process.returncode, command, text) if process.returncode else None


def _blame(output: str, manifest: dict[str, Any]) -> tuple[list[str], str]:
    """What to put back, and the reason to give."""
    if missing := link.missing_symbols(output, manifest):
        return missing, f"a link lacked {link.one_of(missing)}"
    errors = "\n".join(line for line in output.splitlines() if re.search(r"\berror\b", line))
    copied = (original for members in manifest["sources"].values() for _, original in members)
    if broken := [path for path in copied if re.search(rf"[\\/]{re.escape(os.path.basename(path))}[:(]", errors)]:
        return broken, "the edited file did not compile"
    return [link.UNNAMED], "the build failed with the edits"


def _note(folder: BuildFolder, blamed: list[str]) -> None:
    repairs = link.read_repairs(folder.link_repairs)
    link.save_repairs(folder.link_repairs, {**repairs, "rounds": [*repairs["rounds"], blamed]})


@contextmanager
def _withdrawn_on_failure(folder: BuildFolder) -> Iterator[None]:
    """The user's own error leaves no trace."""
    saved = link.read_repairs(folder.link_repairs)
    try:
        yield
    except BaseException:
        link.save_repairs(folder.link_repairs, saved)
        raise
