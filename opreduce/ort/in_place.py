"""Checkouts from before 1.11 are edited in place. A backup keeps the pristine text of each edited file."""

import json
import os
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.files import read_bytes, read_source, source_bytes
from opreduce.core.plan import Edit
from opreduce.ort import upstream

BACKUP = ".opreduce-backup.json"
FORMAT = 1
# Goes on the end, so that line numbers stay. A file without it is pristine, whatever the backup says.
STAMP = "// Reduced by opreduce. 'opreduce restore' brings the original back."
_CUT_BY_HAND = 20  # entries; a fork may comment out a few, where the script cuts hundreds


class _Saved(NamedTuple):
    pristine: str
    outputs: list[str]  # hashes of what we wrote: two, because a run can die between the backup and the file


class Backup:
    def __init__(self, root: str) -> None:
        self._root = root
        self._path = os.path.join(root, BACKUP)
        self._saved = {
            path: saved
            for path, saved in self._read().items()
            if os.path.isfile(self._in_root(path)) and self._is_our_output(path, saved)
        }

    @property
    def pristine(self) -> dict[str, str]:
        """The original text of each file that is reduced now."""
        return {path: saved.pristine for path, saved in self._saved.items()}

    def edits(self, reduced: dict[str, str]) -> list[Edit]:
        """Edits that leave these texts in the checkout, and every other file pristine."""
        edits, saved = [], {}
        for path in sorted(reduced.keys() | self._saved.keys()):
            present = read_bytes(self._in_root(path))
            pristine = self._saved[path].pristine if path in self._saved else read_source(self._in_root(path))
            text = reduced.get(path, pristine)
            content = source_bytes(text if text == pristine else _stamped(text))
            if content != present or text != pristine:
                outputs = sorted({_digest(content), _digest(present)})
                unchanged = content == present and path in self._saved
                saved[path] = self._saved[path] if unchanged else _Saved(pristine, outputs)
            edits.append(Edit(self._in_root(path), content, present, path))
        if not reduced:
            return [*edits, Edit(self._path, None)]
        files = {path: one._asdict() for path, one in saved.items()}
        return [Edit(self._path, json.dumps({"format": FORMAT, "files": files}, indent=1).encode()), *edits]

    def _in_root(self, path: str) -> str:
        native = os.path.join(self._root, *path.split("/"))
        if not os.path.realpath(os.path.dirname(native)).startswith(os.path.join(os.path.realpath(self._root), "")):
            raise InputError(
                native, "lies outside the checkout, behind a link. Reduce a checkout that holds its files."
            )
        return native

    def _read(self) -> dict[str, _Saved]:
        if not os.path.lexists(self._path):
            return {}
        try:
            stored = json.loads(read_bytes(self._path))
            if stored["format"] != FORMAT:
                raise InputError(self._path, "was written by a later opreduce. Upgrade opreduce.")
            saved = {path: _Saved(**fields) for path, fields in stored["files"].items()}
            for path, (pristine, outputs) in saved.items():
                if os.path.isabs(path) or ".." in path or not isinstance(outputs, list):
                    raise ValueError(path)
                source_bytes(pristine)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise InputError(self._path, "is damaged. Restore the reduced files with git, then delete it.") from None
        return saved

    def _is_our_output(self, path: str, saved: _Saved) -> bool:
        text = read_source(self._in_root(path))
        if _digest(source_bytes(text)) not in saved.outputs and (STAMP in text or "[opreduce]" in text):
            raise InputError(
                self._in_root(path),
                "was edited after it was reduced, and those edits would be lost. "
                "Copy them elsewhere, restore the file with git, and apply them again.",
            )
        return STAMP in text


def refuse_cut_files(root: str, texts: dict[str, str]) -> None:
    """Stop if files that should be pristine are reduced: kernels that they lack could not be brought back."""
    if stamped := [path for path, text in texts.items() if STAMP in text]:
        raise InputError(root, f"is reduced, but {BACKUP} is gone. Run there: git checkout -- {' '.join(stamped)}")
    counts = {path: len(upstream.CUT_ENTRY.findall(text)) for path, text in texts.items()}
    copied = [path for path in texts if os.path.exists(os.path.join(root, path + upstream.CUT_BACKUP_SUFFIX))]
    if counts[upstream.CPU_TABLE] > _CUT_BY_HAND or any(counts[path] for path in copied):
        paths = " ".join([*(path for path, count in counts.items() if count), upstream.OVERRIDES])
        raise InputError(root, f"was reduced by ONNX Runtime's own script. Run there: git checkout -- {paths}")


def _stamped(text: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    return text + ("" if text.endswith("\n") else newline) + STAMP + newline


def _digest(content: bytes) -> str:
    import hashlib  # slow to load, and only old checkouts come here

    return hashlib.sha256(content).hexdigest()
