"""Narrows the switches on an element type to the types that can occur. Any other type stops with a message."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from opreduce.core.closure import closure
from opreduce.cpp.mentions import WORD
from opreduce.cpp.outline import Item, Kind, closing
from opreduce.cpp.rewrite import Change, Rewrites
from opreduce.cpp.tokens import arguments
from opreduce.ort.onnx_types import BY_NUMBER, canonical_type
from opreduce.ort.passes import stop
from opreduce.ort.passes.exact_types import absent_containers
from opreduce.ort.step.analysis import Analysis
from opreduce.ort.tables.possible_types import possible_types

_ANY = re.compile(r"MLTypeCallDispatcher|IsDataType<|GetElementType|switch|element_type_lists")
_DISPATCHER = re.compile(r"\bMLTypeCallDispatcher(?:<([\w:,\s]+)>|FromTypeList<(\w+)>)\s*\w+\s*[({]([^;]*)[)}];")
_TYPE_TEST = re.compile(
    r"(?<![\w.>:])\w+(?:\.|->)"
    r"(?:IsDataType<([\w:]+)>|GetElementType\(\) == [\w:]*ToTensorProtoElementType<([\w:]+)>)\(\)"
)
_TYPE_LIST = re.compile(r"\b(\w+FromTypeList|Dispatch\w+)<(element_type_lists::\w+)>\(")
_SWITCH = re.compile(r"\bswitch\s*(?=\()")
_ENUMERATOR = r"(?:TensorProto_DataType_|TensorProto::|ONNX_TENSOR_ELEMENT_DATA_TYPE_)"
_LABEL = re.compile(rf"\bcase\s+[\w:]*?{_ENUMERATOR}([A-Z0-9]+)\s*:(?!:)")
_CASE_CALL = re.compile(r"(?<=[;{}:)])\s*(\w+)\s*(?=\(\s*([A-Z0-9]+)\s*,)")
_CASE_MACRO = re.compile(rf"case\s+[\w:]*?{_ENUMERATOR}\s*##.*\b(?:break|return\b[^;]*);?[\s}}]*", re.DOTALL)
_NUMBERS = {name: number for number, name in BY_NUMBER.items()}
_MESSAGE = "an element type that the config does not list"


def narrow_type_switches(analysis: Analysis, rewrites: Rewrites, anywhere: frozenset[str] | None) -> int:
    """`anywhere` limits the types in all code, not only in kernels. Returns how many branches went."""
    by_op, count = possible_types(analysis.selection), 0
    absent = absent_containers(analysis).values() if anywhere else ()
    outside_kernels = _reached_without_kernels(analysis)
    for item in analysis.reach.reached:
        if not analysis.can_rewrite(item.file) or not _ANY.search(item.bare) or item.kind is Kind.CLASS:
            continue
        is_spelt_out = item.kind is Kind.FUNCTION and item.file.bare[item.start : item.end] == item.bare
        if (not is_spelt_out and item.body is None) or not item.is_balanced:
            continue
        types = None if item in outside_kernels else _types_in_kernel_code(item, analysis, by_op)
        shift = item.end - len(item.bare)
        changes = [*_dispatchers(item, types or anywhere), *_type_tests(item, types or anywhere)]
        changes += _type_lists(item, types or anywhere, absent)
        changes += _switches(item, types or anywhere, analysis, of_tensors_only=anywhere is None)
        for start, end, text in changes:
            rewrites.replace(item.file, start + shift, end + shift, text, stop.PRELUDE)
        count += len(changes)
    return count


def _reached_without_kernels(analysis: Analysis) -> Container[Item | None]:
    used: dict[Item | None, list[Item]] = defaultdict(list)
    for item, users in analysis.reach.users.items():
        for user in users if item not in analysis.kernels else ():
            used[user].append(item)
    return closure([None], used.__getitem__)


def _types_in_kernel_code(
    item: Item, analysis: Analysis, by_op: dict[tuple[str, str], frozenset[str] | None]
) -> frozenset[str] | None:
    """The types of all the ops that reach the item; None if they are not limited."""
    types: frozenset[str] = frozenset()
    users = analysis.reach.users
    start: list[Item | None] = [item]
    for user in closure(start, lambda one: () if one is None or one in analysis.kernels else users[one]):
        if kernel := user and analysis.kernels.get(user):
            # A kernel that no need names is there to lend its templates, or to fill a table.
            more = by_op.get((analysis.checkout.domains.get(kernel.domain, ""), kernel.op))
            if more is None:
                return None
            types |= more
    return types or None


def _is_impossible(name: str, types: frozenset[str] | None) -> bool:
    known = canonical_type(name)
    return types is not None and known is not None and known not in types


def _is_tensor_type(expression: str, item: Item) -> bool:
    """A switch on an attribute, such as a precision to compute in, is not limited by the tensors' types."""
    name = expression.strip()
    assigned = re.findall(rf"\b{name}\s*=(?!=)([^;]*)", item.bare) if name.isidentifier() else [expression]
    return bool(assigned) and all("GetElementType" in value for value in assigned)


