"""Traces of `torch.profiler`: the ops that ran, also those that other ops called."""

import gzip
import io
import json
import zlib
from typing import Any

from opreduce.errors import InputError
from opreduce.files import MIB
from opreduce.needs import Needs, Origin
from opreduce.torch_ops import EVERY_OVERLOAD, OP_NAME, Selection, op_need

SIZE_LIMIT = 1024 * MIB

_CATEGORIES = ("cpu_op", "Operator")  # the second is from before PyTorch 1.10


def read_trace(content: bytes, where: str) -> Selection:
    names: dict[str, None] = {}

    def note(event: dict[str, Any]) -> None:
        """Returns nothing, so that no event stays in memory."""
        if event.get("cat") in _CATEGORIES and isinstance(event.get("name"), str):
            names[event["name"]] = None

    try:
        json.loads(_unpacked(content, where).decode("utf-8-sig", "replace"), object_hook=note, strict=False)
    except json.JSONDecodeError as error:
        cause = f"is cut off or not JSON ({error.msg}). Record the trace again."
        raise InputError(f"{where}:{error.lineno}", cause) from None
    except (RecursionError, ValueError):
        raise InputError(where, "nests too deep or has too long a number for a trace. Is it the right file?") from None
    # Autograd's nodes are in the same category, and are not ops.
    ops = [name if "." in name else name + EVERY_OVERLOAD for name in names if OP_NAME.fullmatch(name)]
    if not ops:
        raise InputError(where, "has no 'cpu_op' events. Record a run with torch.profiler and ProfilerActivity.CPU.")
    return Selection(Needs(op_need(name, Origin(where)) for name in ops), frozenset(["trace"]))


def _unpacked(content: bytes, where: str) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(content)) as file:
            while unpacked.write(file.read(MIB)):
                if unpacked.tell() > SIZE_LIMIT:
                    raise InputError(where, f"unpacks to over {SIZE_LIMIT // MIB} MiB. Record fewer steps.")
    except (OSError, EOFError, zlib.error):
        raise InputError(where, "is a cut off or damaged gzip file. Record or copy it again.") from None
    return unpacked.getvalue()
