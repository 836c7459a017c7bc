"""Where converted models go, and the record beside them of what each was made from."""

import json
import os
from collections.abc import Iterable
from typing import Any

from opreduce.cmake.scripts.fresh import digest, digest_of
from opreduce.core.errors import InputError
from opreduce.core.files import read_bytes
from opreduce.core.plan import Edit
from opreduce.ort.models.facts import Conversion
from opreduce.ort.models.inputs import input_files, kind_of
from opreduce.ort.models.recipe import Recipe

RECORD = ".opreduce-convert.json"

_FORMAT = 1


def output_paths(models: Iterable[str], output_dir: str | None) -> dict[str, str]:
    """The .ort file of each .onnx model: beside it, or in `output_dir` with the subfolders that it has."""
    sources: dict[str, str] = {}
    for given in models:
        top = given if os.path.isdir(given) else os.path.dirname(given)
        for model in (path for path in input_files([given]) if kind_of(path) == "onnx"):
            placed = model if output_dir is None else os.path.join(output_dir, os.path.relpath(model, top or "."))
            output = os.path.normpath(os.path.splitext(placed)[0] + ".ort")
            if not os.path.samefile(first := sources.setdefault(output, model), model):
                fix = "Rename one, or name a folder that holds both."
                raise InputError(model, f"and {first} would both be converted to {output}. {fix}")
    return {model: output for output, model in sources.items()}


class Record:
    """Each folder of converted models has one. It goes by content, so it holds in any clone."""

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, Any]] = {}
        self._changed: set[str] = set()

    def is_made_from(self, model: str, output: str) -> bool:
        """Whether the model, its external weights and the output are as they were at the conversion."""
        try:
            entry = self._entries(output)[os.path.basename(output)]
            expected = {model: entry["model"], output: entry["output"]}
            expected |= {os.path.join(os.path.dirname(model), name): found for name, found in entry["data"].items()}
            return all(digest_of(path) == found for path, found in expected.items())
        except (KeyError, TypeError, AttributeError):
            return False

    def is_current(self, model: str, output: str, recipe: Recipe, package: str) -> bool:
        """Whether this recipe and this version of the package would give the output again."""
        if not self.is_made_from(model, output):
            return False
        entry = self._entries(output)[os.path.basename(output)]
        return (entry.get("recipe"), entry.get("onnxruntime")) == (recipe._asdict(), package)

    def add(self, model: str, output: str, result: Conversion, recipe: Recipe, package: str) -> None:
        self._changed.add(os.path.dirname(output))
        self._entries(output)[os.path.basename(output)] = {
            "model": digest_of(model),
            "data": {name: digest_of(os.path.join(os.path.dirname(model), name)) for name in result.data_files},
            "recipe": recipe._asdict(),
            "onnxruntime": package,
            "output": digest(result.content),
        }

    def edits(self) -> list[Edit]:
        records = {folder: {"format": _FORMAT, "models": self._by_folder[folder]} for folder in sorted(self._changed)}
        texts = {folder: json.dumps(record, indent=1, sort_keys=True) + "\n" for folder, record in records.items()}
        return [Edit(os.path.join(folder, RECORD), text.encode()) for folder, text in texts.items()]

    def _entries(self, output: str) -> dict[str, Any]:
        folder = os.path.dirname(output)
        if folder not in self._by_folder:
            self._by_folder[folder] = _read(os.path.join(folder, RECORD))
        return self._by_folder[folder]


def _read(path: str) -> dict[str, Any]:
    """Without a sound record, each model is converted again."""
    try:
        record = json.loads(read_bytes(path))
        return dict(record["models"]) if record["format"] == _FORMAT else {}
    except (InputError, ValueError, KeyError, TypeError, RecursionError):
        return {}
