"""One build of a project: the file's shared settings, then the target's own, then the command's flags."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from opreduce.core.errors import InputError, did_you_mean
from opreduce.ort.checkout import Checkout
from opreduce.ort.models.converted import Record, output_paths
from opreduce.ort.models.inputs import input_files, kind_of
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.project.finding import ProjectSource
from opreduce.ort.project.syntax import PATH_LISTS, PATHS


class BuildTarget(NamedTuple):
    """Paths start at the current folder. From `models` on, each field is the key of that name."""

    file: str
    name: str  # empty in a file without targets
    options: Options
    flags: Mapping[str, Any]  # the settings that the command gave
    places: Mapping[str, str]  # the file and line that names each path
    models: tuple[str, ...] = ()
    configs: tuple[str, ...] = ()
    ort_root: str | None = None
    build_kind: BuildKind | None = None
    cmake_build_dir: str | None = None
    converted: str | None = None
    optimization_style: str | None = None
    library: str | None = None
    map: str | None = None
    budget: int | None = None
    gzip_budget: int | None = None
    brotli_budget: int | None = None

    @property
    def source(self) -> ProjectSource:
        paths = {key: [os.path.abspath(path) for path in self.flags[key]] for key in PATH_LISTS if key in self.flags}
        paths_alone = {key: os.path.abspath(self.flags[key]) for key in PATHS if key in self.flags}
        return ProjectSource(os.path.abspath(self.file), self.name, {**self.flags, **paths, **paths_alone})

    def inputs(self) -> list[str]:
        """What the build is made from."""
        if not self.models and not self.configs:
            raise self.lacks("models")
        return [*self.existing(self.configs), *(self.shipped_models() if self.models else ())]

    def source_models(self) -> list[str]:
        if not self.models:
            raise self.lacks("models")
        return self.existing(self.models)

    def shipped_models(self) -> list[str]:
        """The models as the application loads them. A build from an outdated conversion could lack a kernel."""
        models = self.source_models()
        if self.converted is None:
            return models
        outputs, record = output_paths(models, self.converted), Record()
        for model, output in outputs.items():
            if not record.is_made_from(model, output):
                state = "is out of date" if os.path.exists(output) else "has not been made yet"
                raise InputError(output, f"{state}. To make it from {model}, run: opreduce convert")
        return [*outputs.values(), *(path for path in input_files(models) if kind_of(path) != "onnx")]

    def checkout(self) -> Checkout:
        if self.ort_root is not None:
            self.existing([self.ort_root])
        return Checkout(self.ort_root)

    def reduction_options(self) -> Options:
        """A provider without a kernel table, such as NNAPI, counts only for the conversion."""
        return self.options._replace(providers=self.checkout().reducible(self.options.providers))

    def existing(self, paths: Iterable[str]) -> list[str]:
        paths = list(paths)
        for path in (path for path in paths if path in self.places and not os.path.exists(path)):
            folder, name = os.path.split(path)
            hint = did_you_mean(name, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ""
            fix = " Name one file or folder on each line, starting at this file's folder."
            raise InputError(self.places[path], f"{path} does not exist.{hint or fix}")
        return paths

    def lacks(self, key: str) -> InputError:
        whose = f" for the target {self.name}" if self.name else ""
        return InputError(self.file, f"has no '{key}'{whose}. Add that key, or give the command its value.")
