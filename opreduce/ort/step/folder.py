"""The files that join `reduce` to CMake.

op_reduction.generated/ is the same on any machine. What names this machine's paths goes in op_reduction.local/.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping

from opreduce.cmake import script
from opreduce.core.errors import InputError
from opreduce.core.files import read_bytes, source_bytes
from opreduce.core.plan import Edit
from opreduce.ort.checkout import Checkout
from opreduce.ort.upstream import GENERATED

LOCAL = "op_reduction.local"
PROJECT_INCLUDE = "CMAKE_PROJECT_onnxruntime_INCLUDE"
CHAINED_INCLUDE = "OPREDUCE_PROJECT_INCLUDE"

_CACHED_INCLUDE = re.compile(rb"\nCMAKE_PROJECT_onnxruntime_INCLUDE:\w+=([^\r\n]+)")


class BuildFolder:
    def __init__(self, root: str) -> None:
        self.root = os.path.abspath(root)
        self.generated = os.path.join(self.root, GENERATED)
        self.project_include = os.path.join(self.generated, "opreduce.cmake")
        self.local = os.path.join(self.root, LOCAL)
        if os.path.islink(self.local):
            raise InputError(self.local, "is a link, and what it points to would be overwritten. Remove the link.")
        self.request = os.path.join(self.local, "request.json")
        self.description = os.path.join(self.local, "build.tsv")
        self.cache = os.path.join(self.local, "cache.json")
        self.sources = os.path.join(self.local, "sources")

    def generated_path(self, relative: str) -> str:
        return os.path.join(self.generated, *relative.split("/"))

    def generated_edits(self, checkout: Checkout, texts: dict[str, str]) -> list[Edit]:
        edits = [
            Edit(self.generated_path(path), source_bytes(text), source_bytes(checkout.text(path)), path)
            for path, text in texts.items()
        ]
        return [*edits, Edit(self.project_include, _shipped("opreduce.cmake"))]

    def request_edits(self, request: Mapping[str, object], *, skip_flatc: bool) -> list[Edit]:
        """What lets the configure step repeat this reduction."""
        settings = [
            script.call("set", "opreduce_python", script.path(sys.executable)),
            script.call("set", "opreduce_skip_flatc", "ON" if skip_flatc else "OFF"),
        ]
        return [
            Edit(self.request, json.dumps(request, indent=1).encode()),
            Edit(os.path.join(self.local, "python.cmake"), script.encoded(settings)),
        ]

    def loader_edit(self) -> Edit:
        return Edit(os.path.join(self.local, "loader.cmake"), _shipped("loader.cmake"))

    def cached_project_include(self) -> str:
        cache = os.path.join(self.root, "CMakeCache.txt")
        found = _CACHED_INCLUDE.search(read_bytes(cache)) if os.path.isfile(cache) else None
        return os.fsdecode(found[1]) if found else ""

    def is_ours(self, project_include: str) -> bool:
        return GENERATED in project_include or LOCAL in project_include

    def cmake_arguments(self) -> str:
        """The definitions to paste, which keep a project include that the folder is configured with."""
        words, own = [f"-D{PROJECT_INCLUDE}={script.path(self.project_include)}"], self.cached_project_include()
        words += [f"-D{CHAINED_INCLUDE}={own}"] if own and not self.is_ours(own) else []
        return " ".join(f'"{word}"' for word in words) if os.name == "nt" else shlex.join(words)

    def read_request(self) -> dict[str, object]:
        try:
            return dict(json.loads(read_bytes(self.request)))
        except (ValueError, TypeError, RecursionError):
            raise InputError(self.request, "is damaged. Run opreduce reduce again.") from None


def _shipped(name: str) -> bytes:
    return read_bytes(os.path.join(os.path.dirname(__file__), name))
