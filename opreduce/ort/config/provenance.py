"""What a list of needs was made from. A config that opreduce writes records that in comments, with a checksum."""

import re
import zlib
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from opreduce.core.needs import ONNX_DOMAIN, Need, Needs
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


UNKNOWN = Provenance(MadeFrom.OTHER)

_ANY_TARGET = "any"
_CHECKSUM = "# Checksum: "
_POSSIBLE = "# For some optimizers or processors only: "
_RECORD = (
    rf"# Made from ({'|'.join(re.escape(one.value) for one in MadeFrom)})"
    rf"(?: for onnxruntime ([\d.]+), optimization level ({'|'.join(OPTIMIZATION_LEVELS)}), target ([\w-]+))?\."
)


def record_lines(provenances: Collection[Provenance], needs: list[Need], config_lines: list[str]) -> list[str]:
    """The comments for a config of these needs and lines."""
    if set(provenances) <= {UNKNOWN}:
        return []
    records = sorted(set(map(_record_line, provenances)))
    if possible := {_name(need) for need in needs} - {_name(need) for need in needs if need.origin.is_certain}:
        records.append(_POSSIBLE + " ".join(sorted(possible)))
    return [*records, _checksum_line([*records, *config_lines])]


def with_record(needs: Needs, text: str) -> tuple[Needs, frozenset[Provenance]]:
    """A config's needs, with what its text says of them. Any edit but to comments and line ends adds UNKNOWN."""
    if "# Made from" not in text:
        return needs, frozenset({UNKNOWN})
    lines = [line.strip() for line in text.replace("\ufeff", "").splitlines()]
    records = [match for line in lines if (match := re.fullmatch(_RECORD, line))]
    config_lines = [code for line in lines if (code := line.partition("#")[0].strip())]
    found = frozenset(
        Provenance(MadeFrom(match[1]), match[2] or "", match[3] or "all", match[4] if match[4] in TARGETS else None)
        for match in records
    )
    possible = [line for line in lines if line.startswith(_POSSIBLE)]
    if not records or _checksum_line([*(match[0] for match in records), *possible, *config_lines]) not in lines:
        return needs, found | {UNKNOWN}
    names = {name for line in possible for name in line.removeprefix(_POSSIBLE).split()}
    marked = (need._replace(origin=need.origin._replace(is_certain=_name(need) not in names)) for need in needs)
    return Needs(marked, needs.warnings), found


def _name(need: Need) -> str:
    return need.op if need.domain == ONNX_DOMAIN else f"{need.domain}:{need.op}"


def _record_line(provenance: Provenance) -> str:
    made_from, release, level, target = provenance
    if made_from is not MadeFrom.ONNX:
        return f"# Made from {made_from.value}."
    settings = f"onnxruntime {release}, optimization level {level}, target {target or _ANY_TARGET}"
    return f"# Made from {made_from.value} for {settings}."


def _checksum_line(lines: list[str]) -> str:
    content = "\n".join(lines).encode(errors="surrogateescape")
    return f"{_CHECKSUM}{zlib.crc32(content):08x}"
