"""Reads which ops a C++ file adds to its resolvers, whether a person or a tool wrote it."""

import os
import re
from bisect import bisect
from typing import NamedTuple

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_text
from opreduce.cpp.branches import live_code
from opreduce.cpp.tokens import Source, arguments, without_literals
from opreduce.tensorflow.litert.names import Names, Op

_CALL = re.compile(r"(?:(\w+)\s*(?:\.|->)\s*)?\b(Add[A-Z]\w*)\s*\(")
_MICRO_SIZE = re.compile(r"\bMicroMutableOpResolver\s*<\s*([^>]{1,200}?)\s*>")
_FUNCTION_END = re.compile(r"^\}", re.MULTILINE)
_EVERY_VERSION = range(1 << 31)


class Added(NamedTuple):
    op: Op
    variant: str | None  # of a type-specific kernel
    versions: range
    line: int


class Resolvers(NamedTuple):
    path: str
    is_micro: bool
    each: list[list[Added]]  # the calls of each resolver
    size: int | None  # of the Micro resolver, if there is only one and the file gives its size


def read_resolvers(path: StrPath, names: Names) -> Resolvers:
    source = Source(os.fspath(path), read_text(path).replace("\r\n", "\n").replace("\r", "\n"))
    code, _ = live_code(source)
    plain = without_literals(code)
    ops = {one.method: op for op, one in names.micro.items()}
    calls = [call for call in _CALL.finditer(plain) if call[2] in ops or call[2] in ("AddBuiltin", "AddCustom")]
    sizes = _MICRO_SIZE.findall(plain)
    if not calls and not sizes:
        cause = "adds no op to a resolver. Name the C++ file with the calls such as AddConv2D() or AddBuiltin()."
        raise InputError(source.path, cause)
    function_ends = [end.start() for end in _FUNCTION_END.finditer(plain)]
    groups: dict[object, list[Added]] = {}
    for call in calls:
        values, _ = arguments(code, call.end() - 1) or ([], 0)
        op = ops.get(call[2]) or _named_op(call[2], values, code)
        if op is None:
            raise InputError(source.where(call.start()), f"the op of this {call[2]} is not known. Write its name here.")
        # Of several resolvers, each is taken to be filled in one function, through one variable.
        owner = (bisect(function_ends, call.start()), call[1]) if len(sizes) > 1 else None
        added = Added(op, _variant(op, values), _versions(values), source.line_of(call.start()))
        groups.setdefault(owner, []).append(added)
    is_micro = bool(sizes) or "MicroMutableOpResolver" in plain or any(call[2] in ops for call in calls)
    size = _constant(sizes[0], source.uncommented) if len(sizes) == 1 else None
    return Resolvers(source.path, is_micro, list(groups.values()) or [[]], size)


def _named_op(method: str, values: list[str], code: str) -> Op | None:
    first = values[0] if values else ""
    if method == "AddBuiltin":
        builtin = re.search(r"BuiltinOperator_(\w+)", first)
        return Op(builtin[1]) if builtin else None
    name = re.fullmatch(r'"(.*)"', first) or re.search(rf'\b{re.escape(first)}\s*(?:\[\])?\s*=\s*"(.*)"', code)
    return Op(name[1], is_custom=True) if name else None


def _variant(op: Op, values: list[str]) -> str | None:
    typed = re.search(rf"\bRegister_{re.escape(op.name)}_((?:INT[0-9]+_)?INT[0-9]+)(?:REF)?\b", " ".join(values))
    return typed[1] if typed else None


def _versions(values: list[str]) -> range:
    """LiteRT takes no version, one, or the first and the last."""
    given = values[2:] or ["1"]
    if not all(re.fullmatch(r"[0-9]{1,9}", one) for one in given):
        return _EVERY_VERSION
    return range(int(given[0]), int(given[-1]) + 1)


def _constant(text: str, code: str) -> int | None:
    """A number, or a name that the file gives a number."""
    number = re.fullmatch(r"([0-9]{1,9})[uU]?", text)
    number = number or re.search(rf"\b{re.escape(text)}[ \t=]+([0-9]{{1,9}})[uU]?[ \t]*(?:;|$)", code, re.MULTILINE)
    return int(number[1]) if number else None
