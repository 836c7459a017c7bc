"""PyTorch's text files: op lists, selections, kernel libraries, tracer results, dependency graphs and a header."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.needs import EVERY_OP, Need, Needs, Origin
from opreduce.cpp.tokens import Source
from opreduce.formats.yaml_tree import Fields, Text, Tree, parse_yaml
from opreduce.pytorch.ops import (
    EVERY_OVERLOAD,
    EVERY_OVERLOAD_NOTE,
    Selection,
    key_dtypes,
    op_need,
    within_op_limit,
    without_overload,
)

_SELECTION_KEYS = (
    "include_all_operators",
    "include_all_non_op_selectives",
    "debug_info",
    "operators",
    "kernel_metadata",
    "et_kernel_metadata",
    "custom_classes",
    "build_features",
)
_TRACER_KEYS = ("root_operators", "traced_operators", "kernel_metadata", "custom_classes", "build_features")
_OPERATOR_KEYS = ("name", "is_root_operator", "is_used_for_training", "include_all_overloads", "debug_info")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null", "Null", "NULL")
_KERNEL_KEY = re.compile(r"default|v1(?:/[0-9]{1,3}(?:;[0-9,]*)?(?:\|[0-9]{1,3}(?:;[0-9,]*)?){0,9999})?")
_CPP_NAME = re.compile(r"[A-Za-z_][\w.:]*", re.ASCII)
_WORD = re.compile(r"#.*|([^\s,;#]+)")
_NOTE = re.compile(rf"({EVERY_OVERLOAD_NOTE})[ \t]*$", re.MULTILINE)


def parse_op_file(text: str, where: str) -> Selection:
    """An op list, a `selected_operators.yaml`, a `functions.yaml`, or what PyTorch's model tracer wrote."""
    tree = parse_yaml(text, where)
    if isinstance(tree, dict):
        return _selection(tree, where)
    if tree == "":
        raise InputError(where, "lists no ops. Write one '- ns::op' on each line, or '[]' for none.")
    if isinstance(tree, str):  # names with only spaces, commas or line ends between them
        return _op_list(_with_lines(_WORD, text), text, where)
    first: Any = tree[0] if tree and isinstance(tree[0], dict) else {}
    if "name" in first:
        raise InputError(where, "is a dependency graph, which selects nothing itself. Pass it with --op_dependency.")
    if "op" in first or "func" in first:
        entries = library_entries(tree, where)
        return Selection(Needs(op_need(one.op, one.origin, one.dtypes) for one in entries), frozenset(["kernels"]))
    return _op_list(((name, name.line) for name in _texts(tree, where, "an op name")), text, where)


class LibraryEntry(NamedTuple):
    """An op in an ExecuTorch kernel library's `functions.yaml`."""

    op: str
    origin: Origin
    functions: list[str]  # the C++ names of its kernels
    dtypes: list[str]  # empty, unless each kernel is for some dtypes only


def library_entries(tree: Tree, where: str) -> Iterator[LibraryEntry]:
    for entry in within_op_limit(_items(tree, where, "'op: add.out'"), where):
        fields = _mapping(entry, where, "'- op: add.out'")
        text = fields.get("op") or fields.get("func")
        if not isinstance(text, Text):
            raise InputError(f"{where}:{entry.line}", "an entry names no op. Write '- op: add.out'.")
        name = text.partition("(")[0].strip()
        example = "'kernel_name: ns::add_out'"
        kernels = [_mapping(one, where, example) for one in _items(fields.get("kernels", ""), where, example)]
        dispatched = _mapping(fields.get("dispatch", ""), where, "'CPU: ns::add_out'").values()
        functions = [*(kernel.get("kernel_name", "") for kernel in kernels), *dispatched]
        dtypes = []
        if kernels and all(isinstance(kernel.get("arg_meta"), dict) for kernel in kernels):
            aliases = _mapping(fields.get("type_alias", ""), where, "'T0: [Float]'").values()
            dtypes = [str(dtype) for alias in aliases for dtype in _texts(alias, where, "a dtype")]
        op = name if "::" in name else f"aten::{name}"
        yield LibraryEntry(op, Origin(where, text.line), [str(one) for one in functions if one], dtypes)


