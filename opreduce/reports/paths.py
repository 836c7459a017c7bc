"""Reports are shared and compared between machines, so their paths start at the current folder."""

import os
import re
from functools import cache
from typing import Any

from opreduce.core.plan import Plan


def with_relative_paths(plan: Plan) -> Plan:
    """The plan with no absolute path in its files, messages or facts."""
    edits = tuple(edit._replace(path=relative_path(edit.path)) for edit in plan.edits)
    shown: Plan = relative_paths_in(plan._replace(edits=(), decisions=tuple(plan.decisions)))
    return shown._replace(edits=edits)


def relative_paths_in(texts: Any) -> Any:
    """Text, or any nest of tuples, lists and dictionaries of it, with each absolute path in it made relative."""
    parts = os.getcwd().split(os.sep)
    around = [os.sep.join(parts[:count]) for count in range(len(parts), 1, -1)]
    # A path ends at a space, unless that is in one of the folders around this one.
    starts = "|".join(map(re.escape, [*around, parts[0] + os.sep]))
    absolute = re.compile(rf"""(?<![^\s='"(])(?:{starts})[^\s:,;'")]*""")

    @cache
    def relative_text(text: str) -> str:
        return absolute.sub(_relative_match, text)

    def relative(value: Any) -> Any:
        if isinstance(value, str):
            return relative_text(value)
        if isinstance(value, dict):
            return {key: relative(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(relative, value))
        return value

    return relative(texts)


def _relative_match(match: re.Match[str]) -> str:
    """Nodes have names such as /encoder/layer.0/Add too, so the first two parts must exist."""
    parts = match[0].split(os.sep)
    is_path = len(parts) > 2 and os.path.exists(os.sep.join(parts[:3]))
    return relative_path(match[0]) if is_path else match[0]


def relative_path(path: str) -> str:
    try:
        return os.path.relpath(path).replace(os.sep, "/")
    except ValueError:  # on another drive
        return path
