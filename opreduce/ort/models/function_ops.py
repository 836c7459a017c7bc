"""ONNX ops that are defined as functions. Where one has no kernel, the runtime runs its body."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from opreduce.core.closure import closure
from opreduce.core.needs import ONNX_DOMAIN, Need, OriginKind
from opreduce.ort.data import data_file, read_rows

DATA = data_file("function_ops.tsv")

_OPEN_ENDED = 10**9


class Version(NamedTuple):
    """An op, over the opsets at which it has one schema."""

    op: str
    first: int
    last: int


def function_bodies(
    needs: Iterable[Need], has_kernel: Callable[[str, str, int], bool], *, despite_kernels: bool = False
) -> list[Need]:
    """The body of each function op among the needs that has no kernel, or, `despite_kernels`, none for its type."""
    listed = _versions_of(needs)
    lack = "no kernel for some types" if despite_kernels else "no kernel"

    def body_of(function: Version) -> list[Version]:
        is_expanded = despite_kernels or not has_kernel(ONNX_DOMAIN, function.op, function.first)
        return list(_body_of(function)) if is_expanded else []

    added = []
    for function, caller in closure(listed, body_of).items():
        if caller:
            listed[function] = listed[caller]
        origin = listed[function].origin.possibly(f"in the body of {function.op}, which has {lack}")
        origin = origin._replace(
            body_of=function.op, is_certain=origin.kind is OriginKind.CONFIG and not despite_kernels
        )
        for part in body_of(function):
            if has_kernel(ONNX_DOMAIN, part.op, part.first):
                added.append(Need(ONNX_DOMAIN, part.op, part.first, origin))
    return added


def _versions_of(needs: Iterable[Need]) -> dict[Version, Need]:
    listed: dict[Version, Need] = {}
    for need in needs:
        for version in _bodies(need.op) if is_function_op(need.domain, need.op) else ():
            if need.opset is None or version.first <= need.opset <= version.last:
                # The opset may be the op's since-version, in a model of any later opset.
                listed.setdefault(version._replace(first=need.opset or version.first), need)
    return listed


def _body_of(function: Version) -> Iterator[Version]:
    for version, body in _bodies(function.op).items():
        for part in body if _overlap(version, function) else ():
            if _overlap(part, function):
                yield Version(part.op, max(part.first, function.first), min(part.last, function.last))


def is_function_op(domain: str, op: str) -> bool:
    return domain == ONNX_DOMAIN and op in _rows()


def function_ops() -> set[str]:
    return set(_rows())


def ops_in_body(op: str) -> set[str]:
    """At any opset."""
    return {part.op for body in _bodies(op).values() for part in body}


def _overlap(first: Version, second: Version) -> bool:
    return first.first <= second.last and second.first <= first.last


@cache
def _rows() -> dict[str, list[str]]:
    return {op: versions for op, *versions in read_rows(DATA)}


@cache
def _bodies(op: str) -> dict[Version, list[Version]]:
    parsed = ([_version(word) for word in version.split()] for version in _rows().get(op, ()))
    return {function: body for function, *body in parsed}


def _version(word: str) -> Version:
    op, first, last = word.split(":")
    return Version(op, int(first), int(last or _OPEN_ENDED))
