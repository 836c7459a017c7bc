"""In a full build, leaves the schemas of unneeded ops unregistered, so that the linker drops them."""

import re

from opreduce.core.files import read_source
from opreduce.cpp.outline import Kind, closing
from opreduce.cpp.rewrite import Rewrites
from opreduce.cpp.tokens import BOM, blank
from opreduce.ort.step.analysis import Analysis

_LISTED = re.compile(r"\bfn\(\s*GetOpSchema<\s*ONNX_\w*SCHEMA_CLASS_NAME\([^()]*?(\w+)\)>\(\)\);")
_DEFINED = re.compile(r"(?<=[;{}])\s*(ONNX_CONTRIB_OPERATOR_SCHEMA(?:_ELSEWHERE)?\(\s*(\w+))")
_SCHEMA = re.compile(r"\bONNX_\w*OPERATOR\w*_SCHEMA\w*\(\s*(\w+)")
_STOP = re.compile(r"[;({]")


def own_function_ops(analysis: Analysis) -> set[str]:
    """The runtime's own ops that have a function body, as which they run where no kernel fits."""
    texts = (file.bare for file in analysis.program.files.values() if "FunctionBody" in file.bare)
    pieces = (_SCHEMA.split(text)[1:] for text in texts)
    return {op for parts in pieces for op, code in zip(parts[::2], parts[1::2], strict=True) if "FunctionBody" in code}


def reduced_lists(analysis: Analysis, wanted: set[str]) -> tuple[dict[str, str], int]:
    """The new text of each header that lists schemas, by its name in an #include, and how many schemas went."""
    names = {
        directive.rest[1:-1]: path
        for file in analysis.reach.kept
        for directive, _ in file.includes
        if re.search(r"op(?:erator_)?set", directive.rest)
        and (path := analysis.program.resolve(directive.rest[1:-1], file.path))
    }
    headers, count = {}, 0
    for name, path in names.items():
        analysis.read_paths.add(path)
        text = read_source(path)
        dropped = sum(op not in wanted for op in _LISTED.findall(text))
        if dropped and "/" in name and ".." not in name and not re.search(r'#include "[^/"]+"', text):
            reduced = _LISTED.sub(lambda match: match[0] if match[1] in wanted else blank(match[0]), text)
            headers[name] = "#pragma GCC system_header\n#line 1\n" + reduced.removeprefix(BOM)
            count += dropped
    return headers, count


def drop_definitions(analysis: Analysis, rewrites: Rewrites, wanted: set[str]) -> int:
    """The schemas that a function registers, one statement each."""
    count = 0
    for item in analysis.reach.reached:
        if item.kind is Kind.FUNCTION and analysis.can_rewrite(item.file) and "CONTRIB_OPERATOR_SCHEMA" in item.bare:
            for match in _DEFINED.finditer(item.bare) if item.is_balanced else ():
                statement = item.piece(match.start(1), _end_of_statement(item.bare, match.start(1)))
                if match[2] not in wanted and rewrites.can_replace(item.file, statement.start, statement.end):
                    rewrites.replace(item.file, statement.start, statement.end, ";")
                    count += 1
    return count


def _end_of_statement(bare: str, position: int) -> int:
    while (stop := _STOP.search(bare, position)) and stop[0] != ";":
        position = closing(bare, stop.start())
    return stop.end() if stop else len(bare)
