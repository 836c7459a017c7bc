"""From what the inputs need to the plan of a selection's files."""

import os
from collections.abc import Iterable, Iterator, Sequence

from opreduce.core.errors import InputError, counted
from opreduce.core.files import StrPath
from opreduce.core.generated import generated_file
from opreduce.core.needs import Needs
from opreduce.core.plan import Decision, OutputKind, Plan
from opreduce.pytorch.dtypes import kernel_dtypes
from opreduce.pytorch.ops import EVERY_OVERLOAD, Selection, name_of, similar_op, without_overload
from opreduce.pytorch.selection_files import WRITERS, open_ops

_HINTS = 10  # a spelling hint searches every schema
# The headers that include a generated one define the same function as a fallback.
_INCLUDES_A_SELECTION = r"^#\s*include.*\bselected_"
_KINDS = {
    "root_ops.yaml": OutputKind("a list of ops", r"^(- ['\"]?\w+::|\[\])", r"^(?!#|---|\[\]|- ['\"]?\w+::|[ \t\r]*$)"),
    # What PyTorch's model tracer writes lacks this key, and takes a run of the model to make again.
    "selected_operators.yaml": OutputKind("a selected_operators.yaml", r"^include_all_operators:", r"^```"),
    "selected_mobile_ops.h": OutputKind(
        "a selected_mobile_ops.h", r"bool should_include_kernel_dtype\([^)]*\bat::ScalarType", _INCLUDES_A_SELECTION
    ),
    "selected_op_variants.h": OutputKind(
        "a selected_op_variants.h", r"bool should_include_kernel_dtype\([^)]*aten::ScalarType", _INCLUDES_A_SELECTION
    ),
}


def kind_of(path: StrPath) -> str:
    """Which of the four files a path names."""
    name = os.path.basename(path).lower().replace("-", "_")
    for kind in WRITERS:
        if name.endswith(kind):
            return kind
    raise InputError(
        os.fspath(path), f"the name does not say what to write. Use one of {', '.join(WRITERS)}, or --kind."
    )


def with_schemas(selection: Selection, schemas: Iterable[str]) -> Selection:
    """Spell out the overloads that are not known, and warn of ops that have no schema.

    The schemas may be only those of some C++ files, so code generation still gets every overload of such an op.
    """
    known = set(schemas)
    overloads: dict[str, set[str]] = {}
    for name in known:
        overloads.setdefault(without_overload(name), {without_overload(name)}).add(name)
    spelled: dict[str, set[str]] = {}
    bare = set(selection.listed_bare)
    warnings: list[str] = []
    for name, needs in selection.by_name().items():
        op = name.removesuffix(EVERY_OVERLOAD)
        is_open = op != name or name in selection.listed_bare
        # An op that only a dependency graph names, and that has no schema, is gone from PyTorch.
        if is_open and (op in overloads or name in selection.not_root):
            spelled[name] = overloads.get(op, {op})
            bare.add(op)
        elif op not in known and not op.startswith("prim::"):
            hint = similar_op(op, known) if len(warnings) < _HINTS else ""
            warnings.append(f"{needs[0].origin}: no schema is named {op}.{hint}")

    def spelled_out(names: Iterable[str]) -> frozenset[str]:
        return frozenset(one for name in names for one in spelled.get(name, [name]))

    def marked(names: frozenset[str]) -> frozenset[str]:
        return spelled_out(names) - spelled_out(selection.by_name().keys() - names)

    exact = (
        need._replace(op=name.partition("::")[2]) for need in selection.needs for name in spelled_out([name_of(need)])
    )
    return selection._replace(
        needs=Needs(exact, [*selection.needs.warnings, *warnings]),
        listed_bare=frozenset(bare),
        not_root=marked(selection.not_root),
        not_for_training=marked(selection.not_for_training),
    )


def selection_text(selection: Selection, kind: str) -> str:
    if kind not in WRITERS:
        raise InputError("--kind", f"{kind!r} is unknown. Use one of {', '.join(WRITERS)}.")
    if kind == "root_ops.yaml" and selection.has_every_op:
        origin = selection.needs.of("*", "*")[0].origin
        raise InputError(origin, "selects every op, which no list can say. Write selected_operators.yaml.")
    return WRITERS[kind](selection)


def selection_plan(selection: Selection, outputs: Sequence[tuple[StrPath, str]], inputs: Sequence[StrPath]) -> Plan:
    """`outputs` has each file's path and kind."""
    edits = {
        os.path.abspath(path): generated_file(path, selection_text(selection, kind), _KINDS[kind], inputs)
        for path, kind in outputs
    }
    decisions = []
    for name, needs in selection.by_name().items():
        origin, dtypes = needs[0].origin, kernel_dtypes(needs)
        facts = {"dtypes": dtypes and sorted(dtypes)}
        unsure = name.endswith(EVERY_OVERLOAD)
        decisions.append(Decision(name, True, f"needed by {origin}", origin.source, origin.line, facts, unsure))
    count = "every op" if selection.has_every_op else counted(len(decisions), "op")
    return Plan(
        tuple(edits.values()),
        tuple(decisions),
        (f"Selected {count}" + (f" in {', '.join(edit.path for edit in edits.values())}." if edits else "."),),
        selection_warnings(selection, {kind for _, kind in outputs}),
    )


def selection_warnings(selection: Selection, kinds: set[str]) -> tuple[str, ...]:
    return (*_output_warnings(selection, kinds), *selection.needs.warnings)


def _output_warnings(selection: Selection, kinds: set[str]) -> Iterator[str]:
    unknown = open_ops(selection)
    some = f"the overloads of {counted(len(unknown), 'op')} ({', '.join(unknown[:3])}) are not known"
    if unknown and "selected_mobile_ops.h" in kinds:
        yield f"{some}, so selected_mobile_ops.h keeps every op. Pass --schemas."
    if unknown and "root_ops.yaml" in kinds:
        yield f"{some}, and PyTorch's own header generator reads each as one overload. Pass --schemas."
    if "pt2" in selection.sources and "pte" not in selection.sources:
        yield "a .pt2 has other ops than the .pte made from it. For an ExecuTorch build, pass the .pte."
    if "selected_operators.yaml" in kinds and selection.sources & {"ptl", "pt2"} and "trace" not in selection.sources:
        yield "a model lists only the ops that it calls itself. For dynamic dispatch, add a trace or --op_dependency."
    if selection.sources == {"lazy"}:
        yield "the selection comes from IR dumps alone, and lacks whatever ran before a fallback to eager mode."
