"""What `reduce` records in a build folder, so that the configure step can repeat it."""

import os
from typing import Any, NamedTuple

from opreduce import __version__
from opreduce.core.errors import InputError
from opreduce.core.files import Seen
from opreduce.core.plan import Edit
from opreduce.ort.options import Options
from opreduce.ort.project.finding import ProjectSource
from opreduce.ort.step.folder import OrtFolder


class Request(NamedTuple):
    ort_root: str
    inputs: list[str]
    options: Options
    source: ProjectSource | None = None  # the project file that the inputs and options come from
    originals: tuple[str, ...] = ()  # the models that the inputs were converted from


def request_edits(folder: OrtFolder, request: Request, seen: Seen) -> list[Edit]:
    """A pipe can be read only once, so what came through it is saved."""
    edits: list[Edit] = []
    inputs = []
    for path in request.inputs:
        if _is_stream(path) and (content := seen.get(path)) is not None:
            edits.append(Edit(os.path.join(folder.local, f"piped_{len(edits) + 1}.config"), content))
            inputs.append(edits[-1].path)
        else:
            inputs.append(os.path.abspath(path))
    options = request.options._replace(api_used_by=tuple(map(os.path.abspath, request.options.api_used_by)))
    recorded = {"ort_root": request.ort_root, "inputs": inputs, "options": options._asdict(), "version": __version__}
    if request.source:
        recorded["project"] = request.source._asdict()
    return edits + folder.request_edits(recorded, {"opreduce_skip_flatc": "OFF" if options.tables_only else "ON"})


def recorded_request(folder: OrtFolder) -> Request:
    """With the inputs and options that its project file has now."""
    request = request_as_recorded(folder)
    if request.source is None:
        return request
    from opreduce.ort.project.loading import load_targets, only_target  # it loads PyYAML

    file, name, flags = request.source
    target = only_target(load_targets(file, name, {**flags, "ort_root": request.ort_root}), "opreduce reduce --target")
    return request._replace(inputs=target.inputs(), options=target.reduction_options(), originals=target.models)


def request_as_recorded(folder: OrtFolder) -> Request:
    request: dict[str, Any] = folder.read_request()
    try:
        options: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in request["options"].items()
        }
        inputs = list(map(os.fspath, request["inputs"]))
        source = ProjectSource(**request["project"]) if "project" in request else None
        return Request(os.fspath(request["ort_root"]), inputs, Options(**options), source)
    except (KeyError, TypeError, AttributeError):
        raise InputError(folder.request, "is damaged. Run opreduce reduce again.") from None


def _is_stream(path: str) -> bool:
    """Standard input is another file in each process, even if it is a regular one in this."""
    return path.startswith(("/dev/std", "/dev/fd/", "/proc/")) or not (os.path.isfile(path) or os.path.isdir(path))
