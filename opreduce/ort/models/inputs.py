"""Needs from any mix of configs, models and folders of models.

A model's reader loads when one is met: they would add a tenth to the time of --tables_only on a config.
"""

import os
from collections.abc import Callable, Iterable, Iterator

from opreduce.core.errors import InputError, did_you_mean
from opreduce.core.file_kinds import Reader, first_bytes, refuse_foreign
from opreduce.core.files import StrPath, read_text
from opreduce.core.needs import Needs
from opreduce.ort.config.parser import SIZE_LIMIT, parse_config
from opreduce.ort.config.provenance import with_record
from opreduce.ort.models.facts import Input
from opreduce.ort.models.other_targets import can_arise_on
from opreduce.ort.options import OPTIMIZATION_LEVELS, Options
from opreduce.ort.targets import target_named

Progress = Callable[[int, int, str], None]  # files done, files in all, the file now being read

_MODEL_SUFFIXES = (".onnx", ".ort")


def read_needs(
    paths: Iterable[StrPath],
    *,
    with_types: bool,
    optimization_level: str = "all",
    ort_root: StrPath | None = None,
    target: str | None = None,
    progress: Progress | None = None,
) -> Needs:
    """What the inputs need together."""
    options = Options(enable_type_reduction=with_types, optimization_level=optimization_level, target=target)
    return Needs.union(one.needs for one in read_each(paths, options, ort_root, progress).values())


def read_each(
    paths: Iterable[StrPath],
    options: Options,
    ort_root: StrPath | None = None,
    progress: Progress | None = None,
) -> dict[str, Input]:
    """What each file needs."""
    if options.optimization_level not in OPTIMIZATION_LEVELS:
        raise InputError("optimization_level", f"must be one of {', '.join(OPTIMIZATION_LEVELS)}.")
    target_named(options.target)
    files, with_types = input_files(paths), options.enable_type_reduction
    found: dict[str, Input] = {}
    optimizer = None
    try:
        for path in files:
            if progress:
                progress(len(found), len(files), path)
            kind = kind_of(path)
            if kind == "config":
                found[path] = _read_config(path, options)
            elif kind == "ort":
                from opreduce.ort.models.ort_needs import read_ort

                found[path] = read_ort(path, with_types=with_types)
            else:
                from opreduce.ort.models.worker import OnnxWorker

                optimizer = optimizer or OnnxWorker(options, ort_root)
                found[path] = optimizer.read(path)
    finally:
        if optimizer:
            optimizer.close()
    return found


def _read_config(path: str, options: Options) -> Input:
    """A config that opreduce made from .onnx models for every target is narrowed to the one that is named."""
    text = read_text(path, SIZE_LIMIT)
    read = Input(*with_record(parse_config(text, path, with_types=options.enable_type_reduction), text))
    if not options.target or not read.is_from_onnx or any(made.target for made in read.provenances):
        return read
    target = target_named(options.target)
    needs = Needs((need for need in read.needs if can_arise_on(target, need)), read.needs.warnings)
    return Input(needs, frozenset(made._replace(target=options.target) for made in read.provenances))


def input_files(paths: Iterable[StrPath]) -> list[str]:
    """The files that the inputs stand for. A folder stands for the models below it."""
    files: list[str] = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(given)
        if os.path.isdir(path):
            models = list(_models_in(path))
            if not models:
                raise InputError(path, "holds no .onnx or .ort model. Name a folder that does, or name each config.")
            files += models
        elif os.path.exists(path):
            refuse_foreign(path, Reader.ORT)
            files.append(path)
        else:
            folder, name = os.path.split(path)
            hint = did_you_mean(name, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ""
            raise InputError(path, f"does not exist.{hint or ' Check the path.'}")
    return list(dict.fromkeys(files))


def kind_of(path: str) -> str:
    """Whether a file is an "ort" model, an "onnx" model or a "config": by its first bytes, then by its name."""
    head = first_bytes(path) or b""
    if head[4:] == b"ORTM" and b"\0" in head:
        return "ort"
    if path.lower().endswith(_MODEL_SUFFIXES):
        return path.lower().rpartition(".")[2]
    return "onnx" if head.startswith(b"\x08") else "config"  # a model starts with its ir_version field


def _models_in(top: str) -> Iterator[str]:
    """Hidden names are passed over: .git, .venv, and the ._ files that macOS leaves in archives."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be read ({error.strerror}). Fix that, or name the models.")

    visited = set()
    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(_MODEL_SUFFIXES) and not name.startswith("."):
                yield os.path.join(folder, name)
