"""ExecuTorch programs (.pte): the kernels that each method calls, with their tensors' dtypes and dim orders."""

import struct
from collections.abc import Callable
from typing import Any

from opreduce.core.errors import excerpt
from opreduce.core.needs import Need, Needs, Origin
from opreduce.formats.flatbuffer import Flatbuffer, Table
from opreduce.formats.mapped import Bytes
from opreduce.pytorch.ops import DEFAULT_KEY, DTYPES, Selection, checked_name, op_need, with_overload

# Slots and union tags of program.fbs.
_PLANS = 1
_NAME, _VALUES, _CHAINS, _OPERATORS, _DELEGATES = 0, 2, 5, 6, 7
_INSTRUCTIONS = 2
_KERNEL_CALL = 1
_TENSOR, _TENSOR_LISTS = 5, (10, 11)

_RANK_LIMIT = 255

_Tensors = tuple[tuple[int, bytes], ...]  # of one argument: a tensor's dtype and dim order, then other dtypes
_Call = tuple[Any, ...]  # an operator's index, then the _Tensors of each argument


def read_program(data: Bytes, where: str) -> Selection:
    program = Flatbuffer(data, where)
    plans = program.root().tables(_PLANS)
    if not len(plans):
        raise program.damaged("it has no method")
    needs: list[Need] = []
    keys: dict[str, set[str]] = {}
    delegates: set[str] = set()
    with memoryview(data) as view, view[: len(data) // 4 * 4].cast("I") as words:
        calls = _Calls(data, words)
        for plan in plans:
            origin = Origin(where, detail=f"method {plan.string(_NAME)[:200]}")
            names = [checked_name(with_overload(op.string(0), op.string(1)), origin) for op in plan.tables(_OPERATORS)]
            try:
                called = [(names[index], list(filter(None, arguments))) for index, *arguments in calls.distinct(plan)]
            except (IndexError, struct.error):
                raise program.damaged("an instruction refers to what is not there") from None
            for name, arguments in called:
                # ExecuTorch's key has only the first tensor of a list. The dtypes have them all.
                key = "|".join(f"{dtype};{','.join(map(str, order))}" for (dtype, order), *_ in arguments)
                keys.setdefault(name, set()).add(f"v1/{key}" if key else DEFAULT_KEY)
                needs.append(op_need(name, origin, (DTYPES.get(dtype) for some in arguments for dtype, _ in some)))
            needs += [op_need(name, origin) for name in sorted(set(names).difference(name for name, _ in called))]
            delegates.update(delegate.string(0) for delegate in plan.tables(_DELEGATES))
    warnings = [
        f"{where}: the delegate {excerpt(name)} runs its own ops. Link that backend." for name in sorted(delegates)
    ]
    return Selection(Needs(needs, warnings), frozenset(["pte"]), {name: frozenset(some) for name, some in keys.items()})


class _Memo(dict[int, Any]):
    def __init__(self, compute: Callable[[int], Any]) -> None:
        self._compute = compute

    def __missing__(self, key: int) -> Any:
        self[key] = value = self._compute(key)
        return value


class _Calls:
    """Instructions and values are nearly all of a program's tables, and `Table` takes four times as long on them.

    Here a position counts 4-byte words, to which tables and vectors are aligned. Damage raises IndexError.
    """

    def __init__(self, data: Bytes, words: memoryview) -> None:
        self._data = data
        self._words = words
        self._layouts = _Memo(self._layout)
        self._budget = 2 * len(data)  # offsets may alias, so a small file can describe endless work

    def distinct(self, plan: Table) -> dict[_Call, None]:
        data, words, layouts, vector = self._data, self._words, self._layouts, self._vector
        first_value, value_count = plan.span(_VALUES, 4)
        first_value >>= 2

        def tensors_in(index: int, lists: tuple[int, ...] = _TENSOR_LISTS) -> _Tensors:
            if index >= value_count:
                raise IndexError
            value = first_value + index
            value += words[value] >> 2
            tag_at, content_at, _, _ = layouts[4 * value - words[value]]
            tag = tag_at and content_at and data[4 * value + tag_at]
            if tag != _TENSOR and tag not in lists:
                return ()
            content = value + (content_at >> 2)
            content += words[content] >> 2
            first_at, _, _, order_at = layouts[4 * content - words[content]]
            if tag != _TENSOR:
                members = (member for member in vector(content, first_at) if member != 0xFFFFFFFF)
                tensors = [tensor for member in members for tensor in tensors_in(member, ())]
                return (*tensors[:1], *{(dtype, b"") for dtype, _ in tensors})
            order = content + (order_at >> 2)
            order += words[order] >> 2
            rank = order_at and words[order]
            if rank > _RANK_LIMIT:
                raise IndexError
            return ((first_at and data[4 * content + first_at], data[4 * order + 4 : 4 * order + 4 + rank]),)

        known = _Memo(tensors_in).__getitem__
        calls: dict[_Call, None] = {}
        for chain in plan.tables(_CHAINS):
            first, count = chain.span(_INSTRUCTIONS, 4)
            self._charge(count)
            for step in range(first >> 2, (first >> 2) + count):
                step += words[step] >> 2
                tag_at, call_at, _, _ = layouts[4 * step - words[step]]
                if tag_at and call_at and data[4 * step + tag_at] == _KERNEL_CALL:
                    call = step + (call_at >> 2)
                    call += words[call] >> 2
                    op_at, arguments_at, _, _ = layouts[4 * call - words[call]]
                    calls[(op_at and words[call + (op_at >> 2)], *map(known, vector(call, arguments_at)))] = None
        return calls

    def _layout(self, vtable: int) -> tuple[int, ...]:
        """The byte offsets of a table's first four slots; 0 for one that is left out."""
        vtable &= 0xFFFFFFFF  # the distance to it is signed
        slots = min(struct.unpack_from("<H", self._data, vtable)[0] // 2 - 2, 4)
        return (*struct.unpack_from(f"<{slots}H", self._data, vtable + 4), 0, 0, 0, 0)[:4]

    def _vector(self, table: int, field_at: int) -> list[int]:
        if not field_at:
            return []
        start = table + (field_at >> 2)
        start += self._words[start] >> 2
        count = self._words[start]
        self._charge(count)
        if start + count >= len(self._words):
            raise IndexError
        return self._words[start + 1 : start + 1 + count].tolist()

    def _charge(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise IndexError
