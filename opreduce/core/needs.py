"""What a user's models need from a runtime, and where each need came from."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Literal, NamedTuple

EVERY_OP = "*"
ONNX_DOMAIN = "ai.onnx"


class OriginKind(Enum):
    CONFIG = auto()
    MODEL = auto()
    RULE = auto()  # of the runtime, whatever the inputs are


class Origin(NamedTuple):
    """A config and its line, a model and its node, or a rule. `source`, `line` and `detail` are for messages."""

    source: str
    line: int = 0
    detail: str = ""
    kind: OriginKind = OriginKind.MODEL
    is_certain: bool = True  # False: only some processors or optimizers ask for it
    is_for_other_providers: bool = False  # the CPU provider runs other ops in its place
    body_of: str | None = None  # the function op that runs as this need, among others

    def possibly(self, why: str) -> "Origin":
        """The origin of a need that may follow from this one."""
        return self._replace(detail=f"{self.detail}; {why}" if self.detail else why, is_certain=False)

    def __str__(self) -> str:
        place = f"{self.source}:{self.line}" if self.line else self.source
        return f"{place} ({self.detail})" if self.detail else place


class Arg(NamedTuple):
    direction: Literal["Input", "Output"]
    position: int

    def __str__(self) -> str:
        return f"{self.direction.lower()} {self.position}"


ArgTypes = tuple[tuple[Arg, frozenset[str]], ...]


class Need(NamedTuple):
    """One op at one opset. An argument that `types` does not list may have any type within `allowed`."""

    domain: str
    op: str
    opset: int | None  # None: every opset
    origin: Origin
    types: ArgTypes = ()
    allowed: frozenset[str] | None = None  # None: every type

    def types_of(self, arg: Arg) -> frozenset[str] | None:
        """The types that the argument may have; None is every type."""
        return dict(self.types).get(arg, self.allowed)

    @property
    def limits_types(self) -> bool:
        return bool(self.types) or self.allowed is not None

    @property
    def listed_types(self) -> frozenset[str]:
        return (self.allowed or frozenset()).union(*(types for _, types in self.types))

    def each_type(self) -> Iterator["Need"]:
        """The need narrowed, in turn, to each type that it lists for an argument."""
        for position, (arg, types) in enumerate(self.types):
            for name in sorted(types):
                yield self._replace(
                    types=((arg, frozenset({name})), *self.types[:position], *self.types[position + 1 :])
                )

    def described_types(self) -> str:
        return ", ".join(f"{arg} {' or '.join(sorted(types))}" for arg, types in self.types)


class Needs:
    """A set of needs. Each stands alone, so a union never loses what one side would keep."""

    def __init__(self, needs: Iterable[Need] = (), warnings: Iterable[str] = ()) -> None:
        first_of_each: dict[tuple[object, ...], Need] = {}
        for need in needs:
            key = need.domain, need.op, need.opset, need.types, need.allowed
            if key not in first_of_each or (need.origin.is_certain and not first_of_each[key].origin.is_certain):
                first_of_each[key] = need
        self._needs = tuple(first_of_each.values())
        self.warnings = tuple(dict.fromkeys(warnings))
        self._by_op: dict[tuple[str, str], list[Need]] = {}
        for need in self._needs:
            self._by_op.setdefault((need.domain, need.op), []).append(need)

    @classmethod
    def union(cls, parts: Iterable["Needs"]) -> "Needs":
        parts = list(parts)
        return cls((need for part in parts for need in part), (text for part in parts for text in part.warnings))

    def __or__(self, other: "Needs") -> "Needs":
        return Needs.union((self, other))

    def __iter__(self) -> Iterator[Need]:
        return iter(self._needs)

    def __len__(self) -> int:
        return len(self._needs)

    def of(self, domain: str, op: str) -> list[Need]:
        """The needs that ask for this op, by name or as part of every op."""
        return self._by_op.get((domain, op), []) + self._by_op.get((EVERY_OP, EVERY_OP), [])
