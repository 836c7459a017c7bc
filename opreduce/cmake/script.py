"""Writing CMake."""

import os


def call(command: str, *values: str) -> str:
    return f"{command}({' '.join(map(quoted, values))})\n" if len(values) < 5 else _long_call(command, values)


def _long_call(command: str, values: tuple[str, ...]) -> str:
    return f"{command}(\n" + "".join(f"  {quoted(value)}\n" for value in values) + ")\n"


def quoted(text: str) -> str:
    """One argument that stays text, whatever it holds."""
    return '"' + "".join("\\" + letter if letter in '\\"$' else letter for letter in text) + '"'


def path(native: str) -> str:
    return native.replace(os.sep, "/")


def encoded(lines: list[str]) -> bytes:
    return os.fsencode("".join(lines))
