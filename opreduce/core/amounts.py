"""Sizes as people write them."""

import re
from decimal import Decimal

from opreduce.core.errors import excerpt

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_AMOUNT = re.compile(r"(\d{1,15}|\d{1,3}(?:[,_]\d{3}){1,4})(\.\d{1,9})?\s*([a-z]*)", re.ASCII)


def byte_count(text: str) -> int:
    """Raises ValueError, with a message for the user."""
    match = _AMOUNT.fullmatch(text.strip().lower())
    if match and match[3] in _UNITS:
        whole, fraction, unit = match[1], match[2] or "", _UNITS[match[3]]
        # "1.500" bytes and "1,500 MB" each mean two things.
        if not (fraction if unit == 1 else whole.count(",") == 1):
            return int(Decimal(whole.replace(",", "") + fraction) * unit)
    raise ValueError(f"{excerpt(text)} is not a clear size; write 1500000, 1.5MB or 1465KiB")
