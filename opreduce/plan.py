"""What a command decided and would write. Dry runs and reports are views of a Plan."""

from collections.abc import Mapping
from typing import NamedTuple


class Edit(NamedTuple):
    path: str
    content: bytes | None  # None: delete the file
    original: bytes = b""  # what a diff compares the content with
    label: str | None = None  # the file's name in a diff; None: left out of diffs


class Decision(NamedTuple):
    subject: str
    kept: bool
    reason: str
    file: str = ""
    line: int = 0
    facts: Mapping[str, object] = {}  # the subject's parts, for JSON
    unsure: bool = False  # kept only because the answer could not be worked out


class Finding(NamedTuple):
    """Something wrong that a check found. Any finding makes the command exit 1."""

    message: str
    file: str = ""
    line: int = 0
    facts: Mapping[str, object] = {}  # the message's parts, for JSON

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.message}" if place else self.message


class Plan(NamedTuple):
    edits: tuple[Edit, ...] = ()
    decisions: tuple[Decision, ...] = ()
    summary: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()  # generated folders: each is replaced whole, and holds only its edits
    findings: tuple[Finding, ...] = ()
    facts: Mapping[str, object] = {}  # the summary's parts, for JSON
