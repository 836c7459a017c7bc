"""The download size of each ABI in an archive."""

import gzip
import importlib
import importlib.util
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.formats.archives import Library
from opreduce.size.report import Abi

BROTLI_UNASKED_LIMIT = 16_000_000  # bytes of one ABI; brotli's best level takes seconds for each megabyte


class Compression(NamedTuple):
    """Which compressed sizes to measure."""

    gzip: bool
    brotli_up_to: float  # bytes of one ABI


def by_abi(libraries: Iterable[Library], where: str, only: str | None) -> dict[str, list[Library]]:
    """Each ABI's libraries, the largest first. 64-bit Arm devices come first, as most users have one."""
    groups: dict[str, list[Library]] = {}
    for library in sorted(libraries, key=_order):
        groups.setdefault(library.abi, []).append(library)
    if only is None or "" in groups:
        return groups
    if only not in groups:
        hint = did_you_mean(only, groups) or f" Give --abi one of {', '.join(map(excerpt, groups))}."
        raise InputError(where, f"has no ABI {excerpt(only)}.{hint}")
    return {only: groups[only]}


def has_brotli() -> bool:
    return importlib.util.find_spec("brotli") is not None


def measure_abis(groups: dict[str, list[Library]], compression: Compression) -> list[Abi]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # both compressors let other threads run
        return list(pool.map(lambda name: _measure(name, groups[name], compression), groups))


def _measure(name: str, libraries: list[Library], compression: Compression) -> Abi:
    contents = [library.content for library in libraries]
    abi = Abi(name, tuple(library.member for library in libraries if library.member), sum(map(len, contents)))
    if compression.gzip:
        abi = abi._replace(gzip=sum(len(gzip.compress(content, 9)) for content in contents))
    if abi.size <= compression.brotli_up_to and has_brotli():
        brotli = importlib.import_module("brotli")
        abi = abi._replace(brotli=sum(len(brotli.compress(content, quality=11)) for content in contents))
    return abi


def _order(library: Library) -> tuple[bool, bool, str, int]:
    return "arm64" not in library.abi, "simulator" in library.abi, library.abi, -len(library.content)
