"""In a full build, leaves the schemas of ops that no graph can hold unregistered, so that the linker drops them."""

import re
from collections.abc import Iterator

from opreduce.core.files import read_source
from opreduce.cpp.item import Kind
from opreduce.cpp.outline import closing
from opreduce.cpp.rewrite import Change, is_in_one_branch, replace
from opreduce.cpp.tokens import Source
from opreduce.ort.passes import graph_ops, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError

_STOP = re.compile(r"[;({]")
_REASON = "no graph of the inputs can hold this op"


def run(runtime: Runtime) -> Iterator[Rewrite]:
    if runtime.is_minimal:
        raise SkippedError("a minimal build has none")
    if "NDEBUG" not in runtime.build.definitions:
        raise SkippedError("a debug build counts them")
    if not graph_ops.are_known(runtime.selection):
        raise SkippedError(graph_ops.UNPROVEN)
    kept = {symbol.name for symbol in runtime.kept.symbols}
    wanted = graph_ops.ops_in_graphs(runtime.selection) | _own_function_ops(runtime) | kept
    yield from _listed(runtime, wanted)
    yield from _defined(runtime, wanted)


def _own_function_ops(runtime: Runtime) -> set[str]:
    """The runtime's own ops that have a function body, as which they run where no kernel fits."""
    found: set[str] = set()
    for file in runtime.program.files.values():
        pieces = upstream.ANY_SCHEMA.split(file.bare)[1:] if upstream.FUNCTION_BODY in file.bare else []
        found.update(op for op, code in zip(pieces[::2], pieces[1::2], strict=True) if upstream.FUNCTION_BODY in code)
    return found


def _listed(runtime: Runtime, wanted: set[str]) -> Iterator[Rewrite]:
    """The schemas in the headers that list them, the runtime's own and ONNX's."""
    paths = {
        runtime.program.resolve(directive.rest[1:-1], file.path)
        for file in filter(runtime.can_rewrite, runtime.reach.kept)
        for directive, _ in file.includes
        if upstream.SCHEMA_LIST_HEADER.search(directive.rest)
    }
    for path in sorted(filter(None, paths)):
        own = runtime.program.files.get(path)
        source = own.source if own else Source(path, read_source(path))
        changes: dict[str, list[Change]] = {}
        for match in upstream.LISTED_SCHEMA.finditer(source.code):
            if match[1] not in wanted:
                changes.setdefault(match[1], []).append(Change(source, *match.span(), "(void)fn;"))
        yield from (Rewrite(op, _REASON, tuple(listed)) for op, listed in changes.items())


def _defined(runtime: Runtime, wanted: set[str]) -> Iterator[Rewrite]:
    """The schemas that a function registers, one statement each."""
    for item in runtime.rewritable():
        if item.kind is not Kind.FUNCTION or "SCHEMA" not in item.bare or not item.is_balanced:
            continue
        for match in upstream.DEFINED_SCHEMA.finditer(item.bare):
            statement = item.piece(match.start(1), _end_of_statement(item.bare, match.start(1)))
            if match[2] not in wanted and is_in_one_branch(item.file.source, statement.start, statement.end):
                yield Rewrite(match[2], _REASON, (replace(statement, ";"),))


def _end_of_statement(bare: str, position: int) -> int:
    while (stop := _STOP.search(bare, position)) and stop[0] != ";":
        position = closing(bare, stop.start())
    return stop.end() if stop else len(bare)


PASS = Pass("op_schemas", run)
