"""ExecuTorch programs (.pte, .bpte): the kernels that each method calls, with their tensors' dtypes and dim orders."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from opreduce.core.errors import excerpt
from opreduce.core.needs import Need, Needs, Origin
from opreduce.formats.flatbuffer import Flatbuffer, Table
from opreduce.formats.mapped import Bytes
from opreduce.pytorch.ops import DEFAULT_KEY, DTYPES, Selection, checked_name, op_need, with_overload

# Slots and union tags of program.fbs.
_PLANS, _SEGMENTS = 1, 4
_OFFSET, _SIZE = 0, 1
_NAME, _VALUES, _CHAINS, _OPERATORS, _DELEGATES = 0, 2, 5, 6, 7
_INSTRUCTIONS = 2
_UNION_TAG, _UNION_TABLE = 0, 1
_KERNEL_CALL, _OP_INDEX, _ARGUMENTS = 1, 0, 1
_TENSOR, _SCALAR_TYPE, _DIM_ORDER = 5, 0, 3
_TENSOR_LISTS, _ITEMS = (10, 11), 0
_BUNDLED_PROGRAM = 2  # of bundled_program_schema.fbs

PROGRAM_MARK, BUNDLE_MARK = b"ET12", b"BP08"
_HEADER_MARK, _SEGMENT_BASE = slice(8, 12), slice(24, 32)  # in the header that follows a program's mark


class _Argument(NamedTuple):
    """A tensor, or a list of them."""

    key: str  # ExecuTorch's, which describes only the first tensor of a list
    dtypes: frozenset[int]


def read_program(data: Bytes, where: str) -> Selection:
    program = Flatbuffer(data, where)
    plans = _root(program).tables(_PLANS)
    if not len(plans):
        raise program.damaged("it has no method")
    needs: list[Need] = []
    keys: dict[str, set[str]] = {}
    delegates: set[str] = set()
    for plan in plans:
        origin = Origin(where, detail=f"method {plan.string(_NAME)[:200]}")
        names = [checked_name(with_overload(op.string(0), op.string(1)), origin) for op in plan.tables(_OPERATORS)]
        uncalled = set(names)
        for index, arguments in dict.fromkeys(_kernel_calls(plan)):
            if index >= len(names):
                raise program.damaged("an instruction refers to an operator that is not there")
            name, key = names[index], "|".join(argument.key for argument in arguments)
            uncalled.discard(name)
            keys.setdefault(name, set()).add(f"v1/{key}" if key else DEFAULT_KEY)
            needs.append(op_need(name, origin, (DTYPES.get(dtype) for one in arguments for dtype in one.dtypes)))
        needs += [op_need(name, origin) for name in sorted(uncalled)]
        delegates.update(delegate.string(0) for delegate in plan.tables(_DELEGATES))
    warnings = [
        f"{where}: the delegate {excerpt(name)} runs its own ops. Link that backend." for name in sorted(delegates)
    ]
    return Selection(Needs(needs, warnings), frozenset(["pte"]), {name: frozenset(some) for name, some in keys.items()})


def _root(file: Flatbuffer) -> Table:
    """The program, whether it is the whole file or bundled with test data."""
    start, size = file.root().span(_BUNDLED_PROGRAM) if file.identifier == BUNDLE_MARK else (0, len(file.data))
    if not size or file.identifier_at(start) != PROGRAM_MARK:
        raise file.damaged("it holds no program")
    root, header = file.root(start), file.data[start : start + _SEGMENT_BASE.stop]
    base = int.from_bytes(header[_SEGMENT_BASE], "little") if header[_HEADER_MARK] == b"eh00" else 0
    for segment in root.tables(_SEGMENTS):
        if (length := segment.scalar(_SIZE, "Q")) and base + segment.scalar(_OFFSET, "Q") + length > size:
            raise file.damaged("its weights run past its end")
    return root


def _kernel_calls(plan: Table) -> Iterator[tuple[int, tuple[_Argument, ...]]]:
    """Each call's operator, as an index, and its tensor arguments."""
    values = plan.tables(_VALUES)

    @cache
    def argument(index: int) -> _Argument | None:
        value = values[index]
        tag = value.scalar(_UNION_TAG, "B")
        if tag not in _TENSOR_LISTS or not (members := value.table(_UNION_TABLE)):
            return _tensor(value) if tag == _TENSOR else None
        listed = (values[item] for item in members.scalars(_ITEMS, "i") if item >= 0)  # -1 stands for None
        tensors = list(filter(None, (_tensor(one) for one in listed if one.scalar(_UNION_TAG, "B") == _TENSOR)))
        return _Argument(tensors[0].key, frozenset().union(*(one.dtypes for one in tensors))) if tensors else None

    for chain in plan.tables(_CHAINS):
        for instruction in chain.tables(_INSTRUCTIONS):
            if instruction.scalar(_UNION_TAG, "B") == _KERNEL_CALL and (call := instruction.table(_UNION_TABLE)):
                yield call.scalar(_OP_INDEX, "I"), tuple(filter(None, map(argument, call.scalars(_ARGUMENTS, "i"))))


def _tensor(value: Table) -> _Argument | None:
    tensor = value.table(_UNION_TABLE)
    if not tensor:
        return None
    dtype = tensor.scalar(_SCALAR_TYPE, "B")
    return _Argument(f"{dtype};{','.join(map(str, tensor.scalars(_DIM_ORDER, 'B')))}", frozenset([dtype]))
