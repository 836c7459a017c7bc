"""What `torch reduce` was asked for, and the selection files that follow from it without knowing the build."""

import os
from typing import Any, NamedTuple

from opreduce.cmake.folder import BuildFolder
from opreduce.core.errors import InputError, counted
from opreduce.core.needs import Needs
from opreduce.core.plan import Edit, Plan
from opreduce.pytorch.ops import Selection, is_prim_op, merge, name_of, similar_op, without_overload
from opreduce.pytorch.readers.inputs import read_torch_input
from opreduce.pytorch.select import selection_plan, selection_text
from opreduce.pytorch.step.checkout import Checkout

_FILES = ("selected_prim_ops.h", "selected_op_variants.h", "selected_operators.yaml")
_EXECUTORCH_SOURCES = {"pte", "list", "kernels", "selection"}
INCLUDE = os.path.join(os.path.dirname(__file__), "opreduce.cmake")
_HINTS = 10  # a spelling hint searches every op


class Request(NamedTuple):
    executorch_root: str
    inputs: list[str]
    all_dtypes: bool
    all_sources: bool


def recorded_request(folder: BuildFolder) -> Request:
    fields: dict[str, Any] = folder.read_request()
    try:
        return Request(**fields)
    except TypeError:
        raise InputError(folder.request, "is damaged. Run opreduce torch reduce again.") from None


def selection_of(request: Request, checkout: Checkout) -> Selection:
    selection = merge(map(_read_input, request.inputs))
    borrowed = checkout.borrowed(selection.by_name())
    needs = (
        need._replace(allowed=None) if without_overload(name_of(need)) in borrowed else need for need in selection.needs
    )
    # Code generation needs kernel keys for each op, whatever kind of file named it.
    return selection._replace(needs=Needs(needs, selection.needs.warnings), sources=frozenset(["pte"]))


def generated_plan(selection: Selection, checkout: Checkout, folder: BuildFolder) -> Plan:
    edits = [Edit(folder.generated_path(name), selection_text(selection, name).encode(), label=name) for name in _FILES]
    ops = selection.by_name()
    prim_ops = sum(map(is_prim_op, ops))
    unserved = (
        f"{ops[op][0].origin}: ExecuTorch has no kernel for {op}. Link a library that has one."
        + (similar_op(op, checkout.functions) if position < _HINTS else "")
        for position, op in enumerate(checkout.unserved(ops))
    )
    return Plan(
        (*edits, folder.include_edit(INCLUDE)),
        selection_plan(selection, (), ()).decisions,
        (f"selected {counted(len(ops) - prim_ops, 'op')} and {counted(prim_ops, 'prim op')}",),
        (*unserved, *selection.needs.warnings),
        (folder.generated,),
    )


def _read_input(path: str) -> Selection:
    if not os.path.isfile(path):
        raise InputError(path, "is not a file. Each build reads it again, so name a saved model or op list.")
    selection = read_torch_input(path)
    if not selection.sources <= _EXECUTORCH_SOURCES:
        raise InputError(path, "has PyTorch's ops, which are not those that ExecuTorch runs. Pass the .pte.")
    return selection
