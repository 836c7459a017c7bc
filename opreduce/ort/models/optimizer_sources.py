"""What a release's optimizers could make, read from their sources, for when its wheel cannot be asked."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from opreduce.core.closure import closure
from opreduce.core.files import read_source, read_text
from opreduce.core.needs import ONNX_DOMAIN, Need, Origin
from opreduce.ort.data import data_file
from opreduce.ort.onnx_types import is_quantized

DATA = data_file("optimizers.tsv")

Op = tuple[str, str]

_SOURCES = "onnxruntime/core/optimizer"
_CONTRIB, _NCHWC, _NHWC = "com.microsoft", "com.microsoft.nchwc", "com.ms.internal.nhwc"
_COMMENT = re.compile(r"//[^\n]*")
_NAME = re.compile(r'"(?:com\.microsoft\.)?([A-Z]\w*)"')
# A test of a node's op, whose names are matched and not made.
_TEST = re.compile(
    r'IsSupportedOptypeVersionAndDomain\([^;"]*"\w+"|[=!]= "\w+"|\{\d+, \d+, "\w+"|"com\.microsoft\.\w+"'
)
_NEW_NODE = re.compile(
    r'\b(?:AddNode|MakeNode\w*)\((?:[^;,"()]|\((?:[^;()]|\([^;()]*\))*\)|"[^"]*")*,\s*"(\w+)"([^;]*)'
)
_NAMED_OP = re.compile(
    r'(?:op_type\w*(?: =|\{|\()|AddNode\([^;,()]*,|AddNode\(|Make(?:Node|Squeeze)\w*\([^;"]*|return) *"(\w+)"'
)


class Optimizer(NamedTuple):
    name: str
    mentions: frozenset[str]
    makes: frozenset[Op]


def release_of(ort_root: str) -> str | None:
    path = os.path.join(ort_root, "VERSION_NUMBER")
    return read_text(path).strip() if os.path.isfile(path) else None


def scan_optimizers(ort_root: str, known: Iterable[Op]) -> list[Optimizer]:
    """One for each source file. `known` holds the ops whose names count wherever they stand."""
    domains: dict[str, set[str]] = {}
    for domain, op in known:
        domains.setdefault(op, set()).add(domain)
    top = os.path.join(ort_root, *_SOURCES.split("/"))
    paths = sorted(os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    found = (_optimizer(path, domains) for path in paths if path.endswith(".cc"))
    return [optimizer for optimizer in found if optimizer.makes]


def _optimizer(path: str, domains: dict[str, set[str]]) -> Optimizer:
    header = path.removesuffix(".cc") + ".h"
    code = _COMMENT.sub("", "".join(map(read_source, filter(os.path.isfile, (header, path)))))
    untested = set(_NAME.findall(_TEST.sub("", code)))
    # A contrib op that is named outside a test is taken as made. ONNX's ops stand in too many tables for that.
    makes = {(_CONTRIB, op) for op in untested if _CONTRIB in domains.get(op, ())}
    makes |= {(ONNX_DOMAIN, op) for op in _NAMED_OP.findall(code) if ONNX_DOMAIN in domains.get(op, ())}
    for op, rest in _NEW_NODE.findall(code):
        if ONNX_DOMAIN in domains.get(op, ()) or op in domains or "Domain" in rest:
            makes.add((_NCHWC if "kMSNchwcDomain" in rest else _CONTRIB if "kMSDomain" in rest else ONNX_DOMAIN, op))
    mentions = frozenset(op for op in _NAME.findall(code) if op in domains)
    if "QLinear" in untested:  # the name is pasted together
        makes |= {(domain, op) for op in domains if op.startswith("QLinear") for domain in domains[op] - {_NHWC}}
    makes = {(domain, op) for domain, op in makes if op not in domains or domain in domains[op]}
    if f"{os.sep}qdq_transformer{os.sep}" in path:
        mentions = frozenset({"DequantizeLinear"})
    return Optimizer(os.path.basename(path).removesuffix(".cc"), mentions, frozenset(makes))


def as_table(optimizers: Iterable[Optimizer]) -> list[str]:
    return [
        "\t".join((name, " ".join(sorted(mentions)), " ".join(sorted(map(":".join, makes)))))
        for name, mentions, makes in optimizers
    ]


@cache
def shipped_optimizers() -> list[Optimizer]:
    rows = (line.split("\t") for line in read_text(DATA).splitlines() if not line.startswith("#"))
    return [
        Optimizer(name, frozenset(mentions.split()), frozenset(op.partition(":")[::2] for op in makes.split()))
        for name, mentions, makes in rows
    ]


def could_make(ops: set[str], optimizers: list[Optimizer], where: str, onnx_opset: int) -> Iterator[Need]:
    """Whatever an optimizer makes that mentions one of the ops, or one made so, with any types."""
    maker: dict[Op, str] = {}
    quantized = any(map(is_quantized, ops))

    def made_from(op: str) -> Iterator[str]:
        for optimizer in optimizers:
            if op in optimizer.mentions:
                for made in sorted(optimizer.makes):
                    if quantized or not is_quantized(made[1]):
                        maker.setdefault(made, f"the optimizer {optimizer.name} may make it from {op}")
                        yield made[1]

    closure(sorted(ops), made_from)
    for (domain, op), why in maker.items():
        yield Need(domain, op, onnx_opset if domain == ONNX_DOMAIN else 1, Origin(where).possibly(why))
