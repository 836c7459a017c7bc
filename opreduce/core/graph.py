"""The model graph that readers share."""

import hashlib
from typing import NamedTuple


class Output(NamedTuple):
    dtype: str | None = None  # None: not known
    shape: tuple[int | None, ...] | None = None


class Operand(NamedTuple):
    node: int  # position in Graph.nodes
    output: int = 0


class Node(NamedTuple):
    kind: str
    operands: tuple[Operand | None, ...] = ()  # None: an optional operand that is left out
    outputs: tuple[Output, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()  # whatever else decides what the node computes
    name: str = ""
    scope: str = ""


class Graph(NamedTuple):
    """Nodes in an order in which operands come first."""

    nodes: tuple[Node, ...]

    def operand_types(self, node: Node) -> list[str | None]:
        return [operand and self.nodes[operand.node].outputs[operand.output].dtype for operand in node.operands]

    def structural_hashes(self) -> list[bytes]:
        """One hash per node, equal for equal subgraphs whatever their names and scopes."""
        hashes: list[bytes] = []
        for node in self.nodes:
            operands = [operand and (hashes[operand.node], operand.output) for operand in node.operands]
            structure = repr((node.kind, operands, node.outputs, node.attributes))
            hashes.append(hashlib.blake2b(structure.encode(), digest_size=16).digest())
        return hashes
