"""Some included files are no headers but a piece of their includer, such as a list of calls of its macro."""

import re

from opreduce.cpp.file import File
from opreduce.cpp.macros import Macro
from opreduce.cpp.program import Program
from opreduce.cpp.tokens import Directive, words_in

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh")
_FIRST_CALL = re.compile(r"\s*(\w+)\s*\(")
_ASSERTION = re.compile(r"\bstatic_assert\b[^;]*;")  # a file with no other code only sets macros


def is_piece_of(file: File, directive: Directive, included: File, program: Program) -> bool:
    """Whether what the included file declares or defines may depend on the place that includes it."""
    first = _FIRST_CALL.match(included.bare)
    if first and (_is_left_to_includer(first[1], included, program) or first[1] in _defined_before(directive, file)):
        return True
    if file.is_header or not _ASSERTION.sub("", text_of(included, program)).strip():
        return False
    is_in_namespace = file.bare.count("{", 0, directive.start) > file.bare.count("}", 0, directive.start)
    if is_in_namespace or not included.path.endswith(_HEADER_SUFFIXES):
        return True
    own_macros = _defined_before(directive, file)
    bodies = (one.rest for one in included.source.directives if one.keyword == "define")
    return bool(own_macros) and not own_macros.isdisjoint(words_in(" ".join([included.bare, *bodies])))


def text_of(included: File, program: Program) -> str:
    """Its code, with that of the lists that it includes in turn."""
    files = program.files_in(included.sees)
    return " ".join(one.bare for one in files if one is included or not one.path.endswith(_HEADER_SUFFIXES))


def _defined_before(directive: Directive, file: File) -> set[str]:
    definitions = (one for one in file.source.directives if one.keyword == "define" and one.start < directive.start)
    return {Macro(one.rest).name for one in definitions if not file.is_hidden(one.start)}


def _is_left_to_includer(macro: str, included: File, program: Program) -> bool:
    return macro in program.macro_names and not program.defines(macro, included)
