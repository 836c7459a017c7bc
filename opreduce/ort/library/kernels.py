"""Whether a library has a kernel for one node. It follows the runtime's own look-up."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from opreduce.core.needs import Arg, Need
from opreduce.ort import upstream
from opreduce.ort.library.manifest import PROCESSOR, BuiltKernel, Manifest, Types
from opreduce.ort.models.facts import Container, ValueType
from opreduce.ort.onnx_types import ALL_TYPES, canonical_type
from opreduce.ort.schemas import Schema, schema_at
from opreduce.ort.tables.kernel import Kernel

# A tensor's element type, what a sequence or a map holds, or None if that is not known.
ArgType = str | ValueType | None


class Use(NamedTuple):
    """A need, with each argument that its node has."""

    need: Need
    args: dict[Arg, ArgType]


class Verdict(IntEnum):
    NO = 0
    UNSURE = 1
    YES = 2


class Answer(NamedTuple):
    verdict: Verdict
    why: str = ""  # for NO, what is lacking: "op", "opset" or "type"


_YES, _OTHER_TYPE = Answer(Verdict.YES), Answer(Verdict.NO, "type")


class Kernels:
    def __init__(self, manifest: Manifest) -> None:
        self._by_op: dict[tuple[str, str], list[BuiltKernel]] = {}
        for one in manifest.kernels:
            self._by_op.setdefault((manifest.domains[one.kernel.domain], one.kernel.op), []).append(one)

    def has_op(self, need: Need) -> bool:
        return need[:2] in self._by_op

    def answer(self, use: Use, *, is_chosen_at_load: bool = False) -> Answer:
        """An optimizer that runs at load makes an op for some processors only if this one is among them."""
        need = use.need
        at_opset = [one for one in self._by_op.get(need[:2], ()) if _has_version(one.kernel, need.opset)]
        if not at_opset:
            return Answer(Verdict.NO, "opset" if self.has_op(need) else "op")
        if is_chosen_at_load:
            at_opset = [one._replace(condition="") if one.condition == PROCESSOR else one for one in at_opset]
        on_cpu = [one for one in at_opset if one.kernel.provider == upstream.CPU_PROVIDER]
        if not on_cpu:
            return Answer(Verdict.UNSURE, "only another provider than the CPU's has a kernel for it")
        return max(min(_answers(one, use), default=_YES) for one in on_cpu)


def _has_version(kernel: Kernel, since: int | None) -> bool:
    """An open-ended kernel serves only the version of the op that it starts at."""
    return since is None or since == kernel.first_opset or (kernel.last_opset is not None and kernel.covers(since))


def _answers(built: BuiltKernel, use: Use) -> Iterator[Answer]:
    """Everything that speaks against the kernel."""
    if built.condition:
        yield Answer(Verdict.UNSURE, f"its kernel depends on {built.condition}")
    if built.takes is None:
        yield Answer(Verdict.UNSURE, "the types of its kernel are not known")
    if not use.args and (built.takes or built.limits):
        yield Answer(Verdict.UNSURE, "its types are not known")
    schema = schema_at(*use.need[:2], use.need.opset or built.kernel.first_opset)
    for name, types in (built.takes or {}).items():
        yield _constraint_answer(name, types, schema, use)
    for arg, allowed, is_sure in built.limits:
        if arg in use.args and use.args[arg] not in allowed:
            is_known = is_sure and use.args[arg] is not None
            yield _OTHER_TYPE if is_known else Answer(Verdict.UNSURE, f"its kernel has lost some types of {arg}")


def _constraint_answer(name: str, types: Types | None, schema: Schema | None, use: Use) -> Answer:
    """The runtime looks only at the first argument that the constraint binds and the node has."""
    parameters = schema.bound_by(name) if schema else []
    if not parameters:
        return Answer(Verdict.UNSURE, "its schema is not known")
    arg = next((one.arg for one in parameters if one.arg in use.args), None)
    if arg is None:
        # The needs of an .onnx model list only tensors.
        is_one_container = types is not None and len(types) == 1 and types.isdisjoint(ALL_TYPES)
        return Answer(Verdict.UNSURE, "its types are not known") if is_one_container else _YES
    if use.args[arg] is None:
        return Answer(Verdict.UNSURE, f"the type of its {arg} is not known")
    if types is None:
        return Answer(Verdict.UNSURE, f"the types that its kernel takes for {arg} are not known")
    return _YES if use.args[arg] in map(_arg_type, types) else _OTHER_TYPE


@cache
def _arg_type(name: str) -> ArgType:
    """Such as seq(map(string,tensor(float))), as a model's reader gives it."""
    if "(" not in name:
        return name
    words = re.findall(r"\w+", name)
    containers = (one for one in Container if one.value.lower().startswith(tuple(words)))
    return ValueType(frozenset(filter(None, map(canonical_type, words))), frozenset(containers))
