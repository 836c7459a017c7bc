"""The compiler's launcher: `compile.py FOLDER COMMAND...`. It repairs a compile that one of opreduce's edits broke.

A file that fails is tried without its precompiled header, and then as the checkout has it. If that fails too, the
error is the user's own. A file that fails among merged files is compiled by itself.
"""

import json
import os
import re
import subprocess
import sys

Result = subprocess.CompletedProcess[bytes]

PLAIN, ORIGINAL, APART = "plain", "original", "apart"
APART_MACRO = "OPREDUCE_APART_"

_PUT_BACK = {PLAIN: "a plain compile of", ORIGINAL: "the original of", APART: "a separate compile of"}
# For Apple, CMake may give each architecture its own header.
_PRECOMPILED = re.compile(
    r"(?:\0-X(?:clang|arch_\w+))?\0-include(?:-pch)?(?:\0-Xclang)?\0?[^\0]*cmake_pch\w*\.hxx[^\0]*"
)
_MERGED_ATTEMPTS = 4


class Launcher:
    def __init__(self, folder: str, command: list[str]) -> None:
        self.command = command
        self.source = os.path.abspath(command[-1])
        self._memory = os.path.join(folder, "compile_repairs.jsonl")
        with open(os.path.join(folder, "sources", "compiled.json"), encoding="utf-8") as file:
            manifest = json.load(file)
        # For each file that the source stands for: the file to compile in its place, and the checkout's own.
        self.members: list[list[str]] = manifest["sources"].get(self.source, [])
        self.is_precompiled_header = "cmake_pch" in os.path.basename(self.source)
        self.is_ours = bool(self.members) or os.path.basename(os.path.dirname(self.source)) in manifest["precompiled"]
        self.repairs: set[tuple[str, ...]] = set()
        if os.path.exists(self._memory):
            with open(self._memory, encoding="utf-8") as file:
                self.repairs = {tuple(json.loads(line)) for line in file if line.endswith("]\n")}

    def run(self) -> Result:
        if not self.is_ours:
            return _run(self.command)
        if self.is_precompiled_header:
            return self._precompile()
        if len(self.members) == 1:
            return self._compile_file(self.command, *self.members[0])
        return self._compile_merged()

    def _precompile(self) -> Result:
        first = _run(self.command)
        if first.returncode <= 0:
            return first
        _say("plain compiles in place of a precompiled header", first)
        return _run(_without_precompiled(self.command))

    def _compile_file(self, command: list[str], edited: str, original: str) -> Result:
        plain = _without_precompiled(command)
        attempts = [("", [*command[:-1], edited])]
        if plain != command:
            attempts.append((PLAIN, [*plain[:-1], edited]))
        if edited != original:
            attempts.append((ORIGINAL, [*plain[:-1], original]))
        remembered = [number for number, (repair, _) in enumerate(attempts) if (repair, original) in self.repairs]
        (_, first_command), *fallbacks = attempts[max(remembered, default=0) :]
        first = result = _run(first_command)
        for repair, fallback in fallbacks:
            if result.returncode <= 0:  # it worked, or a signal stopped it
                break
            result = _run(fallback)
            if result.returncode == 0:
                self._remember(repair, [original], first)
        return result

    def _compile_merged(self) -> Result:
        parts: dict[int, list[str]] = {}  # the commands of the members that are compiled apart
        apart = [number for number, (_, path) in enumerate(self.members) if self._is_apart(path)]
        failure = None
        for attempt in range(1, _MERGED_ATTEMPTS + 2):
            for number in apart:
                parts[number] = _with_suffix(self.command, f".{number}")
                result = self._compile_file(parts[number], *self.members[number])
                if result.returncode:
                    return result
            unexplained = [self.members[number][1] for number in apart if not self._is_apart(self.members[number][1])]
            if failure and unexplained:
                self._remember(APART, unexplained, failure)
            rest = self._command_without(list(parts))
            result = self._compile_file(rest, self.source, self.source)
            if result.returncode <= 0 or len(parts) == len(self.members):
                break
            failure, merged = result, [number for number in range(len(self.members)) if number not in parts]
            apart = self._suspects(merged, failure) if attempt < _MERGED_ATTEMPTS else merged
        return _join([rest, *parts.values()], self.command) if parts and not result.returncode else result

    def _is_apart(self, original: str) -> bool:
        return any((repair, original) in self.repairs for repair in _PUT_BACK)

    def _command_without(self, numbers: list[int]) -> list[str]:
        if not numbers:
            return self.command
        command = _with_suffix(self.command, ".merged")
        return [*command[:-1], *(f"-D{APART_MACRO}{number}" for number in numbers), command[-1]]

    def _suspects(self, numbers: list[int], failure: Result) -> list[int]:
        """The member that the compiler names nearest before its first error, or after it. Without one, all."""
        lines = os.fsdecode(failure.stdout + failure.stderr).splitlines()
        error = next((at for at, line in enumerate(lines) if "error: " in line), 0)
        for line in (*reversed(lines[: error + 1]), *lines[error + 1 :]):
            named = [number for number in numbers if any(path in line for path in self.members[number])]
            named = named or [number for number in self._members_at(line) if number in numbers]
            if named:
                return named
        return numbers

    def _members_at(self, message: str) -> list[int]:
        """The member for which the merged source includes a header, if the message names such a line."""
        place = re.search(re.escape(os.path.basename(self.source)) + r":(\d+)", message)
        if place is None:
            return []
        with open(self.source, encoding="latin-1") as file:
            before = "".join(file.readlines()[: int(place[1])])
        return [int(number) for number in re.findall(APART_MACRO + r"(\d+)", before)[-1:]]

    def _remember(self, repair: str, originals: list[str], failure: Result) -> None:
        self.repairs.update((repair, path) for path in originals)
        with open(self._memory, "a", encoding="utf-8") as file:
            file.write("".join(json.dumps([repair, path]) + "\n" for path in originals))
        _say(f"{_PUT_BACK[repair]} {', '.join(map(os.path.basename, originals))}", failure)


