"""ONNX Runtime's build folder: the reduced tables, and the definition that names opreduce's CMake include."""

import os
import re
import shlex

from opreduce.cmake import script
from opreduce.cmake.folder import GENERATED, LOCAL, BuildFolder
from opreduce.core.files import read_bytes, source_bytes
from opreduce.core.plan import Edit
from opreduce.ort.checkout import Checkout

PROJECT_INCLUDE = "CMAKE_PROJECT_onnxruntime_INCLUDE"
CHAINED_INCLUDE = "OPREDUCE_PROJECT_INCLUDE"

_CACHED_INCLUDE = re.compile(rb"\nCMAKE_PROJECT_onnxruntime_INCLUDE:\w+=([^\r\n]+)")
_HERE = os.path.dirname(__file__)


class OrtFolder(BuildFolder):
    def generated_edits(self, checkout: Checkout, texts: dict[str, str]) -> list[Edit]:
        edits = [
            Edit(self.generated_path(path), source_bytes(text), source_bytes(checkout.text(path)), path)
            for path, text in texts.items()
        ]
        return [*edits, self.project_include_edit()]

    def project_include_edit(self) -> Edit:
        return self.include_edit(os.path.join(_HERE, "opreduce.cmake"))

    def loader_edit(self) -> Edit:
        return Edit(os.path.join(self.local, "loader.cmake"), read_bytes(os.path.join(_HERE, "loader.cmake")))

    def cached_project_include(self) -> str:
        cache = os.path.join(self.root, "CMakeCache.txt")
        found = _CACHED_INCLUDE.search(read_bytes(cache)) if os.path.isfile(cache) else None
        return os.fsdecode(found[1]) if found else ""

    def is_ours(self, project_include: str) -> bool:
        return GENERATED in project_include or LOCAL in project_include

    def cmake_arguments(self) -> str:
        """The definitions to paste, which keep a project include that the folder is configured with."""
        words, own = [f"-D{PROJECT_INCLUDE}={script.path(self.project_include)}"], self.cached_project_include()
        if own and not self.is_ours(own):
            words.append(f"-D{CHAINED_INCLUDE}={own}")
        return " ".join(f'"{word}"' for word in words) if os.name == "nt" else shlex.join(words)
