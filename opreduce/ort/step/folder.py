"""ONNX Runtime's build folder: the reduced tables, and the definition that names opreduce's CMake include."""

import os

from opreduce.cmake.folder import BuildFolder
from opreduce.core.files import read_bytes, source_bytes
from opreduce.core.plan import Edit
from opreduce.ort.checkout import Checkout
from opreduce.ort.library.embedding import without_manifest

PROJECT_INCLUDE = "CMAKE_PROJECT_onnxruntime_INCLUDE"

_HERE = os.path.dirname(__file__)


class OrtFolder(BuildFolder):
    include_variable = PROJECT_INCLUDE

    def generated_edits(self, checkout: Checkout, texts: dict[str, str]) -> list[Edit]:
        edits = [
            Edit(self.generated_path(path), source_bytes(text), source_bytes(checkout.text(path)), path)
            for path, text in texts.items()
        ]
        return [*edits, self.project_include_edit()]

    def project_include_edit(self) -> Edit:
        return self.include_edit(os.path.join(_HERE, "opreduce.cmake"))

    def reduced_files(self) -> dict[str, bytes]:
        """The tables and overrides that the folder holds now, by their path in the checkout."""
        paths = (os.path.join(parent, name) for parent, _, names in os.walk(self.generated) for name in names)
        sources = sorted(path for path in paths if path.endswith((".cc", ".inc")))
        return {
            os.path.relpath(path, self.generated).replace(os.sep, "/"): without_manifest(read_bytes(path))
            for path in sources
        }

    def from_present(self, edits: list[Edit]) -> list[Edit]:
        """The edits, for a diff that starts from the folder's files in place of the checkout's."""
        present = self.reduced_files()
        edits = [edit._replace(original=present.pop(edit.label or "", edit.original)) for edit in edits]
        return edits + [Edit(self.generated_path(path), None, content, path) for path, content in present.items()]

    def loader_edit(self) -> Edit:
        return Edit(os.path.join(self.local, "loader.cmake"), read_bytes(os.path.join(_HERE, "loader.cmake")))
