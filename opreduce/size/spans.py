"""Cuts a file into runs, so that every byte is counted exactly once however the claims on it overlap."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import pairwise

Claim = tuple[int, int]  # offset and size


def cut(total: int, layers: Sequence[Sequence[Claim]]) -> Iterable[tuple[int, tuple[int | None, ...]]]:
    """Each run's size, and per layer the index of the first claim that covers it."""
    edges = {edge for layer in layers for start, size in layer for edge in (start, start + size) if 0 < edge < total}
    cuts = sorted(edges | {0, total})
    winners = [_winners(layer, cuts[:-1]) for layer in layers]
    return zip((end - start for start, end in pairwise(cuts)), zip(*winners, strict=True), strict=True)


def _winners(claims: Sequence[Claim], offsets: list[int]) -> list[int | None]:
    waiting = sorted(((start, index, start + size) for index, (start, size) in enumerate(claims)), reverse=True)
    begun: list[tuple[int, int]] = []
    winners: list[int | None] = []
    for offset in offsets:
        while waiting and waiting[-1][0] <= offset:
            heappush(begun, waiting.pop()[1:])
        while begun and begun[0][1] <= offset:
            heappop(begun)
        winners.append(begun[0][0] if begun else None)
    return winners
