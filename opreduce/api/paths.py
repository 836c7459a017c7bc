"""Parameters that take one path or several."""

import os
from collections.abc import Sequence

from opreduce.core.files import StrPath

Paths = StrPath | Sequence[StrPath]


def listed(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
