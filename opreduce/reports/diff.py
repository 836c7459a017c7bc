"""A unified diff that `git apply` takes."""

import difflib
import io
from collections.abc import Iterator

from opreduce.core.plan import Edit, Plan


def render(plan: Plan) -> bytes:
    return b"".join(line for edit in plan.edits if edit.label for line in _file_diff(edit))


class _InPlaceMatcher(difflib.SequenceMatcher[bytes]):
    """Pairs lines by number. Searching a table of near-equal lines for moves takes quadratic time."""

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, [], [])
        self._equal = [before == after for before, after in zip(old, new, strict=True)]

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks, start = [], 0
        for position, equal in enumerate([*self._equal, False]):
            if not equal:
                if position > start:
                    blocks.append(difflib.Match(start, start, position - start))
                start = position + 1
        return [*blocks, difflib.Match(len(self._equal), len(self._equal), 0)]


def _file_diff(edit: Edit) -> Iterator[bytes]:
    if edit.original == (edit.content or b""):
        return
    old, new = (io.BytesIO(content).readlines() for content in (edit.original, edit.content or b""))
    label = (edit.label or "").encode(errors="surrogateescape")
    yield b"--- a/%s\n" % label if old else b"--- /dev/null\n"
    yield b"+++ b/%s\n" % label if edit.content is not None else b"+++ /dev/null\n"
    matcher = _InPlaceMatcher(old, new) if len(old) == len(new) else difflib.SequenceMatcher(None, old, new)
    for hunk in matcher.get_grouped_opcodes():
        yield b"@@ -%s +%s @@\n" % (_span(hunk[0][1], hunk[-1][2]), _span(hunk[0][3], hunk[-1][4]))
        for tag, old_start, old_end, new_start, new_end in hunk:
            yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_end])
            if tag != "equal":
                yield from _marked(b"+", new[new_start:new_end])


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line if line.endswith(b"\n") else mark + line + b"\n\\ No newline at end of file\n"
