"""Selective builds of PyTorch and ExecuTorch. Neither needs to be installed."""

import os
import re

from opreduce.api.paths import Paths, listed
from opreduce.cmake.folder import BuildFolder
from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_text
from opreduce.core.graph import Graph
from opreduce.core.plan import Plan
from opreduce.pytorch.check import check_plan
from opreduce.pytorch.dependencies import Allowlist, DependencyGraph
from opreduce.pytorch.ops import OP_NAME, Selection, merge, with_overload
from opreduce.pytorch.readers.inputs import read_torch_input
from opreduce.pytorch.readers.lazy_ir import parse_dump
from opreduce.pytorch.readers.text_files import parse_dependency_graph
from opreduce.pytorch.scan import scan_plan
from opreduce.pytorch.scanner import SUFFIXES, scan_sources
from opreduce.pytorch.select import kind_of, selection_plan, with_schemas
from opreduce.pytorch.step.checkout import Checkout
from opreduce.pytorch.step.request import Request, generated_plan, selection_of


def reduce(
    inputs: Paths,
    executorch_root: StrPath,
    cmake_build_dir: StrPath,
    *,
    all_dtypes: bool = False,
    all_sources: bool = False,
) -> Plan:
    """Plan an ExecuTorch build that has only the ops, dtypes and kernel sources that the models need."""
    paths = [os.path.abspath(path) for path in _at_least_one(listed(inputs))]
    request = Request(os.path.abspath(executorch_root), paths, all_dtypes, all_sources)
    checkout, folder = Checkout(request.executorch_root), BuildFolder(os.fspath(cmake_build_dir))
    plan = generated_plan(selection_of(request, checkout), checkout, folder)
    return plan._replace(
        edits=(*plan.edits, *folder.request_edits(request._asdict(), {})),
        instructions=(f"add to your CMake command: {folder.cmake_arguments()}",),
    )


def allowlist(
    root_ops: StrPath, op_dependency: StrPath | None = None, *, train: bool = False, why: str | None = None
) -> Plan:
    """One decision for each root op and each op that it calls. With `why`, the chain from a root to that op."""
    roots = read_torch_input(root_ops)
    if roots.has_every_op:
        raise InputError(os.fspath(root_ops), "selects every op, which no allowlist can say. Build without one.")
    result = _allowlist(roots, op_dependency, train)
    return result.plan() if why is None else result.why(why)


def read_selection(
    inputs: Paths,
    *,
    op_dependency: StrPath | None = None,
    train: bool = False,
    schemas: Paths = (),
    trust_dumps: bool = False,
) -> Selection:
    """What models, lists, selections, traces and IR dumps need together."""
    paths = listed(inputs)
    selection = merge(_read_all(paths))
    if selection.sources == {"lazy"} and not trust_dumps:
        raise InputError(
            os.fspath(paths[0]),
            "an IR dump lacks whatever ran before a fallback to eager mode. Add a model or a trace, "
            "use the dump with 'opreduce torch check', or pass --trust_dumps.",
        )
    if op_dependency is not None:
        callees = _allowlist(selection, op_dependency, train).callees()
        selection = merge([selection, callees])
    if schemas:
        selection = with_schemas(selection, [name for path in listed(schemas) for name in _schema_names(path)])
    return selection


def select(
    inputs: Paths,
    outputs: Paths = (),
    *,
    kind: str | None = None,
    op_dependency: StrPath | None = None,
    train: bool = False,
    schemas: Paths = (),
    trust_dumps: bool = False,
) -> Plan:
    """Plan the files of a selective build. `kind`, or else each output's name, says what to write."""
    kinds = [(path, kind or kind_of(path)) for path in listed(outputs)]
    selection = read_selection(
        inputs, op_dependency=op_dependency, train=train, schemas=schemas, trust_dumps=trust_dumps
    )
    return selection_plan(selection, kinds, [*listed(inputs), *listed(schemas), *listed(op_dependency or ())])


def check(selection: Paths, inputs: Paths) -> Plan:
    """One finding for each op or dtype that the inputs need and the selection lacks. Several selections add up."""
    selected, parts = _read_all(listed(selection)), _read_all(listed(inputs))
    together = merge(selected) if len(selected) > 1 else selected[0]
    return check_plan(together, " + ".join(map(str, listed(selection))), parts, merge(parts))


def scan(sources: Paths, selection: StrPath) -> Plan:
    """One decision for each registration in C++ files and folders."""
    selected, paths = read_torch_input(selection), listed(sources)
    registrations = scan_sources(paths)
    if not registrations:
        where = ", ".join(map(str, paths[:3])) or "opreduce"
        raise InputError(where, "no op is registered here. Name C++ with TORCH_LIBRARY blocks or JIT operators.")
    return scan_plan(registrations, selected)


def read_lazy_ir(path: StrPath) -> list[Graph]:
    """The graphs in a text dump of lazy-tensor IR."""
    return parse_dump(read_text(path), os.fspath(path))


def _at_least_one(paths: list[StrPath]) -> list[StrPath]:
    if not paths:
        raise InputError("opreduce", "no input is given. Name a model, an op list, a trace or a dump.")
    return paths


def _read_all(paths: list[StrPath]) -> list[Selection]:
    return [read_torch_input(path) for path in _at_least_one(paths)]


def _allowlist(roots: Selection, path: StrPath | None, train: bool) -> Allowlist:
    if not path:
        return Allowlist(roots, None, train)
    where = os.fspath(path)
    return Allowlist(roots, DependencyGraph(where, parse_dependency_graph(read_text(where), where)), train)


def _schema_names(path: StrPath) -> list[str]:
    """From C++, or from a file with a schema on each line."""
    if os.path.isdir(path) or os.fspath(path).endswith(SUFFIXES):
        found = (with_overload(one.name, one.overload) for one in scan_sources([path]) if one.role != "impl")
        names = list(filter(OP_NAME.fullmatch, found))
    else:
        names = re.findall(rf"^[ \t]*({OP_NAME.pattern})\(", read_text(path), re.ASCII | re.MULTILINE)
    if not names:
        raise InputError(
            os.fspath(path), "has no schemas. Pass C++ sources, or a file with 'ns::op(...)' on each line."
        )
    return names
