"""The files that join a reduction to CMake.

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
from opreduce.core.files import read_bytes
from opreduce.core.plan import Edit

GENERATED = "op_reduction.generated"
LOCAL = "op_reduction.local"
CHAINED_INCLUDE = "OPREDUCE_PROJECT_INCLUDE"


class BuildFolder:
    include_variable = "CMAKE_PROJECT_INCLUDE"  # names the project include to CMake

    def __init__(self, root: str) -> None:
        self.root = os.path.abspath(root)
        self.generated = os.path.join(self.root, GENERATED)
        self.project_include = os.path.join(self.generated, "opreduce.cmake")
        self.local = os.path.join(self.root, LOCAL)
        if os.path.islink(self.local):
            raise InputError(self.local, "is a link, and what it points to would be overwritten. Remove the link.")
        self.request = os.path.join(self.local, "request.json")
        self.description = os.path.join(self.local, "build.tsv")
        # The scripts that stand alone name these two as well. They are too slow to import for that.
        self.cache = os.path.join(self.local, "cache.json")
        self.link_repairs = os.path.join(self.local, "link_repairs.json")
        self.sources = os.path.join(self.local, "sources")

    def generated_path(self, relative: str) -> str:
        return os.path.join(self.generated, *relative.split("/"))

    def include_edit(self, head: str) -> Edit:
        """The project include: the runtime's own CMake file, and then the common one."""
        common = os.path.join(os.path.dirname(__file__), "step.cmake")
        return Edit(self.project_include, read_bytes(head) + read_bytes(common))

    def request_edits(self, request: Mapping[str, object], variables: Mapping[str, str]) -> list[Edit]:
        """What lets the configure step repeat this reduction. The variables are set for the project include."""
        # The build's own scripts need no package, so they outlive a virtual environment.
        bare_python = script.path(os.path.realpath(sys.executable))
        settings = [
            script.call("set", "opreduce_python", script.path(sys.executable)),
            script.call("set", "opreduce_bare_python", bare_python, "-I", "-S"),
            *(script.call("set", name, value) for name, value in variables.items()),
        ]
        return [
            Edit(self.request, json.dumps(request, indent=1).encode()),
            Edit(os.path.join(self.local, "python.cmake"), script.encoded(settings)),
        ]

    def read_request(self) -> dict[str, object]:
        try:
            return dict(json.loads(read_bytes(self.request)))
        except (ValueError, TypeError, RecursionError):
            raise InputError(self.request, "is damaged. Run opreduce reduce again.") from None

    def cached_project_include(self) -> str:
        cache = os.path.join(self.root, "CMakeCache.txt")
        entry = rb"\n%s:\w+=([^\r\n]+)" % self.include_variable.encode()
        found = re.search(entry, read_bytes(cache)) if os.path.isfile(cache) else None
        return os.fsdecode(found[1]) if found else ""

    def is_ours(self, project_include: str) -> bool:
        return GENERATED in project_include or LOCAL in project_include

    def cmake_arguments(self) -> str:
        """The definitions to paste, which keep a project include that the folder is configured with."""
        words, own = [f"-D{self.include_variable}={script.path(self.project_include)}"], self.cached_project_include()
        if own and not self.is_ours(own):
            words.append(f"-D{CHAINED_INCLUDE}={own}")
        return " ".join(f'"{word}"' for word in words) if os.name == "nt" else shlex.join(words)