def parse_dependency_graph(text: str, where: str) -> dict[str, dict[str, int]]:
    """For each op, without overloads: the ops that it calls, and the line that says so."""
    form = "Write a list of '- name: ns::op', each with an optional 'depends:' list of the same."

    def name_in(entry: Any, keys: tuple[str, ...]) -> str:
        if not isinstance(entry, dict) or not isinstance(entry.get("name"), str) or not entry["name"]:
            raise InputError(f"{where}:{entry.line}", f"an entry has no name. {form}")
        if len(entry) > 1:
            _only(entry, keys, where)
        name = entry["name"]
        if not _CPP_NAME.fullmatch(name):
            raise InputError(f"{where}:{name.line}", f"{excerpt(name)} is not an op name. {form}")
        return without_overload(name)

    tree = parse_yaml(text, where)
    if not isinstance(tree, list):
        raise InputError(f"{where}:{tree.line}", f"is not a dependency graph. {form}")
    graph: dict[str, dict[str, int]] = {}
    for entry in tree:
        callees = graph.setdefault(name_in(entry, ("name", "depends")), {})
        for callee in _items(entry.get("depends", ""), where, "'- name: ns::op'"):
            callees.setdefault(name_in(callee, ("name",)), callee.line)
    return graph


def parse_mobile_header(text: str, where: str) -> Selection:
    """The ops in a `selected_mobile_ops.h`."""
    source = Source(where, text)
    for directive in source.directives:
        if directive.keyword == "define" and directive.rest.startswith("TORCH_OPERATOR_WHITELIST"):
            names = re.compile(r"[^\s;\\\"]+").finditer(source.uncommented, directive.start, directive.end)
            listed = within_op_limit((name for name in names if "::" in name[0]), where)
            needs = (op_need(name[0], Origin(where, source.line_of(name.start()))) for name in listed)
            return Selection(Needs(needs), frozenset(["header"]))
    if not re.search(r"namespace\s+at\b", source.code):
        raise InputError(where, "is not a selected_mobile_ops.h. Pass that, or the selected_operators.yaml.")
    return Selection(Needs([Need(EVERY_OP, EVERY_OP, None, Origin(where))]), frozenset(["header"]))


def _with_lines(pattern: re.Pattern[str], text: str) -> Iterator[tuple[str, int]]:
    line, counted = 1, 0
    for match in pattern.finditer(text):
        if match[1]:
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            yield match[1], line


def _op_list(listed: Iterable[tuple[str, int]], text: str, where: str) -> Selection:
    names, noted = list(within_op_limit(listed, where)), {line for _, line in _with_lines(_NOTE, text)}
    # PyTorch's allowlist has its overloads stripped, so a list without any may stand for all of them.
    stripped = not any("." in name for name, _ in names)
    needs, bare = [], set()
    for name, line in names:
        if not name.startswith("executorch_prim::"):  # these ops have an overload that is really named so
            name = name.removesuffix(".default")  # Python's spelling of the empty overload
        need = op_need(name, Origin(where, line))
        if "." not in name and (stripped or line in noted):
            need = need._replace(op=need.op + EVERY_OVERLOAD)
        elif "." not in name:
            bare.add(str(name))
        needs.append(need)
    return Selection(Needs(needs), frozenset(["list"]), listed_bare=frozenset(bare))


def _selection(tree: Fields, where: str) -> Selection:
    fields: dict[Any, Any] = tree
    traced = "root_operators" in fields or "traced_operators" in fields
    _only(fields, _TRACER_KEYS if traced else _SELECTION_KEYS, where)
    selection = _traced_ops(fields, where) if traced else _selected_ops(fields, where)
    if selection.has_every_op or _flag(fields, "include_all_non_op_selectives", False, where):
        return selection

    def names(value: Any, what: str) -> frozenset[str]:
        for name in _texts(value, where, what):
            if not _CPP_NAME.fullmatch(name):
                raise InputError(f"{where}:{name.line}", f"{excerpt(name)} is not {what}. Correct or remove it.")
        return frozenset(map(str, _items(value, where, what)))

    def listed(key: str) -> frozenset[str] | None:
        # Early tracers did not record these.
        return None if traced and key not in fields else names(fields.get(key, ""), "a C++ name")

    tags = _mapping(fields.get("kernel_metadata", ""), where, "'kernel tag: [Float]'")
    return selection._replace(
        kernel_dtypes={str(tag): names(dtypes, "a dtype") for tag, dtypes in tags.items()},
        custom_classes=listed("custom_classes"),
        build_features=listed("build_features"),
    )