def _run(command: list[str]) -> Result:
    # A jobserver's descriptors stay open for the compiler.
    return subprocess.run(command, capture_output=True, close_fds=False)


def _say(what: str, failure: Result) -> None:
    """The cause is quoted without the word "error", which IDEs and CI would take for a failure."""
    found = re.search(r"error(?: \w+)?: (.*)", os.fsdecode(failure.stdout + failure.stderr))
    cause = found[1].strip()[:160] if found else f"exit status {failure.returncode}"
    sys.stderr.buffer.write(os.fsencode(f"opreduce: put back {what}, since the edited build failed: {cause}\n"))


def _without_precompiled(command: list[str]) -> list[str]:
    return _PRECOMPILED.sub("", "\0".join(command)).split("\0")


def _value(command: list[str], flag: str) -> str:
    return command[command.index(flag) + 1] if flag in command else ""


def _with_suffix(command: list[str], suffix: str) -> list[str]:
    """The command, with other names for its object and its list of dependencies."""
    return [
        word + suffix + os.path.splitext(word)[1] if flag in ("-o", "-MF") else word
        for flag, word in zip(["", *command], command, strict=False)
    ]


def _join(parts: list[list[str]], command: list[str]) -> Result:
    """Links the parts' objects into the one that the build expects, which depends on all that they do."""
    if listing := _value(command, "-MF"):
        with open(listing, "wb") as joined:
            for part in parts:
                with open(_value(part, "-MF"), "rb") as file:
                    joined.write(file.read())
    words = _without_precompiled(command)[:-1]
    kept = [
        word
        for flag, word in zip(["", *words], words, strict=False)
        if word not in ("-c", "-MD", "-MT", "-MF") and flag not in ("-MT", "-MF")
    ]
    return _run([*kept, "-w", "-r", "-nostdlib", *(_value(part, "-o") for part in parts)])


def main(folder: str, *command: str) -> int:
    result = Launcher(folder, list(command)).run()
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
