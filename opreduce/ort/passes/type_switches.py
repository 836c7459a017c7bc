"""Narrows the switches on an element type to the types that can occur. Any other type stops with a message.

By default that is a switch on a kernel's input, if the user stated the types of that very input for each op that runs
the code. With --exact_types it is any switch, and the types are all those of the models.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from opreduce.core.closure import closure
from opreduce.core.needs import Arg, Need
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.outline import closing
from opreduce.cpp.rewrite import Change, replace
from opreduce.cpp.tokens import WORD, arguments
from opreduce.ort.onnx_types import BY_NUMBER, canonical_type
from opreduce.ort.passes import stop, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime
from opreduce.ort.passes.exact_types import absent_containers
from opreduce.ort.tables.possible_types import ALWAYS_POSSIBLE, types_of_models
from opreduce.ort.tables.type_filter import required_types

Types = frozenset[str] | None  # None: any type
TypesOf = Callable[[str], Types]  # of the tensor that an expression gives; empty if there is none

_ANY = re.compile(r"Dispatch|IsDataType<|GetElementType|switch|FromTypeList")
_SWITCH = re.compile(r"\bswitch\s*(?=\()")
_LABEL = re.compile(rf"\bcase\s+[\w:]*?{upstream.TYPE_ENUMERATOR}([A-Z0-9]+)\s*:(?!:)")
_CASE_CALL = re.compile(r"(?<=[;{}:)])\s*(\w+)\s*(?=\(\s*([A-Z0-9]+)\s*,)")
_CASE_MACRO = re.compile(rf"case\s+[\w:]*?{upstream.TYPE_ENUMERATOR}\s*##.*\b(?:break|return\b[^;]*);?[\s}}]*", re.S)
_NUMBERS = {name: number for number, name in BY_NUMBER.items()}
_MESSAGE = "an element type that the config does not list"


def run(runtime: Runtime) -> Iterator[Rewrite]:
    of_models = types_of_models(runtime.selection) if runtime.selection.exact_types else None
    anywhere = None if isinstance(of_models, Need) else of_models
    absent = list(absent_containers(runtime).values()) if anywhere else []
    for item in filter(_is_plain_function, runtime.rewritable()):
        types_of = _types_in(item, runtime, anywhere)
        found = [*_dispatchers(item, types_of), *_type_tests(item, types_of), *_switches(item, types_of, runtime)]
        for gone, changes in [*found, *_type_lists(item, anywhere, absent)]:
            yield Rewrite(f"{', '.join(gone)} in {item}", "the stated types do not include it", tuple(changes))


def _is_plain_function(item: Item) -> bool:
    if item.kind is not Kind.FUNCTION or not _ANY.search(item.bare):
        return False
    return (item.body is not None or item.file.bare[item.start : item.end] == item.bare) and item.is_balanced


def _types_in(item: Item, runtime: Runtime, anywhere: Types) -> TypesOf:
    def types_of(tensor: str) -> Types:
        source = upstream.KERNEL_INPUT.fullmatch(_only_value(tensor, item) or tensor)
        stated = _stated_types(item, runtime, Arg("Input", int(source[1]))) if source else None
        return stated or anywhere

    return types_of


def _stated_types(item: Item, runtime: Runtime, arg: Arg) -> Types:
    """The types of that input, for all the ops whose kernels reach the item."""
    if item in runtime.reached_without_kernels:
        return None
    start: list[Item | None] = [item]
    users = closure(start, lambda one: () if one is None or one in runtime.kernels else runtime.reach.users[one])
    types: frozenset[str] = frozenset()
    for kernel in (runtime.kernels[user] for user in users if user and user in runtime.kernels):
        op = runtime.checkout.domains.get(kernel.domain, ""), kernel.op
        stated = [dict(need.types).get(arg) for need in runtime.selection.every_need if (need.domain, need.op) == op]
        # A kernel that no need names is there to lend its templates.
        if not stated or None in stated:
            return None
        # The runtime's own shape arithmetic uses the required types, whatever the user states.
        types = types.union(*filter(None, stated), () if runtime.selection.exact_types else required_types(*op))
    return types | ALWAYS_POSSIBLE if types else None


def _only_value(variable: str, item: Item) -> str:
    """What a local variable is set to, if that happens once, where it is declared."""
    if not variable.isidentifier() or re.search(rf"[(,]\s*&\s*{variable}\b", item.bare):
        return ""
    values = re.findall(rf"([\w*&>]\s*)?\b{variable}\s*=(?!=)([^;]*)", item.bare)
    declarations = re.findall(rf"\b(?:Tensor|auto|int\w*)\s*(?:const\s*)?[*&\s]\s*(?:const\s+)?{variable}\b", item.bare)
    return values[0][1].strip() if len(values) == 1 and values[0][0] and len(declarations) == 1 else ""


def _tensor_behind(expression: str, item: Item) -> str:
    """The tensor whose element type the expression is. A switch on an attribute has none."""
    match = upstream.TYPE_OF_TENSOR.fullmatch(_only_value(expression.strip(), item) or expression.strip())
    return match[1] if match else ""


def _is_impossible(name: str, types: Types) -> bool:
    known = canonical_type(name)
    return types is not None and known is not None and known not in types


def _stopping(item: Item, start: int, end: int, text: str = "") -> Change:
    return replace(item.piece(start, end), text, stop.PRELUDE)


def _dispatchers(item: Item, types_of: TypesOf) -> Iterator[tuple[list[str], list[Change]]]:
    """The runtime's dispatcher already names a type that is not in its list."""
    for match in upstream.TYPE_DISPATCHER.finditer(item.bare):
        alias = match[2] and re.search(rf"\busing {match[2]} =[\w:\s]*(?:mp_list|TypeList)<([\w:,\s]+)>;", item.bare)
        listed = [name.strip() for name in (alias[1] if alias else match[1] or "").split(",")]
        tensor = _tensor_behind(match[3], item)
        gone = [name for name in listed if tensor and _is_impossible(name, types_of(tensor))]
        if gone and gone != listed:
            left = ", ".join(name for name in listed if name not in gone)
            end = match.end(1 if match[1] else 2) + 1
            yield gone, [replace(item.piece(match.start(), end), f"MLTypeCallDispatcher<{left}>")]


