"""For --exact_types: takes out the types that the runtime keeps for any model."""

import re

from opreduce.cpp.outline import Kind
from opreduce.cpp.rewrite import Rewrites
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.step.analysis import Analysis

_REGISTRATION = re.compile(r"\bREGISTER_(\w+?)_PROTO\w*\(([\w:]+), reg_fn\);")
_REQUIRED = "ORT_SPECIFY_OP_KERNEL_ARG_REQUIRED_"
_CONTAINERS = {"SEQ": "Sequence", "OPTIONAL": "Optional", "SPARSE": "Sparse"}


def absent_containers(analysis: Analysis) -> dict[str, str]:
    """Those that no kept kernel takes or makes. Memcpy takes anything, but only what another kernel does."""
    kept = (item for item, kernel in analysis.kernels.items() if not kernel.op.startswith("Memcpy"))
    builders = " ".join(item.bare for item in kept if item in analysis.reach.reached)
    return {key: word for key, word in _CONTAINERS.items() if word not in builders}


def drop_registered_types(analysis: Analysis, rewrites: Rewrites, types: frozenset[str]) -> int:
    """A model with such a type fails to load, with the runtime's message that the type is not registered."""
    absent, count = absent_containers(analysis), 0
    for item in analysis.reach.reached:
        if item.kind is Kind.FUNCTION and item.names == ("RegisterAllProtos",) and analysis.can_rewrite(item.file):
            for match in _REGISTRATION.finditer(item.bare):
                name = canonical_type(match[2])
                if (name and name not in types) or any(key in match[1] for key in absent):
                    statement = item.piece(*match.span())
                    rewrites.replace(item.file, statement.start, statement.end)
                    count += 1
    return count


def drop_required_types(analysis: Analysis, rewrites: Rewrites) -> int:
    """The types that a type-control site enables whatever its override says."""
    calls = {
        (file, item.start, item.end)
        for file in filter(analysis.can_rewrite, analysis.reach.kept)
        for item in analysis.reach.items[file]
        if file.code.startswith(_REQUIRED, item.start) and rewrites.can_replace(file, item.start, item.end)
    }
    for file, start, end in calls:
        rewrites.replace(file, start, end)
    return len(calls)
