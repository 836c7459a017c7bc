"""The command line: dispatch and the one error boundary.

A command is a module with `EXAMPLE`, `add_arguments(parser)` and `run(args) -> exit status`, loaded on demand.
"""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from opreduce import __version__
from opreduce.core.errors import InputError, did_you_mean

COMMANDS = {
    "init": "write an opreduce.yaml, from which the other commands take their inputs and flags",
    "convert": "convert .onnx models to .ort, optimized for the target",
    "reduce": "cut an ONNX Runtime build down to what configs or models need",
    "hook": "make a checkout's build.py reduce with opreduce",
    "restore": "undo the in-place reduction of a checkout from before 1.11",
    "config": "write the config that models need, with what the runtime adds at load",
    "check": "list what a config's build would lack for the given models",
    "diff": "list the ops, types and kernels that differ between configs, models or build folders",
    "verify": "run models in a built library, and compare the outputs with a reference",
    "explain": "say why each kernel and source file of an op is kept or dropped",
    "lint": "find gaps and overlaps in a checkout's kernel registrations",
    "size": "show where a built library's bytes are",
    "torch reduce": "cut an ExecuTorch build down to what models need",
    "torch allowlist": "print the PyTorch ops that root ops depend on",
    "torch select": "write the selection files of a PyTorch or ExecuTorch selective build",
    "torch check": "list what a selection lacks for the given models, traces or dumps",
    "torch scan": "say which C++ registrations a selection keeps",
    "tf op-defs": "write the C++ op structs of a TensorFlow pluggable device",
    "tf select": "write an op resolver for LiteRT or TFLite Micro, or TensorFlow's ops_to_register.h",
    "tf check": "list what an op resolver or an ops_to_register.h lacks for the given models",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(self.prog, f"{message}. See '{self.prog} --help'.")


def run_and_exit(command: Callable[[], int] | None = None) -> NoReturn:
    """A command is short and makes few cycles. Searching for them, as it runs and at exit, is 5% of `reduce`."""
    gc.set_threshold(1_000_000)
    status = guarded(command) if command else main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    return guarded(lambda: _dispatch(with_underscores(sys.argv[1:] if argv is None else argv)))


def guarded(command: Callable[[], int]) -> int:
    """The command's exit status, with each expected error turned into a message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _cleaning_up_on_signals():
            status = command()
        sys.stdout.flush()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except BrokenPipeError:
        _discard_unwritten_output()
        return 141
    except OSError as error:
        _discard_unwritten_output()
        print(f"{error.filename or 'opreduce'}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except MemoryError:
        print("opreduce: out of memory. Give it fewer or smaller inputs at a time.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status


def _discard_unwritten_output() -> None:
    """Python flushes again at exit, and would complain of a closed pipe or a full disk a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """A request to end unwinds the stack as Ctrl-C does, so that temporary files and child processes go."""
    requests = [one for one in signal.Signals if one.name in ("SIGTERM", "SIGHUP")]
    unhandled = [one for one in requests if signal.getsignal(one) == signal.SIG_DFL]

    def handle(handler: Callable[[int, object], None] | signal.Handlers) -> None:
        with suppress(ValueError):  # only the main thread may
            for one in unhandled:
                signal.signal(one, handler)

    handle(lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        handle(signal.SIG_DFL)


def with_underscores(argv: Sequence[str]) -> list[str]:
    """`-` and `_` are the same in long flags."""
    words = list(argv)
    for position, word in enumerate(words):
        if word == "--":
            break
        if word.startswith("--"):
            flag, equals, value = word[2:].partition("=")
            words[position] = "--" + flag.replace("-", "_") + equals + value
    return words


def _dispatch(words: list[str]) -> int:
    if words[:1] == ["--version"]:
        print(f"opreduce {__version__}")
        return 0
    name = next((name for name in COMMANDS if name.split() == words[: len(name.split())]), None)
    if name is None:
        return _list_commands(words)
    command = importlib.import_module(f"opreduce.cli.{name.replace(' ', '_').replace('-', '_')}")
    parser = Parser(
        prog=f"opreduce {name}",
        description=COMMANDS[name][0].upper() + COMMANDS[name][1:] + ".",
        epilog=f"example:\n  {command.EXAMPLE}",
        # Asking for the terminal's width loads shutil, which takes longer than parsing.
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100),
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    return int(command.run(parser.parse_intermixed_args(words[len(name.split()) :])))


def _list_commands(words: list[str]) -> int:
    typed = " ".join(word for word in words[:2] if not word.startswith("-"))
    names = [name for name in COMMANDS if not typed or name.split()[0] == typed]
    if not names:
        hint = did_you_mean(typed, COMMANDS) or did_you_mean(typed.split()[0], COMMANDS)
        raise InputError("opreduce", f"there is no command '{typed}'.{hint} See 'opreduce --help'.")
    asked = bool({"-h", "--help"} & set(words))
    rows = [f"  {name:<17}{COMMANDS[name]}" for name in names]
    lines = ["usage: opreduce COMMAND ... | --version", "", *rows, "", "'opreduce COMMAND --help' has an example."]
    print("\n".join(lines), file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2
