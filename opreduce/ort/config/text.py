"""Needs as the text of a config that ONNX Runtime's own parser reads too. Where the format falls short, it widens."""

import json
import re
from collections.abc import Collection, Iterable
from itertools import product

from opreduce.core.needs import EVERY_OP, ONNX_DOMAIN, Need
from opreduce.ort.config.parser import ALL_OPS, GLOBAL_TYPES, ONE_HOT_ARGS
from opreduce.ort.config.provenance import Provenance, record_lines
from opreduce.ort.upstream import EXTENSION_DOMAINS

HEADER = "# Written by opreduce. Each line is domain;opset;ops."

_NAME = re.compile(r"(?![0-9]+$)[^\s,;{}\[\]\"'!#]+")


def config_text(needs: Iterable[Need], provenances: Collection[Provenance] = ()) -> str:
    needs = list(needs)
    lines = []
    if keeps_global_types(needs):
        lines.append(f"{GLOBAL_TYPES};{','.join(sorted({name for need in needs for name in need.allowed or ()}))}")
    # The runtime's parser heeds this directive only in a file without ops.
    lines += [ALL_OPS] if any(need.op == EVERY_OP for need in needs) else op_lines(needs)
    return "".join(line + "\n" for line in (HEADER, *record_lines(provenances, needs, lines), *lines))


def keeps_global_types(needs: list[Need]) -> bool:
    """Global types limit every op of a file, so they can be written only if every need has them."""
    return bool(needs) and all(need.allowed for need in needs)


def is_writable(need: Need) -> bool:
    """A custom op may have a name that the format cannot hold. None of the runtime's own has."""
    return bool(_NAME.fullmatch(need.domain) and _NAME.fullmatch(need.op))


def op_lines(needs: Iterable[Need]) -> list[str]:
    by_op: dict[tuple[str, str], list[Need]] = {}
    for need in filter(is_writable, needs):
        by_op.setdefault((need.domain, need.op), []).append(need)
    by_line: dict[tuple[str, int], list[str]] = {}
    for (domain, op), found in sorted(by_op.items()):
        # The runtime's parser keeps only an op's last type list, so each of its opsets gets the same one.
        spelt = op + _types(found)
        for opset in {need.opset or 0 for need in found}:
            by_line.setdefault((domain, opset), []).append(spelt)
    return [f"{domain};{opset};{','.join(ops)}" for (domain, opset), ops in sorted(by_line.items())]


def _types(needs: list[Need]) -> str:
    if needs[0].domain in EXTENSION_DOMAINS:
        return ""  # onnxruntime-extensions' script would take them for part of the op's name
    listed = [dict(need.types) for need in needs]
    args = sorted(set.intersection(*map(set, listed)))  # an argument that one need leaves open stays open
    if (needs[0].domain, needs[0].op) == (ONNX_DOMAIN, "OneHot"):
        if not set(ONE_HOT_ARGS).issubset(args):
            return ""
        triples = {triple for types in listed for triple in product(*(types[arg] for arg in ONE_HOT_ARGS))}
        return json.dumps({"custom": sorted(triples)})
    groups: dict[str, dict[str, list[str]]] = {}
    for arg in args:
        names = sorted({name for types in listed for name in types[arg]})
        groups.setdefault(f"{arg.direction.lower()}s", {})[str(arg.position)] = names
    return json.dumps(groups) if groups else ""
