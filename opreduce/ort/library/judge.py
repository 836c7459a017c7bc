"""Whether a library runs a model, by its manifest: with the CPU provider, and the session's default options."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opreduce.core.errors import excerpt
from opreduce.core.needs import Arg, Need, Origin
from opreduce.formats.mapped import mapped_model
from opreduce.ort.check import is_custom, since_version, singles_of, summed_up_types
from opreduce.ort.gate import NAMES_WHAT_IT_MAKES
from opreduce.ort.library.kernels import ArgType, Kernels, Use, Verdict
from opreduce.ort.library.manifest import Manifest
from opreduce.ort.models.facts import Input, ModelFacts, Outcome
from opreduce.ort.models.function_ops import is_function_op
from opreduce.ort.models.model_graph import NamedGraph
from opreduce.ort.models.ort_format import OrtModel, parse_ort
from opreduce.ort.models.ort_needs import needs_of_ort
from opreduce.ort.models.other_targets import HALF, can_arise_on
from opreduce.ort.onnx_types import ALL_TYPES
from opreduce.ort.options import BuildKind
from opreduce.ort.release import install_command, minor_release
from opreduce.ort.tables.switches import flag_of, types_disabled_by
from opreduce.ort.targets import ANY_TARGET


class Objection(NamedTuple):
    origin: Origin
    text: str
    is_sure: bool  # False: the model may run all the same
    kind: str = "model"  # or what is lacking for `need`: "op", "opset" or "type"
    need: Need | None = None


class SavedModel(NamedTuple):
    """An .ort model."""

    path: str
    file: OrtModel
    read: Input
    uses: list[Use]


def read_saved(path: str) -> SavedModel:
    with mapped_model(path) as data:
        file = parse_ort(data, path)
    uses: dict[object, Use] = {}
    for use in _uses(file.graph, ChainMap(), path):
        uses.setdefault((use.need[:3], *use.args.items()), use)
    return SavedModel(path, file, needs_of_ort(file, path, with_types=True), list(uses.values()))


def _uses(graph: NamedGraph, outer: ChainMap[str, ArgType], path: str) -> Iterator[Use]:
    tensors = {name: dtype for name, dtype in graph.types.items() if dtype in ALL_TYPES}
    types = outer.new_child({**tensors, **graph.containers})
    for node in graph.nodes:
        args = {Arg("Input", at): types.get(name) for at, name in enumerate(node.inputs) if name}
        args |= {Arg("Output", at): types.get(name) for at, name in enumerate(node.outputs) if name}
        listed = tuple((arg, frozenset({dtype})) for arg, dtype in args.items() if isinstance(dtype, str))
        name = node.name or next(filter(None, node.outputs), "")
        yield Use(Need(*node.id, Origin(path, detail=f"node {excerpt(name)}"), listed), args)
        for subgraph in node.subgraphs:
            yield from _uses(subgraph, types, path)


class Judge:
    def __init__(self, manifest: Manifest, *, allow_unknown_ops: bool) -> None:
        self._manifest, self._kernels = manifest, Kernels(manifest)
        self._allow_unknown_ops = allow_unknown_ops

    def of_saved(self, model: SavedModel) -> Iterator[Objection]:
        facts, kind = model.read.model, self._manifest.kind
        assert facts
        yield from self._format(model.path, facts.format_version)
        # A minimal build has no schemas to hold the opsets against.
        yield from self._too_new(model.path, facts) if kind is BuildKind.FULL else ()
        yield from self._lost_types(facts)
        # A basic build ignores what the others make at load.
        made = [] if kind is BuildKind.BASIC else [need for need in model.read.needs if not need.origin.is_certain]
        saved = model.file.saved if made else []
        replaced = {node.id.op for one in saved for node in one.nodes} | {need.op for need in made}
        for use in model.uses:
            yield from self._kernel(use, "an optimizer may replace it at load" if use.need.op in replaced else "")
        named = {op for one in saved for op in one.produced or () if facts.format_version >= NAMES_WHAT_IT_MAKES}
        for need in made:
            yield from self._made_at_load(need, "" if need[:3] in named else "it may not be made at load")

    def of_onnx(self, path: str, model: Input) -> Iterator[Objection]:
        """For a full build. The installed package tells what the optimizers make, if it is of the same release."""
        facts, release, schemas = model.model, minor_release(self._manifest.release), self._manifest.schemas
        assert facts and facts.trial
        trial = facts.trial
        yield from self._too_new(path, facts)
        yield from self._lost_types(facts)
        is_told = release == minor_release(trial.version) and not trial.obstacle  # else they may be any release's
        for need in (*facts.nodes, *(need for need in model.needs if is_told and need.origin.is_certain)):
            if schemas is not None and not is_custom(need) and need.op not in schemas:
                need = need._replace(opset=since_version(need, need.opset))
                yield Objection(need.origin, f"the library lacks {_described(need, 'op')}", True, "op", need)
        if not release:
            yield Objection(Origin(path), "the library's release is not known", is_sure=False)
        elif release != minor_release(trial.version):
            why = f"the library is {release}, and the onnxruntime package is {trial.version}"
            yield Objection(Origin(path), f"{why} ({install_command(release)})", is_sure=False)
        elif trial.obstacle:
            yield Objection(Origin(path), trial.obstacle, is_sure=trial.outcome is Outcome.REFUSED)
        else:
            yield from self._optimized(model.needs)

    def _optimized(self, needs: Iterable[Need]) -> Iterator[Objection]:
        on_cpu = ANY_TARGET._replace(has_cuda=False)
        for need in (one for one in needs if can_arise_on(on_cpu, one) and not one.origin.is_for_other_providers):
            if not need.origin.is_certain:
                doubt = "the processor decides whether it is made"
            elif is_function_op(need.domain, need.op):
                doubt = "it may run as its function body"
            else:
                doubt = "it may run as float" if HALF in need.listed_types else ""
            yield from self._made_at_load(need, doubt)

    def _made_at_load(self, need: Need, doubt: str) -> Iterator[Objection]:
        for single in singles_of(need._replace(opset=since_version(need, need.opset))):
            yield from self._kernel(Use(single, {arg: min(types) for arg, types in single.types}), doubt, at_load=True)

    def _kernel(self, use: Use, doubt: str, *, at_load: bool = False) -> Iterator[Objection]:
        """`doubt` is why the model may run without a kernel for it."""
        need = use.need
        answer = self._kernels.answer(use, is_chosen_at_load=at_load)
        if is_custom(need) and not self._kernels.has_op(need):
            if self._allow_unknown_ops:
                return
            doubt = "the application may register it (then pass --allow_unknown_ops)"
        if answer.verdict is Verdict.UNSURE:
            yield Objection(need.origin, f"for {_described(need, answer.why)}, {answer.why}", is_sure=False)
        elif answer.verdict is Verdict.NO:
            text = f"the library lacks {_described(need, answer.why)}" + (doubt and f", but {doubt}")
            yield Objection(need.origin, text, not doubt, answer.why, need)

    def _format(self, path: str, version: int) -> Iterator[Objection]:
        formats = self._manifest.formats
        if not formats:
            yield Objection(Origin(path), "the .ort formats that the library loads are not known", is_sure=False)
        elif version not in formats:
            # A full build tries to upgrade an older model.
            is_sure = version > max(formats) or self._manifest.kind is not BuildKind.FULL
            loaded = " and ".join(map(str, formats))
            yield Objection(Origin(path), f"its format version is {version}, and the library loads {loaded}", is_sure)

    def _too_new(self, path: str, facts: ModelFacts) -> Iterator[Objection]:
        limits = [("IR version", facts.ir_version, self._manifest.ir_version)]
        limits += ((f"{domain} opset", at, self._manifest.opsets.get(domain, 0)) for domain, at in facts.opsets.items())
        for what, version, newest in limits:
            if 0 < newest < version:
                yield Objection(Origin(path), f"its {what} is {version}, and the library loads up to {newest}", True)

    def _lost_types(self, facts: ModelFacts) -> Iterator[Objection]:
        """The types that are gone from the whole library, whatever op takes them."""
        manifest = self._manifest
        for origin, (elements, containers) in facts.values:
            held_in = {one.value for one in containers}
            gone = held_in & manifest.absent_containers | elements - (manifest.exact_types or elements)
            for name in sorted(gone):
                yield Objection(origin, f"--exact_types took {name} from the library", manifest.refuses_other_types)
            for switch in sorted(manifest.switches):
                # The switch for strings takes only kernels away.
                for name in sorted(types_disabled_by(switch, elements - {"std::string"} | held_in)):
                    yield Objection(origin, f"{flag_of(switch)} took {name} from the library", is_sure=True)


def _described(need: Need, why: str) -> str:
    name = f"{need.domain} {need.op} at opset {need.opset}"
    return f"{name} with {summed_up_types(need)}" if need.types and why not in ("op", "opset") else name
