"""The only code that writes. A file or a generated folder is replaced in one step, and only if it changed."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from opreduce.core.errors import InputError
from opreduce.core.files import TEXT_LIMIT, read_bytes
from opreduce.core.plan import Edit, OutputKind, Plan

_STAGED = ".opreduce-new"
_RETIRED = ".opreduce-old"
_HEAD_BYTES = 16


def write(plan: Plan) -> list[str]:
    """Carry out the plan, and return the paths whose content changed."""
    inside: dict[str, list[Edit]] = {folder: [] for folder in plan.folders}
    loose: list[Edit] = []
    for edit in plan.edits:
        folder = next((folder for folder in plan.folders if edit.path.startswith(folder + os.sep)), None)
        (loose if folder is None else inside[folder]).append(edit)
    targets = [*inside, *(edit.path for edit in loose)]
    try:
        with ExitStack() as stack:
            for parent in sorted({os.path.realpath(os.path.dirname(target) or ".") for target in targets}):
                stack.enter_context(_locked(parent))
            stack.callback(_discard_leftovers, targets)
            _discard_leftovers(targets)
            # Everything is staged first, so a full disk or a read-only folder changes nothing.
            folders = {folder: _stage_folder(folder, edits) for folder, edits in inside.items()}
            files = [edit for edit in loose if _stage_file(edit)]
            for folder, changed in folders.items():
                if changed:
                    _swap_in(folder)
            for edit in files:
                _put_in_place(edit)
    except OSError as error:
        where = os.fsdecode(error.filename or targets[0]).replace(_STAGED, "")
        raise InputError(where, f"cannot be written ({error.strerror}). Fix that and run again.") from None
    return [path for changed in folders.values() for path in changed] + [edit.path for edit in files]


def replaceable_content(edit: Edit) -> bytes:
    """What a user-named output holds now. A mistyped name must cost no file, so an input or another kind is refused."""
    if edit.kind is None or not os.path.isfile(edit.path):
        return b""
    if any(os.path.exists(path) and os.path.samefile(path, edit.path) for path in edit.inputs):
        raise InputError(edit.path, "is an input, and would be overwritten. Name another output.")
    if edit.kind.is_binary:
        with open(edit.path, "rb") as file:
            head = file.read(_HEAD_BYTES)
        if not head or re.match(edit.kind.mark.encode(), head, re.DOTALL):
            return b""  # no diff shows it
    elif os.path.getsize(edit.path) <= TEXT_LIMIT:
        content = read_bytes(edit.path)
        text = content.decode("utf-8-sig", errors="replace")
        if not text.strip() or _is_of_kind(text, edit.kind):
            return content
    raise InputError(
        edit.path, f"is not {edit.kind.name}, and would be overwritten. Name another output, or delete it."
    )


def _is_of_kind(text: str, kind: OutputKind) -> bool:
    if "\0" in text or (kind.foreign and re.search(kind.foreign, text, re.MULTILINE)):
        return False
    return re.search(kind.mark, text, re.MULTILINE) is not None


def set_times(times: Mapping[str, int]) -> None:
    """Gives each file its time of modification, in nanoseconds."""
    for path, time in times.items():
        if os.stat(path).st_mtime_ns != time:
            os.utime(path, ns=(time, time))


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    os.makedirs(folder, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl  # Windows has none

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _discard_leftovers(targets: list[str]) -> None:
    for path in (target + suffix for target in targets for suffix in (_STAGED, _RETIRED)):
        if os.path.isdir(path) and not os.path.islink(path):
            import shutil  # slow to load, and a first run needs none of it

            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.unlink(path)


def _holds(path: str, content: bytes) -> bool:
    if not os.path.isfile(path) or os.path.getsize(path) != len(content):
        return False
    with open(path, "rb") as file:
        return file.read() == content


def _create(path: str, content: bytes) -> None:
    with open(path, "xb") as file:
        file.write(content)


def _stage_file(edit: Edit) -> bool:
    if edit.content is None:
        return os.path.lexists(edit.path)
    replaceable_content(edit)  # the file may have changed since the plan was made
    if _holds(edit.path, edit.content):
        return False
    if os.path.exists(edit.path) and not os.path.isfile(edit.path):
        raise InputError(edit.path, "is not a regular file. Name a file to write.")
    _create(edit.path + _STAGED, edit.content)
    if os.path.exists(edit.path):
        os.chmod(edit.path + _STAGED, os.stat(edit.path).st_mode)
    return True


def _put_in_place(edit: Edit) -> None:
    if edit.content is None:
        os.unlink(edit.path)
    else:
        os.replace(edit.path + _STAGED, edit.path)


def _stage_folder(folder: str, edits: list[Edit]) -> list[str]:
    """Build the folder's next state beside it, and return what differs from the present one."""
    wanted = {edit.path: edit.content for edit in edits if edit.content is not None}
    present = set() if os.path.islink(folder) else set(_walk(folder))
    same = {path for path in present & wanted.keys() if not os.path.islink(path) and _holds(path, wanted[path])}
    changed = sorted((present | wanted.keys()) - same)
    if changed:
        os.mkdir(folder + _STAGED)
        for path, content in wanted.items():
            staged = folder + _STAGED + path[len(folder) :]
            os.makedirs(os.path.dirname(staged), exist_ok=True)
            _create(staged, content)
            if path in same:  # it keeps its timestamp, so nothing recompiles
                status = os.stat(path)
                os.utime(staged, ns=(status.st_atime_ns, status.st_mtime_ns))
    return changed


def _walk(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        yield from (os.path.join(parent, name) for name in files)
        yield from filter(os.path.islink, (os.path.join(parent, name) for name in folders))


def _swap_in(folder: str) -> None:
    if os.path.lexists(folder):
        if _exchange(folder, folder + _STAGED):
            return
        os.rename(folder, folder + _RETIRED)
    os.rename(folder + _STAGED, folder)


def _exchange(first: str, second: str) -> bool:
    """Swap two paths in one step, where the system can (Linux's renameat2)."""
    if sys.platform != "linux":
        return False
    import ctypes  # slow to load, and a first run needs none of it

    current_folder, exchange = -100, 2
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None:
        return False
    return bool(rename(current_folder, os.fsencode(first), current_folder, os.fsencode(second), exchange) == 0)