def _dispatchers(item: Item, types: frozenset[str] | None) -> Iterator[Change]:
    """The runtime's dispatcher already names a type that is not in its list."""
    for match in _DISPATCHER.finditer(item.bare):
        alias = match[2] and re.search(rf"\busing {match[2]} =[\w:\s]*(?:mp_list|TypeList)<([\w:,\s]+)>;", item.bare)
        listed = [name.strip() for name in (alias[1] if alias else match[1] or "").split(",")]
        left = [name for name in listed if not _is_impossible(name, types)]
        if left and left != listed and _is_tensor_type(match[3], item):
            yield Change(match.start(), match.end(1 if match[1] else 2) + 1, f"MLTypeCallDispatcher<{', '.join(left)}>")


def _type_lists(item: Item, types: frozenset[str] | None, absent: Iterable[str]) -> Iterator[Change]:
    """A call that instantiates code for each type of a named list. The runtime refuses a type outside the list."""
    # A build may leave the newer types, such as float8, undeclared.
    if types is not None and max(map(_NUMBERS.__getitem__, types)) <= _NUMBERS["BFloat16"]:
        for match in _TYPE_LIST.finditer(item.bare):
            wanted = "" if any(word in match[1] for word in absent) else ", ".join(sorted(types))
            # The parentheses hide its commas from an enclosing macro.
            yield Change(
                *match.span(2), f"decltype(boost::mp11::mp_set_intersection<{match[2]}, TypeList<{wanted}>>())"
            )


def _type_tests(item: Item, types: frozenset[str] | None) -> Iterator[Change]:
    for match in _TYPE_TEST.finditer(item.bare):
        if _is_impossible(name := match[1] or match[2], types):
            yield Change(*match.span(), f"({match[0]} ? ({stop.call('the type ' + name)}, false) : false)")


def _switches(
    item: Item, types: frozenset[str] | None, analysis: Analysis, *, of_tensors_only: bool
) -> Iterator[Change]:
    bare = item.bare
    for match in _SWITCH.finditer(bare):
        after = closing(bare, match.end())
        subject, opening = bare[match.end() + 1 : after - 1], len(bare) - len(bare[after:].lstrip())
        if (
            ";" in subject
            or not bare.startswith("{", opening)
            or (of_tensors_only and not _is_tensor_type(subject, item))
        ):
            continue
        end = closing(bare, opening)
        if "fallthrough" in bare[opening:end] or "switch" in bare[opening:end]:
            continue
        cases = [(name, span) for name, span in _cases(item, opening, end, analysis) if _is_impossible(name, types)]
        if cases:
            yield from (Change(*span) for _, span in cases)
            mask = sum({1 << _NUMBERS[canonical_type(name) or ""] for name, _ in cases})
            check = f"if (static_cast<unsigned>(type) < 64 && ({mask}ull >> type) & 1) {stop.call(_MESSAGE)};"
            yield Change(match.end() + 1, match.end() + 1, f"[](auto type) {{ {check} return type; }}(")
            yield Change(after - 1, after - 1, ")")


def _cases(item: Item, start: int, end: int, analysis: Analysis) -> Iterator[tuple[str, tuple[int, int]]]:
    """The cases that cost code: those that instantiate a template for their type."""
    bare = item.bare
    labels = list(_LABEL.finditer(bare, start, end))
    for label in labels:
        following = bare.find("case ", label.end(), end)
        arguments_of_templates = " ".join(
            re.findall(r"<([^<>;]*)>", bare[label.end() : following if following > 0 else end])
        )
        if canonical_type(label[1]) in map(canonical_type, WORD.findall(arguments_of_templates)):
            yield label[1], label.span()
    for match in _CASE_CALL.finditer(bare, start, end):
        macros = analysis.program.macros(match[1], item.file, item.end - len(bare) + match.start(1))
        call = arguments(bare, match.end())
        follows_label = bare[: match.start(1)].rstrip().endswith(":")
        if call and macros and not follows_label and all(_CASE_MACRO.fullmatch(macro.body) for macro in macros):
            yield match[2], (match.start(1), call[1])
