"""What PyTorch's readers and outputs share: op names, dtypes, and a selection of both."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeVar

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.needs import EVERY_OP, Need, Needs, Origin

EVERY_OVERLOAD = ".*"  # ends the name of a need whose overload is not known
EVERY_OVERLOAD_NOTE = "# every overload"  # says the same in an op list
DEFAULT_KEY = "default"  # ExecuTorch's kernel key for every dtype
OP_NAME = re.compile(r"[A-Za-z_]\w{0,255}::[A-Za-z_]\w{0,255}(?:\.\w{1,255})?", re.ASCII)
_SYMBOLIC_SIZE = re.compile(r"aten::sym_\w+(?:\.int)?")
OP_LIMIT = 200_000  # in one list, header or trace; PyTorch has under 5,000

# c10::ScalarType in order, as far as ExecuTorch's tools know it.
_NUMBERED = """Byte Char Short Int Long Half Float Double ComplexHalf ComplexFloat ComplexDouble Bool QInt8 QUInt8
QInt32 BFloat16 QUInt4x2 QUInt2x4 Bits1x8 Bits2x4 Bits4x2 Bits8 Bits16 Float8_e5m2 Float8_e4m3fn Float8_e5m2fnuz
Float8_e4m3fnuz UInt16 UInt32 UInt64"""
DTYPES = dict(enumerate(_NUMBERED.split()))
DTYPE_NUMBERS = {name: number for number, name in DTYPES.items()}

SourceKind = Literal["pte", "ptl", "pt2", "list", "kernels", "selection", "header", "trace", "lazy"]
_Op = TypeVar("_Op")


class Selection(NamedTuple):
    """Ops, and what else a selective build may cut. A need's `op` has its overload, and `allowed` its dtypes."""

    needs: Needs
    sources: frozenset[SourceKind]
    kernel_keys: Mapping[str, frozenset[str]] = {}  # ExecuTorch's, by op
    listed_bare: frozenset[str] = frozenset()  # code generation reads a list's `ns::op` as every overload
    not_root: frozenset[str] = frozenset()
    not_for_training: frozenset[str] = frozenset()
    # Only PyTorch's model tracer knows these three. None selects all.
    kernel_dtypes: Mapping[str, frozenset[str]] | None = None
    custom_classes: frozenset[str] | None = None
    build_features: frozenset[str] | None = None

    @property
    def has_every_op(self) -> bool:
        return bool(self.needs.of(EVERY_OP, EVERY_OP))

    def by_name(self) -> dict[str, list[Need]]:
        """The needs of each named op, sorted by name."""
        grouped: dict[str, list[Need]] = {}
        for need in self.needs:
            if need.op != EVERY_OP:
                grouped.setdefault(name_of(need), []).append(need)
        return dict(sorted(grouped.items()))

    def covering(self, name: str) -> list[Need]:
        """The needs that select the op with exactly this name and overload."""
        namespace, _, op = name.partition("::")
        return self.needs.of(namespace, op) + self.needs.of(namespace, without_overload(op) + EVERY_OVERLOAD)


def checked_name(name: str, origin: Origin) -> str:
    if not OP_NAME.fullmatch(name.removesuffix(EVERY_OVERLOAD)):
        raise InputError(origin, f"{excerpt(name)} is not an op name. Write 'ns::op' or 'ns::op.overload'.")
    return name


def within_op_limit(ops: Iterable[_Op], where: str) -> Iterator[_Op]:
    for count, op in enumerate(ops):
        if count == OP_LIMIT:
            raise InputError(where, f"names over {OP_LIMIT:,} ops. Is it the right file?")
        yield op


def op_need(name: str, origin: Origin, dtypes: Iterable[str | None] = ()) -> Need:
    """No dtype, or one that is not known, means every dtype."""
    namespace, _, op = checked_name(name, origin).partition("::")
    given = set(dtypes)
    known = frozenset(dtype for dtype in given if dtype in DTYPE_NUMBERS and dtype)
    return Need(namespace, op, None, origin, allowed=known if known and known == given else None)


def name_of(need: Need) -> str:
    return f"{need.domain}::{need.op}"


def with_overload(name: str, overload: str) -> str:
    return f"{name}.{overload}" if overload else name


def without_overload(name: str) -> str:
    return name.partition(".")[0]


def is_prim_op(name: str) -> bool:
    """Whether ExecuTorch's runtime has the op itself, and no kernel library does."""
    return name.startswith(("executorch_prim::", "aten::_local_scalar_dense")) or bool(_SYMBOLIC_SIZE.fullmatch(name))


def similar_op(name: str, known: Iterable[str]) -> str:
    """A spelling hint. A shared namespace alone makes two names look alike, so the bar is high."""
    return did_you_mean(name, difflib.get_close_matches(name[:200], sorted(known), n=1, cutoff=0.85))


def dtypes_of(needs: Iterable[Need]) -> frozenset[str] | None:
    return _union(need.allowed for need in needs)


def key_dtypes(key: str) -> list[str | None]:
    """The dtypes in an ExecuTorch kernel key, such as `v1/6;0,1|4;0`."""
    return [DTYPES.get(int(number)) for number in re.findall(r"[/|]([0-9]{1,3})(?=;|\||$)", key)]


def merge(parts: Iterable[Selection]) -> Selection:
    """Everything that any part selects."""
    parts = list(parts)
    names = [part.by_name().keys() for part in parts]

    def unless_another_has_it(marked: list[frozenset[str]]) -> frozenset[str]:
        return frozenset().union(*marked).difference(*(all_ - some for all_, some in zip(names, marked, strict=True)))

    tagged = [part.kernel_dtypes for part in parts if part.kernel_dtypes is not None]
    return Selection(
        Needs.union(part.needs for part in parts),
        frozenset(kind for part in parts for kind in part.sources),
        _union_by_key(part.kernel_keys for part in parts),
        frozenset(name for part in parts for name in part.listed_bare),
        unless_another_has_it([part.not_root for part in parts]),
        unless_another_has_it([part.not_for_training for part in parts]),
        # ExecuTorch's tools write an empty table, which says nothing of PyTorch's kernels.
        _union_by_key(tagged) if len(tagged) == len(parts) and all(tagged) else None,
        _union(part.custom_classes for part in parts),
        _union(part.build_features for part in parts),
    )


def _union(sets: Iterable[frozenset[str] | None]) -> frozenset[str] | None:
    result: set[str] = set()
    for one in sets:
        if one is None:
            return None
        result |= one
    return frozenset(result)


def _union_by_key(tables: Iterable[Mapping[str, frozenset[str]]]) -> dict[str, frozenset[str]]:
    result: dict[str, frozenset[str]] = {}
    for table in tables:
        for key, values in table.items():
            result[key] = result.get(key, frozenset()) | values
    return result
