"""Models for PyTorch's lite interpreter (.ptl), in both containers: the operator table of every function."""

import pickletools
from collections.abc import Iterable
from typing import Any

from opreduce.core.errors import InputError
from opreduce.core.needs import Needs, Origin
from opreduce.formats.flatbuffer import Flatbuffer
from opreduce.formats.mapped import Bytes
from opreduce.pytorch.ops import Selection, op_need, with_overload

# Slots and a union tag of mobile_bytecode.fbs.
_IVALUES, _FUNCTION, _OPERATORS = 4, 16, 2

_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


def read_flatbuffer(data: Bytes, where: str) -> Selection:
    module = Flatbuffer(data, where)
    tables = (value.table(1) for value in module.root().tables(_IVALUES) if value.scalar(0, "B") == _FUNCTION)
    functions = [function for function in tables if function]
    if not functions:
        raise module.damaged("it has no function")
    ops = ((one.string(0), op.string(0), op.string(1)) for one in functions for op in one.tables(_OPERATORS))
    return _selection(ops, where)


def read_bytecode(pickled: bytes, where: str) -> Selection:
    try:
        tables = _operator_tables(pickled)
        if tables:
            return _selection(tables, where)
    except (ValueError, LookupError, TypeError):
        pass
    raise InputError(where, "has a cut off or damaged bytecode.pkl. Export or copy it again.")


def _selection(ops: Iterable[tuple[str, str, str]], where: str) -> Selection:
    first: dict[tuple[str, str], str] = {}
    for function, name, overload in ops:
        if name:
            first.setdefault((name, overload), function)
    needs = Needs(op_need(with_overload(*op), Origin(where, detail=function[:200])) for op, function in first.items())
    return Selection(needs, frozenset(["ptl"]))


def _operator_tables(pickled: bytes) -> list[tuple[str, str, str]]:
    """The bytecode is `(version, (name, (("instructions", ...), ("operators", ((op, overload, ...), ...)))), ...)`."""
    ops = []
    seen = set()
    for function in _strings_and_tuples(pickled):
        if isinstance(function, tuple) and id(function) not in seen:
            name, (_, (label, table), *_) = function[0], function[1][:2]
            if label != "operators" or not isinstance(name, str):
                raise ValueError
            ops.append((name, "", ""))
            if id(table) not in seen:  # the memo lets a small file repeat a large table
                ops += [(name, op[0], op[1]) for op in table]
            seen |= {id(function), id(table)}
    if not all(isinstance(text, str) for op in ops for text in op):
        raise ValueError
    return ops


def _strings_and_tuples(pickled: bytes) -> Any:
    """Follows the stack as the opcodes describe it, and builds nothing else: every other value is None."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(pickled):
        name = opcode.name
        if name == "BINUNICODE":
            stack.append(argument)
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name in ("BINPUT", "LONG_BINPUT"):
            memo[argument] = stack[-1]
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "TUPLE" or name in _TUPLE_SIZES:
            start = marks.pop() if name == "TUPLE" else len(stack) - _TUPLE_SIZES[name]
            stack[start:] = [tuple(stack[start:])]
        elif name != "STOP":
            taken = opcode.stack_before
            if pickletools.markobject in taken:
                del stack[marks.pop() - taken.index(pickletools.markobject) :]
            elif taken:
                del stack[-len(taken) :]
            stack += [None] * len(opcode.stack_after)
    return stack[-1]
