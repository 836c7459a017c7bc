"""What an .ort model needs: its nodes, and what its saved optimizations turn them into at load."""

from collections.abc import Iterator

from opreduce.core.errors import excerpt
from opreduce.core.needs import ONNX_DOMAIN, Need, Needs, Origin
from opreduce.formats.mapped import mapped_model
from opreduce.ort.models.model_graph import checked_opset, link, needs_of
from opreduce.ort.models.ort_format import NEWEST_VERSION, OrtModel, parse_ort
from opreduce.ort.models.other_targets import CONTRIB

_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


def read_ort(path: str, *, with_types: bool) -> Needs:
    with mapped_model(path) as data:
        model = parse_ort(data, path)
    needs = [*needs_of(link(model.graph, path), path), *_optimized_at_load(model, path)]
    opset = checked_opset(model.opsets.get("") or model.opsets.get(ONNX_DOMAIN) or 1, "it", path)
    warnings = []
    if any(saved.produced is None for saved in model.saved):
        from opreduce.ort.models.optimizer_sources import could_make, shipped_optimizers

        replayed = [one for one in shipped_optimizers() if one.name.endswith(("_actions", "_activation_fusion"))]
        ops = {node.id.op for saved in model.saved for node in saved.nodes}
        needs += could_make(ops, replayed, path, opset)
        warnings.append(f"{path}: is too old to name what its saved optimizations make, so all they could is kept.")
    needs += list(_in_nhwc_layout(needs, opset))
    if model.version not in map(str, range(NEWEST_VERSION + 1)) and not model.version.startswith("1."):
        warnings.append(f"{path}: has format version {excerpt(model.version)}; the newest known is {NEWEST_VERSION}.")
    return Needs(needs if with_types else (need._replace(types=()) for need in needs), warnings)


def _optimized_at_load(model: OrtModel, path: str) -> Iterator[Need]:
    for saved in model.saved:
        targets = [node for node in saved.nodes if node.id.op not in _QUANTIZERS]
        place = Origin(path, detail=f"node {excerpt(targets[0].name)}" if targets else "")
        origin = place.possibly(f"the saved optimization {excerpt(saved.optimizer)} makes it at load")
        yield from (Need(*op, origin) for op in saved.produced or ())
        if not saved.produced and len(targets) < len(saved.nodes):
            # Dropping the quantizers around a node makes no new op, but the node then meets the quantized type.
            yield from (Need(*node.id, origin) for node in targets)


def _in_nhwc_layout(needs: list[Need], onnx_opset: int) -> Iterator[Need]:
    """Any build but a basic minimal one changes the layout of a QLinearConv at load, in either style of model."""
    if conv := next((need for need in needs if (need.domain, need.op) == (ONNX_DOMAIN, "QLinearConv")), None):
        origin = conv.origin.possibly("QLinearConv runs in NHWC layout")
        yield Need(CONTRIB, "QLinearConv", 1, origin)
        yield Need(ONNX_DOMAIN, "Transpose", onnx_opset, origin)
        if any(need.op == "MaxPool" for need in needs):
            yield Need(CONTRIB, "NhwcMaxPool", 1, origin)
