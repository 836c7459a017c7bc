"""Why each op was kept, from a saved `reduce --format json`."""

import json
import os

from opreduce.core.errors import InputError
from opreduce.core.files import StrPath, read_text

_FIX = "Save one with: opreduce reduce ... --format json > FILE"


def read_reasons(path: StrPath) -> dict[str, tuple[str, ...]]:
    where = os.fspath(path)
    try:
        plan = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{where}:{error.lineno}", f"is not JSON ({error.msg}). {_FIX}") from None
    except (RecursionError, ValueError):
        plan = None
    decisions = plan.get("decisions") if isinstance(plan, dict) else None
    if not isinstance(decisions, list) or not all(isinstance(one, dict) for one in decisions):
        raise InputError(where, f"is not a plan. {_FIX}")
    reasons: dict[str, dict[str, None]] = {}
    for one in decisions:
        if one.get("decision") == "keep" and one.get("kind") == "entry" and "op" in one:
            reasons.setdefault(str(one["op"]), {})[str(one.get("reason"))] = None
    return {op: tuple(texts) for op, texts in reasons.items()}
