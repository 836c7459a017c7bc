"""What a list of needs was made from. A config that opreduce writes records that in comments, with a checksum."""

import re
import zlib
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from opreduce.core.needs import Needs
from opreduce.ort.options import OPTIMIZATION_LEVELS
from opreduce.ort.targets import TARGETS


class MadeFrom(Enum):
    ONNX = ".onnx models"
    ORT = ".ort models"
    OTHER = "other configs"  # written or edited by hand, or by another tool


class Provenance(NamedTuple):
    """The release, level and target are those that .onnx models were optimized for."""

    made_from: MadeFrom
    release: str = ""  # such as 1.21
    level: str = "all"
    target: str | None = None


class Input(NamedTuple):
    """What one file needs. A merged config has several provenances."""

    needs: Needs
    provenances: frozenset[Provenance]


UNKNOWN = Provenance(MadeFrom.OTHER)

_ANY_TARGET = "any"
_CHECKSUM = "# Checksum: "
_RECORD = re.compile(
    rf"# Made from ({'|'.join(re.escape(one.value) for one in MadeFrom)})"
    rf"(?: for onnxruntime ([\d.]+), optimization level ({'|'.join(OPTIMIZATION_LEVELS)}), target ([\w-]+))?\."
)


def record_lines(provenances: Collection[Provenance], config_lines: list[str]) -> list[str]:
    """The comments for a config of these lines."""
    if set(provenances) <= {UNKNOWN}:
        return []
    records = sorted(set(map(_record_line, provenances)))
    return [*records, _checksum_line([*records, *config_lines])]


def recorded_provenances(text: str) -> frozenset[Provenance]:
    """What a config says of itself. Comments and line ends may change; any other edit adds UNKNOWN."""
    lines = [line.strip() for line in text.replace("\ufeff", "").splitlines()]
    records = [match for line in lines if (match := _RECORD.fullmatch(line))]
    config_lines = [code for line in lines if (code := line.partition("#")[0].strip())]
    found = frozenset(
        Provenance(MadeFrom(match[1]), match[2] or "", match[3] or "all", match[4] if match[4] in TARGETS else None)
        for match in records
    )
    is_intact = bool(records) and _checksum_line([*(match[0] for match in records), *config_lines]) in lines
    return found if is_intact else found | {UNKNOWN}


def _record_line(provenance: Provenance) -> str:
    made_from, release, level, target = provenance
    if made_from is not MadeFrom.ONNX:
        return f"# Made from {made_from.value}."
    settings = f"onnxruntime {release}, optimization level {level}, target {target or _ANY_TARGET}"
    return f"# Made from {made_from.value} for {settings}."


def _checksum_line(lines: list[str]) -> str:
    content = "\n".join(lines).encode(errors="surrogateescape")
    return f"{_CHECKSUM}{zlib.crc32(content):08x}"
