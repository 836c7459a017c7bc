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


class Plan(NamedTuple):
    edits: tuple[Edit, ...] = ()
    decisions: tuple[Decision, ...] = ()
    summary: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()  # generated folders: each is replaced whole, and holds only its edits
