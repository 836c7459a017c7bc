"""The linker's launcher: `link.py FOLDER TARGET CHECK COMMAND...`. It repairs a link that opreduce's edits broke.

It notes the symbols that the linker misses, has CMake configure again, and builds the target from inside the running
build. The configure step puts back more each time that a symbol is noted. If nothing helps, the notes are withdrawn
and the link fails with its first message.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

Result = subprocess.CompletedProcess[bytes]

# How a product shows its undefined symbols: by failing to link; by a second, stricter link; or it is only a probe.
# A probe that takes whole archives must link too, and is gone once every source file is back.
STRICT, LENIENT, PROBE, WHOLE = "strict", "lenient", "probe", "whole"
UNNAMED = "something that it did not name"  # stands for the symbols of a failure that cannot be read
REPAIRS = "link_repairs.json"
NESTED = "OPREDUCE_REPAIRING"

_SYMBOL = re.compile(
    r"(?:undefined reference to|multiple definition of|hidden symbol|undefined symbol) [`'‘](.+?)['’]"  # noqa: RUF001
    r"|(?:undefined(?: \w+)?|duplicate) symbol(?: for arch \w+)?: (.+?)(?: \(referenced by .*)?$"
    r'|^ +"?(.+?)"?, referenced from:'
    # link.exe speaks the user's language, and quotes only the names of C++.
    r'|LNK20(?:01|19): unresolved external symbol (\w+)|LNK20(?:01|05|19)\b[^"\n]*"(.+?)" \(',
    re.MULTILINE,
)
# The program that loads a module supplies these.
_FROM_HOST = re.compile(r"_?Py|napi_|node_api_|__\w*san_|__sanitizer|__llvm_|__gcov")
_ROUND_LIMIT = 12  # the configure step has put back everything before this
_JOB_LIMIT = 8


class Launcher:
    def __init__(self, folder: str, target: str, check: str, command: list[str]) -> None:
        self.folder, self.check, self.command = folder, check, command
        self.target, _, self.configuration = target.partition(":")
        self.build = os.path.dirname(folder)

    def run(self) -> Result:
        if NESTED in os.environ:
            result, missing = self._link()
            if missing:
                self._note(missing)
            return _failed(result) if missing else result
        with _locked(self.folder, alone=False):
            before = self._repairs()
            result, missing = self._link()
        if not missing:
            return result
        with _locked(self.folder, alone=True):
            # After another product's repair, this command may be out of date.
            return self._repair(result, missing, is_current=self._repairs() == before)

    def _link(self) -> tuple[Result, list[str]]:
        result = _run(self.command)
        if self.check == PROBE:
            missing = self._missing(self.command, result)
            with open(self.command[self.command.index("-o") + 1], "ab"):  # nothing runs a probe
                result = subprocess.CompletedProcess(self.command, 0, b"", b"")
        elif result.returncode or self.check != LENIENT:
            return result, self._missing(self.command, result)
        else:
            missing = self._missing_in_strict_link()
        allowed = self._repairs()["allowed"]
        return result, [symbol for symbol in missing if not _FROM_HOST.match(symbol) and symbol not in allowed]

    def _missing_in_strict_link(self) -> list[str]:
        output = os.path.join(self.folder, f"{self.target}.checked")
        command = [*self.command, *self._manifest()["strict_flags"]]
        command[command.index("-o") + 1] = output
        missing = self._missing(command, _run(command))
        with suppress(FileNotFoundError):
            os.unlink(output)
        return missing

    def _missing(self, command: list[str], result: Result) -> list[str]:
        if result.returncode <= 0:
            return []
        # lld stops after twenty.
        if b"-error-limit=0" in result.stderr:
            result = _run([*command, "-Wl,--error-limit=0"])
        elif b"/errorlimit:0" in result.stdout + result.stderr:
            result = _run([*command, "-Wl,/errorlimit:0" if "-o" in command else "/errorlimit:0"])
        manifest = self._manifest()
        missing = missing_symbols(os.fsdecode(result.stdout + result.stderr), manifest)
        is_unread = self.check == WHOLE or not manifest["knows_messages"]
        return missing or ([UNNAMED] if is_unread and not manifest["is_as_it_was"] else [])

    def _repair(self, first: Result, missing: list[str], *, is_current: bool) -> Result:
        saved, compiled = self._repairs(), self._manifest()
        if is_current:
            self._note(missing)
        is_repaired = False
        try:
            is_repaired = self._build_until_linked()
        finally:
            if not is_repaired:
                lacking = self._repairs()["rounds"][len(saved["rounds"]) :][-1:]
                # Even without our edits, a module may leave symbols to its host.
                allowed = [] if first.returncode else [symbol for symbols in lacking for symbol in symbols]
                self._save({**saved, "allowed": saved["allowed"] + allowed})
        if is_repaired:
            return subprocess.CompletedProcess(self.command, 0, b"", self._line(compiled, missing))
        if not first.returncode and allowed and self._build_until_linked():
            return first
        return _failed(first)

    def _build_until_linked(self) -> bool:
        cmake = self._manifest()["cmake"]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(min(os.cpu_count() or 1, _JOB_LIMIT))
        _detach_logs(self.build)
        while True:
            rounds = self._repairs()["rounds"]
            if len(rounds) > _ROUND_LIMIT or self._run_nested([cmake, self.build]):
                return False
            if self._manifest()["gave_up"] and self.check != WHOLE:
                return False
            if not self._run_nested([cmake, "--build", self.build, *self._what_to_build(), "--parallel", jobs]):
                return True
            if self._repairs()["rounds"] == rounds:
                return False

    def _what_to_build(self) -> list[str]:
        manifest = self._manifest()
        targets = manifest["archives"] if self.check == WHOLE and manifest["is_as_it_was"] else [self.target]
        return ["--target", *targets, *(["--config", self.configuration] if self.configuration else [])]

    def _run_nested(self, command: list[str]) -> int:
        environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
        with open(os.path.join(self.folder, "repair.log"), "ab") as log:
            return subprocess.call(command, stdout=log, stderr=log, env={**environment, NESTED: "1"})

    def _line(self, before: dict[str, Any], missing: list[str]) -> bytes:
        why = f"the link of {self.target} lacked {one_of(missing)}"
        return os.fsencode(put_back_line(before, self._manifest(), why))

    def _manifest(self) -> dict[str, Any]:
        return read_manifest(self.folder)

    def _repairs(self) -> dict[str, Any]:
        return read_repairs(os.path.join(self.folder, REPAIRS))

    def _note(self, missing: list[str]) -> None:
        repairs = self._repairs()
        self._save({**repairs, "rounds": [*repairs["rounds"], missing]})

    def _save(self, repairs: dict[str, Any]) -> None:
        save_repairs(os.path.join(self.folder, REPAIRS), repairs)


def read_manifest(folder: str) -> dict[str, Any]:
    with open(os.path.join(folder, "sources", "compiled.json"), encoding="utf-8") as file:
        return dict(json.load(file))


def save_repairs(path: str, repairs: dict[str, Any]) -> None:
    with open(f"{path}.{os.getpid()}", "w", encoding="utf-8") as file:
        json.dump(repairs, file, indent=1)
    os.replace(file.name, path)


def read_repairs(path: str) -> dict[str, Any]:
    """`rounds` has the symbols that each failed link missed; `allowed`, those that no repair could supply."""
    with suppress(OSError, ValueError, KeyError, TypeError), open(path, encoding="utf-8") as file:
        stored = json.load(file)
        return {"rounds": [list(map(str, one)) for one in stored["rounds"]], "allowed": list(stored["allowed"])}
    return {"rounds": [], "allowed": []}


def _run(command: list[str]) -> Result:
    return subprocess.run(command, capture_output=True, close_fds=False, env={**os.environ, "LANGUAGE": "C"})


def missing_symbols(messages: str, manifest: dict[str, Any]) -> list[str]:
    found = ("".join(groups).strip() for groups in _SYMBOL.findall(messages))
    return list(dict.fromkeys(name.removeprefix(manifest["symbol_prefix"]) for name in found))


def one_of(symbols: list[str]) -> str:
    return _some([symbol.replace("[abi:opreduce]", "")[:120] for symbol in symbols], 1)


def put_back_line(before: dict[str, Any], after: dict[str, Any], why: str) -> str:
    """What changed between two manifests; empty if nothing did."""
    changed = [path for path, state in before["edited"].items() if after["edited"].get(path) != state]
    what = _some([os.path.basename(path) for path in changed]) if after["edited"] else "every source file"
    return f"opreduce: put back {what}, since {why}\n" if changed else ""


def _failed(result: Result) -> Result:
    if result.returncode:
        return result
    message = b"opreduce: symbols are missing, and the repair failed. See op_reduction.local/repair.log.\n"
    return subprocess.CompletedProcess(result.args, 1, result.stdout, result.stderr + message)


def _some(names: list[str], shown: int = 4) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def _detach_logs(build: str) -> None:
    """The running Ninja keeps its logs open. It goes on with the old files, and the inner one gets copies."""
    for name in (".ninja_log", ".ninja_deps"):
        path = os.path.join(build, name)
        with suppress(OSError):
            os.replace(shutil.copyfile(path, path + ".copy"), path)


@contextmanager
def _locked(folder: str, *, alone: bool) -> Iterator[None]:
    """No product links while a repair rewrites the libraries."""
    with open(os.path.join(folder, "link.lock"), "ab") as file:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def main(folder: str, target: str, check: str, *command: str) -> int:
    result = Launcher(folder, target, check, list(command)).run()
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    return result.returncode if result.returncode >= 0 else 128 - result.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
