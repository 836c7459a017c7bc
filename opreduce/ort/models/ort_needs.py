"""What an .ort model needs: its nodes, and what its saved optimizations turn them into at load."""

from collections.abc import Iterator

from opreduce.core.errors import excerpt
from opreduce.core.needs import ONNX_DOMAIN, Arg, ArgTypes, Need, Needs, Origin
from opreduce.formats.mapped import mapped_model
from opreduce.ort.config.provenance import MadeFrom, Provenance
from opreduce.ort.models.facts import Input, ModelFacts
from opreduce.ort.models.model_graph import NamedGraph, NamedNode, checked_opset, link, needs_of, values_of
from opreduce.ort.models.optimizer_sources import could_make, shipped_optimizers
from opreduce.ort.models.ort_format import NEWEST_VERSION, OrtModel, parse_ort
from opreduce.ort.models.other_targets import in_nhwc_layout
from opreduce.ort.onnx_types import QUANTIZERS
from opreduce.ort.schemas import schema_at


def read_ort(path: str, *, with_types: bool) -> Input:
    with mapped_model(path) as data:
        return needs_of_ort(parse_ort(data, path), path, with_types=with_types)


def needs_of_ort(model: OrtModel, path: str, *, with_types: bool) -> Input:
    needs = [*needs_of(link(model.graph, path), path), *_optimized_at_load(model, path)]
    opsets = {domain or ONNX_DOMAIN: at for domain, at in model.opsets.items()}
    opset = checked_opset(opsets.get(ONNX_DOMAIN) or 1, "it", path)
    warnings = []
    if any(saved.produced is None for saved in model.saved):
        ops = {node.id.op for saved in model.saved for node in saved.nodes}
        needs += could_make(ops, [one for one in shipped_optimizers() if one.is_replayed], path, opset)
        warnings.append(f"{path}: is too old to name what its saved optimizations make, so all they could is kept.")
    values = values_of(model.graph, path)
    needs += list(in_nhwc_layout(needs, opset, frozenset().union(*(value.type.elements for value in values)) or None))
    if model.version not in map(str, range(NEWEST_VERSION + 1)) and not model.version.startswith("1."):
        warnings.append(f"{path}: has format version {excerpt(model.version)}; the newest known is {NEWEST_VERSION}.")
    used = {domain: at for domain, at in opsets.items() if any(need.domain == domain for need in needs)}
    version = int(model.version) if model.version.isdecimal() and len(model.version) < 10 else 0
    return Input(
        Needs(needs if with_types else (need._replace(types=()) for need in needs), warnings),
        frozenset({Provenance(MadeFrom.ORT)}),
        ModelFacts(values, used, format_version=version),
    )


def _optimized_at_load(model: OrtModel, path: str) -> Iterator[Need]:
    for saved in model.saved:
        targets = [node for node in saved.nodes if node.id.op not in QUANTIZERS]
        place = Origin(path, detail=f"node {excerpt(targets[0].name)}" if targets else "")
        origin = place.possibly(f"the saved optimization {excerpt(saved.optimizer)} makes it at load")
        replaced = [_need_of(node, saved.types, path) for node in _without_quantizers(saved.nodes)]
        if saved.produced:
            types = _outer_types(replaced) if replaced and len(saved.produced) == 1 else ()
            yield from (Need(*op, origin, types) for op in saved.produced)
        elif len(targets) < len(saved.nodes):
            # Dropping the quantizers around a node makes no new op, but the node then meets the quantized type.
            yield from (need._replace(origin=origin) for need in replaced)


def _need_of(node: NamedNode, types: dict[str, str], path: str) -> Need:
    alone = NamedGraph([], [], [node._replace(subgraphs=[])], [], types, {})
    return needs_of(link(alone, path), path)[0]


def _outer_types(replaced: list[Need]) -> ArgTypes:
    """The new node has the first input of the first node that it replaces, and the result of the last."""
    first, last = replaced[0], replaced[-1]
    schema = schema_at(first.domain, first.op, first.opset or 1)
    keeps_place = schema is not None and not schema.parameters[0].variadic  # QLinearConcat's inputs come last
    data = [pair for pair in first.types if pair[0] == Arg("Input", 0) and keeps_place]
    return (*data, *(pair for pair in last.types if pair[0] == Arg("Output", 0)))


def _without_quantizers(nodes: list[NamedNode]) -> list[NamedNode]:
    """The other nodes, joined to the quantized values."""
    quantized = {}
    for node in nodes:
        for source, result in zip(node.inputs[:1], node.outputs, strict=False):
            if node.id.op == "DequantizeLinear":
                quantized[result] = source
            elif node.id.op == "QuantizeLinear":
                quantized[source] = result
    return [
        node._replace(
            inputs=[quantized.get(name, name) for name in node.inputs],
            outputs=[quantized.get(name, name) for name in node.outputs],
        )
        for node in nodes
        if node.id.op not in QUANTIZERS
    ]
