"""ExecuTorch programs (.pte): the kernels that each method calls, with their tensors' dtypes and dim orders."""

from opreduce.needs import Need, Needs, Origin
from opreduce.readers.flatbuffer import Bytes, Flatbuffer, Table
from opreduce.torch_ops import DEFAULT_KEY, Selection, key_dtypes, op_need, with_overload

# Slots and union tags of program.fbs.
_PLANS = 1
_NAME, _VALUES, _CHAINS, _OPERATORS, _DELEGATES = 0, 2, 5, 6, 7
_INSTRUCTIONS = 2
_DIM_ORDER = 3
_KERNEL_CALL = 1
_TENSOR, _TENSOR_LISTS = 5, (10, 11)

# An operator's index, with the tensors (`dtype;dim order`) of each argument that has any.
_Call = tuple[int, tuple[tuple[str, ...], ...]]


def read_program(data: Bytes, where: str) -> Selection:
    program = Flatbuffer(data, where)
    plans = program.root().tables(_PLANS)
    if not len(plans):
        raise program.damaged("it has no method")
    needs: list[Need] = []
    keys: dict[str, set[str]] = {}
    delegates: set[str] = set()
    for plan in plans:
        origin = Origin(where, detail=f"method {plan.string(_NAME)}")
        names = [with_overload(op.string(0), op.string(1)) for op in plan.tables(_OPERATORS)]
        uncalled = set(names)
        for index, arguments in _distinct_calls(plan):
            if not 0 <= index < len(names):
                raise program.damaged(f"it calls operator {index:,} of {len(names):,}")
            # ExecuTorch's key has only the first tensor of a list. The dtypes have them all.
            key = "|".join(tensors[0] for tensors in arguments)
            keys.setdefault(names[index], set()).add(f"v1/{key}" if key else DEFAULT_KEY)
            dtypes = [dtype for tensors in arguments for tensor in tensors for dtype in key_dtypes("/" + tensor)]
            needs.append(op_need(names[index], origin, dtypes))
            uncalled.discard(names[index])
        needs += [op_need(name, origin) for name in sorted(uncalled)]
        delegates.update(delegate.string(0) for delegate in plan.tables(_DELEGATES))
    warnings = [f"{where}: the delegate {name!r} runs its own ops. Link that backend." for name in sorted(delegates)]
    return Selection(Needs(needs, warnings), frozenset(["pte"]), {name: frozenset(some) for name, some in keys.items()})


def _distinct_calls(plan: Table) -> dict[_Call, None]:
    values = plan.tables(_VALUES)
    known: dict[int, tuple[str, ...]] = {}

    def tensors_in(index: int, in_list: bool = False) -> tuple[str, ...]:
        if index not in known:
            value = values[index]
            tag = value.scalar(0, "B")
            found: tuple[str, ...] = ()
            if tag == _TENSOR and (tensor := value.table(1)):
                found = (f"{tensor.scalar(0, 'B')};{','.join(map(str, tensor.scalars(_DIM_ORDER, 'B')))}",)
            elif tag in _TENSOR_LISTS and not in_list and (members := value.table(1)):
                indices = (member for member in members.scalars(0, "i") if member != -1)
                found = tuple(dict.fromkeys(tensor for member in indices for tensor in tensors_in(member, True)))
            known[index] = found
        return known[index]

    calls: dict[_Call, None] = {}
    for chain in plan.tables(_CHAINS):
        for instruction in chain.tables(_INSTRUCTIONS):
            if instruction.scalar(0, "B") == _KERNEL_CALL and (call := instruction.table(1)):
                calls[call.scalar(0, "i"), tuple(filter(None, map(tensors_in, call.scalars(1, "i"))))] = None
    return calls
