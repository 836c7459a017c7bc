"""What a command decided and would write. Dry runs and reports are views of a Plan."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple


class OutputKind(NamedTuple):
    """How to tell that a file is an earlier output of one kind, and so may be replaced. Patterns are multi-line."""

    name: str  # for messages: "a config"
    mark: str  # a pattern that each such file holds
    foreign: str | None = None  # a pattern that no such file holds
    is_binary: bool = False  # then `mark` is a pattern for its first bytes


class Edit(NamedTuple):
    path: str
    content: bytes | None  # None: delete the file
    original: bytes = b""  # what a diff compares the content with
    label: str | None = None  # the file's name in a diff; None: left out of diffs
    kind: OutputKind | None = None  # set for each file that the user names; see `generated_file`
    inputs: tuple[str, ...] = ()  # the files that it is made from, and so must not replace


class Decision(NamedTuple):
    subject: str
    kept: bool
    reason: str
    file: str = ""
    line: int = 0
    facts: Mapping[str, object] = {}  # the subject's parts, for JSON
    unsure: bool = False  # kept only because the answer could not be worked out


class Decisions(Sequence[Decision]):
    """Decisions that are spelt out only when a report asks for them."""

    def __init__(self, spell_out: Callable[[], Iterable[Decision]]) -> None:
        self._spell_out = spell_out

    @cached_property
    def _all(self) -> tuple[Decision, ...]:
        return tuple(self._spell_out())

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __iter__(self) -> Iterator[Decision]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all == tuple(other)


class Finding(NamedTuple):
    """Something wrong that a check found. Any finding makes the command exit 1."""

    message: str
    file: str = ""
    line: int = 0
    facts: Mapping[str, object] = {}  # the message's parts, for JSON

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class Plan(NamedTuple):
    edits: tuple[Edit, ...] = ()
    decisions: Sequence[Decision] = ()
    summary: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()  # generated folders: each is replaced whole, and holds only its edits
    findings: tuple[Finding, ...] = ()
    facts: Mapping[str, object] = {}  # the summary's parts, for JSON
    instructions: tuple[str, ...] = ()  # what to do next on this machine; only the text report has them
