"""Has a hooked build.py repeat a build that an edit broke, where CMake's launchers cannot."""

import os
from collections.abc import Callable
from typing import Any

from opreduce.cmake import retry
from opreduce.ort.step.folder import PROJECT_INCLUDE, OrtFolder

# build.py runs CMake through the function of this name. Without it, such builds get reduced tables only.
_RUNNER = "run_subprocess"


def retry_builds_of(script: dict[str, Any]) -> None:
    """`script` holds the globals of a build.py that is about to configure, and then to build."""
    if _RUNNER in script:
        script[_RUNNER] = _retrying(script[_RUNNER])
        os.environ[retry.RETRIED] = "1"


def _retrying(run: Callable[..., object]) -> Callable[..., object]:
    def run_subprocess(args: list[str], *others: Any, **options: Any) -> object:
        if options.get("cwd") and any(str(word).startswith(f"-D{PROJECT_INCLUDE}=") for word in args):
            return retry.configure(OrtFolder(options["cwd"]), lambda: run(args, *others, **options))
        if len(args) > 2 and args[1] == "--build" and retry.is_needed(OrtFolder(args[2])):
            retry.build(OrtFolder(args[2]), args, os.environ | (options.get("env") or {}))
            return None
        return run(args, *others, **options)

    return run_subprocess