def _traced_ops(fields: dict[str, Any], where: str) -> Selection:
    roots, others = (list(_texts(fields.get(key, ""), where, "an op name")) for key in _TRACER_KEYS[:2])
    needs = Needs(op_need(name, Origin(where, name.line)) for name in within_op_limit((*roots, *others), where))
    return Selection(needs, frozenset(["trace"]), not_root=frozenset(others).difference(roots))


def _selected_ops(fields: dict[str, Any], where: str) -> Selection:
    needs = []
    if _flag(fields, "include_all_operators", False, where):
        needs.append(Need(EVERY_OP, EVERY_OP, None, Origin(where, fields["include_all_operators"].line)))
    keys: dict[Any, frozenset[str]] = {}
    for name, listed in _mapping(fields.get("et_kernel_metadata", ""), where, "'ns::op: [default]'").items():
        for key in _texts(listed, where, "a kernel key"):
            if not _KERNEL_KEY.fullmatch(key):
                raise InputError(
                    f"{where}:{key.line}", f"{excerpt(key)} is no kernel key. Write 'default' or 'v1/6;0'."
                )
        keys[name] = frozenset(map(str, _items(listed, where, "a kernel key")))
    operators = _mapping(fields.get("operators", ""), where, "'ns::op: {}'")
    not_root, not_for_training = set(), set()
    for name in within_op_limit({**keys, **operators}, where):
        options = _mapping(operators.get(name, ""), where, "'is_root_operator: true'")
        _only(options, _OPERATOR_KEYS, where)
        origin = Origin(where, name.line)
        every = "." not in name and _flag(options, "include_all_overloads", name in operators, where)
        selected = name + EVERY_OVERLOAD if every else str(name)
        needs += [op_need(selected, origin, () if every else key_dtypes(one)) for one in sorted(keys.get(name) or [""])]
        if not _flag(options, "is_root_operator", True, where):
            not_root.add(selected)
        if not _flag(options, "is_used_for_training", True, where):
            not_for_training.add(selected)
    return Selection(
        Needs(needs),
        frozenset(["selection"]),
        {str(name): some for name, some in keys.items() if some},
        not_root=frozenset(not_root),
        not_for_training=frozenset(not_for_training),
    )


def _only(fields: dict[Any, Any], known: tuple[str, ...], where: str) -> None:
    for key in fields:
        if key not in known:
            hint = did_you_mean(key, known) or f" Use one of {', '.join(known)}."
            raise InputError(f"{where}:{key.line}", f"unknown key {excerpt(key)}.{hint}")


def _flag(fields: dict[Any, Any], key: str, default: bool, where: str) -> bool:
    if key not in fields:
        return default
    value = fields[key]
    if not isinstance(value, str) or value.lower() not in _BOOLEANS:
        raise InputError(f"{where}:{value.line}", f"{key} is not a boolean. Write true or false.")
    return _BOOLEANS[value.lower()]


def _mapping(value: Any, where: str, example: str) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    if value not in _NOTHING:
        raise InputError(f"{where}:{value.line}", f"a mapping belongs here. Write lines such as {example}.")
    return {}


def _items(value: Any, where: str, what: str) -> list[Any]:
    if isinstance(value, list):
        return value
    if value not in _NOTHING:
        raise InputError(f"{where}:{value.line}", f"a list belongs here. Write '- ' and {what} on each line.")
    return []


def _texts(value: Any, where: str, what: str) -> Iterator[Text]:
    for item in _items(value, where, what):
        if not isinstance(item, str):
            raise InputError(f"{where}:{item.line}", f"a list or a mapping stands here. Write {what}.")
        yield item  # type: ignore[misc]