def _type_lists(item: Item, types: Types, absent: Iterable[str]) -> Iterator[tuple[list[str], list[Change]]]:
    """A call that instantiates code for each type of a named list. The runtime refuses a type outside the list."""
    # A build may leave the newer types, such as float8, undeclared.
    if types is not None and max(map(_NUMBERS.__getitem__, types)) <= _NUMBERS["BFloat16"]:
        for match in upstream.TYPE_LIST_CALL.finditer(item.bare):
            wanted = "" if any(word in match[1] for word in absent) else ", ".join(sorted(types))
            # The parentheses hide its commas from an enclosing macro.
            narrowed = f"decltype(boost::mp11::mp_set_intersection<{match[2]}, TypeList<{wanted}>>())"
            yield [f"the other types of {match[2]}"], [replace(item.piece(*match.span(2)), narrowed)]


def _type_tests(item: Item, types_of: TypesOf) -> Iterator[tuple[list[str], list[Change]]]:
    for match in upstream.TYPE_TEST.finditer(item.bare):
        if _is_impossible(name := match[2] or match[3], types_of(match[1])):
            test = f"({match[0]} ? ({stop.call('the type ' + name)}, false) : false)"
            yield [name], [_stopping(item, *match.span(), test)]


def _switches(item: Item, types_of: TypesOf, runtime: Runtime) -> Iterator[tuple[list[str], list[Change]]]:
    bare = item.bare
    for match in _SWITCH.finditer(bare):
        after = closing(bare, match.end())
        subject, opening = bare[match.end() + 1 : after - 1], len(bare) - len(bare[after:].lstrip())
        if ";" in subject or not bare.startswith("{", opening):
            continue
        end, types = closing(bare, opening), types_of(_tensor_behind(subject, item))
        if types is None or "fallthrough" in bare[opening:end] or "switch" in bare[opening:end]:
            continue
        cases = [(name, span) for name, span in _cases(item, opening, end, runtime) if _is_impossible(name, types)]
        if cases:
            mask = sum({1 << _NUMBERS[canonical_type(name) or ""] for name, _ in cases})
            check = f"if (static_cast<unsigned>(type) < 64 && ({mask}ull >> type) & 1) {stop.call(_MESSAGE)};"
            checked = f"[](auto type) {{ {check} return type; }}({item.code[match.end() + 1 : after - 1]})"
            changes = [_stopping(item, match.end() + 1, after - 1, checked)]
            yield [name for name, _ in cases], changes + [_stopping(item, *span) for _, span in cases]


def _cases(item: Item, start: int, end: int, runtime: Runtime) -> Iterator[tuple[str, tuple[int, int]]]:
    """The cases that cost code: those that instantiate a template for their type."""
    bare = item.bare
    for label in _LABEL.finditer(bare, start, end):
        following = bare.find("case ", label.end(), end)
        code = bare[label.end() : following if following > 0 else end]
        template_arguments = WORD.findall(" ".join(re.findall(r"<([^<>;]*)>", code)))
        if canonical_type(label[1]) in map(canonical_type, template_arguments):
            yield label[1], label.span()
    for match in _CASE_CALL.finditer(bare, start, end):
        macros = runtime.program.macros(match[1], item.file, item.piece(*match.span(1)).start)
        call = arguments(bare, match.end())
        follows_label = bare[: match.start(1)].rstrip().endswith(":")
        if call and macros and not follows_label and all(_CASE_MACRO.fullmatch(macro.body) for macro in macros):
            yield match[2], (match.start(1), call[1])


PASS = Pass("type_switches", run, applies=lambda options: options.enable_type_reduction)
