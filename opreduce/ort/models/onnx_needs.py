"""What an .onnx model needs: all that the runtime runs at each optimization level, here and elsewhere."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product

from opreduce.core.closure import closure
from opreduce.core.errors import InputError, excerpt
from opreduce.core.graph import Graph, Output
from opreduce.core.needs import ONNX_DOMAIN, Need, Needs, Origin
from opreduce.formats.mapped import mapped_model
from opreduce.formats.protobuf import Message, WireError
from opreduce.ort.config.provenance import Input, MadeFrom, Provenance
from opreduce.ort.models import other_targets
from opreduce.ort.models.function_ops import is_function_op, with_function_bodies
from opreduce.ort.models.model_graph import CONSTANT, Linked, NamedNode, checked_opset, link, needs_of, op_of
from opreduce.ort.models.onnx_format import OnnxModel, parse_onnx
from opreduce.ort.models.onnx_rewrite import STAND_IN, Copy, light_copy, without_weights
from opreduce.ort.models.optimizer_sources import Optimizer, could_make, release_of, scan_optimizers, shipped_optimizers
from opreduce.ort.models.ort_format import value_types
from opreduce.ort.models.other_targets import HALF
from opreduce.ort.models.package import Refusal, Wheel
from opreduce.ort.onnx_types import BY_NUMBER
from opreduce.ort.options import OPTIMIZATION_LEVELS, Options

SIZE_LIMIT = 2**31  # protobuf's own
NODE_LIMIT = 50_000  # of a model that the wheel optimizes: each of its fusions searches every node for a free name

_DISABLE = "optimization.disable_specified_optimizers"
_INT8_ALLOWED = "session.qdqisint8allowed"  # true on Arm; x86 turns int8 into uint8
_DATA_FILE = "session.optimized_model_external_initializers_file_name"
_LIKELY_TYPES = (1, 7, 6, 8, 2, 9, 10)  # float, int64, int32, string, uint8, bool, float16
_GUESSES = 16


class OnnxReader:
    def __init__(self, scratch: str, options: Options, ort_root: str | None) -> None:
        self._wheel = Wheel(scratch)
        self._with_types = options.enable_type_reduction
        self._level = options.optimization_level
        self._target_name = options.target
        self._levels = OPTIMIZATION_LEVELS[: OPTIMIZATION_LEVELS.index(self._level) + 1]
        self._ort_root = ort_root
        self._inferred: dict[bytes, tuple[Output, ...]] = {}  # by structural hash
        self._latest: tuple[bytes, Linked] | None = None  # the last probe's file and graph

    def read(self, path: str) -> Input:
        with mapped_model(path) as data:
            if len(data) >= SIZE_LIMIT:
                raise InputError(path, "is over 2 GiB, which no .onnx file can be. Save it with external data.")
            try:
                message = Message(data)
                model = parse_onnx(message, path, self._wheel.since_version)
                needs, warnings = self._needs(message, model, path)
            except WireError as error:
                cause = f"is cut off, or is no ONNX model ({error}). Export or download it again."
                raise InputError(path, cause) from None
        since = self._wheel.since_version
        needs = [
            need._replace(opset=since(need.domain, need.op, need.opset)) for need in needs if need.op != "Constant"
        ]
        found = Needs(needs if self._with_types else (need._replace(types=()) for need in needs), warnings)
        release = (self._ort_root and release_of(self._ort_root)) or self._wheel.version
        minor = ".".join(release.split(".")[:2])
        return Input(found, frozenset({Provenance(MadeFrom.ONNX, minor, self._level, self._target_name)}))

    def _needs(self, message: Message, model: OnnxModel, path: str) -> tuple[list[Need], list[str]]:
        wheel, nodes = self._wheel, _reachable_nodes(model)
        foreign = [node for node in nodes if self._is_foreign(node, model)]
        opset = checked_opset(model.opsets.get(ONNX_DOMAIN, wheel.newest_opsets[ONNX_DOMAIN]), "it", path)
        optimizers, warnings = self._checkout_optimizers
        needs: list[Need] = []
        obstacle = advice = ""
        if _inlined_size(model) > NODE_LIMIT + len(nodes) * (self._level == "disable"):
            obstacle = f"has over {NODE_LIMIT:,} nodes, which onnxruntime is slow to optimize"
            advice = " For a smaller build, convert it to .ort."
        else:
            try:
                needs = self._from_wheel(message, model, path, foreign)
                foreign += [inner for node in foreign for graph in node.subgraphs for inner in graph.all_nodes()]
            except Refusal as refusal:
                if refusal.blames_model and not foreign and not self._is_newer(model, refusal):
                    cause = f"does not load in onnxruntime {wheel.version}: {refusal}. Fix or export the model again."
                    raise InputError(path, cause) from None
                obstacle = f"onnxruntime {wheel.version} cannot load it ({refusal})"
        if obstacle:
            kept = "so every type is kept, and every op that an optimizer could make"
            warnings = [*warnings, f"{path}: {obstacle}, {kept}.{advice}"]
            optimizers = optimizers or shipped_optimizers()
            foreign = [node for node in nodes if node.id[:2] not in model.functions or node.id[:2] in wheel.ops]
        needs += (Need(*node.id, _origin(path, node)) for node in foreign)
        if optimizers:
            needs = list(with_function_bodies(Needs(needs), lambda domain, op, _: (domain, op) in wheel.cpu_ops))
        if optimizers and self._level != "disable":
            made = could_make({node.id.op for node in nodes} | {need.op for need in needs}, optimizers, path, opset)
            needs += (need for need in made if self._level != "basic" or need.domain == ONNX_DOMAIN)
        float_nhwc = "float" in (wheel.input_types(*other_targets.NHWC_CONV, 0) or ())
        needs = other_targets.with_other_processors(needs, self._level, opset, model.mentions(HALF), float_nhwc)
        return needs, warnings

    def _is_newer(self, model: OnnxModel, refusal: Refusal) -> bool:
        newest = self._wheel.newest_opsets
        return "IR version" in str(refusal) or any(at > newest.get(domain, at) for domain, at in model.opsets.items())

    def _is_foreign(self, node: NamedNode, model: OnnxModel) -> bool:
        """A custom op, or one that only another provider runs."""
        op = node.id[:2]
        if op in self._wheel.cpu_ops or op in model.functions or op == (ONNX_DOMAIN, "Constant"):
            return False
        return not (is_function_op(*op) and op in self._wheel.ops)

    @cached_property
    def _checkout_optimizers(self) -> tuple[list[Optimizer], list[str]]:
        """None if the wheel is the checkout's release, and so speaks for it."""
        root, installed = self._ort_root, self._wheel.version
        release = root and release_of(root)
        if not root or not release or release.split(".")[:2] == installed.split(".")[:2]:
            return [], []
        minor = ".".join(release.split(".")[:2])
        return scan_optimizers(root, self._wheel.ops) or shipped_optimizers(), [
            f"the checkout is ONNX Runtime {excerpt(release)} and the wheel is {installed}, so every op that the "
            f"checkout's optimizers could make is kept. For a smaller build: pip install 'onnxruntime=={minor}.*'"
        ]

    def _from_wheel(self, message: Message, model: OnnxModel, path: str, foreign: list[NamedNode]) -> list[Need]:
        guesses, folder = self._type_guesses(model, foreign), self._wheel.data_folder(path)
        for attempt, guess in enumerate(guesses, start=1):
            copy = light_copy(message, path, folder, {node.id[:2] for node in foreign}, _lookup(guess))
            try:
                plain = self._probe(copy, path, "disable", {})
                break
            except Refusal:
                if attempt == len(guesses):
                    raise
        needs = _own_needs(plain, path)
        sources = [copy]
        if model.mentions(HALF) and len(self._levels) > 1:
            # The wheel fuses no node that it has no float16 kernel for, as other providers do. Its casts make it.
            with mapped_model(self._save(copy, "disable", {})) as data:
                sources.append(Copy(data[:], copy.folder))
        for source in sources:
            try:
                needs += self._optimized(source, path, {need.op for need in needs})
            except Refusal as refusal:
                if source is copy:
                    refusal.blames_model = False  # it loads unoptimized
                    raise
        # What follows from a guess has no types to trust.
        return [need._replace(types=()) for need in needs] if guess else needs

    def _optimized(self, copy: Copy, path: str, ops: set[str]) -> Iterator[Need]:
        variants = [{_INT8_ALLOWED: flag} for flag in "01"] if "DequantizeLinear" in ops else [{}]
        for level in self._levels[1:]:
            when = f", at optimization level {level}"
            if level == "basic":
                with suppress(Refusal):  # some optimizers go wrong where nothing was folded
                    unfolded = self._probe(copy, path, level, {_DISABLE: "ConstantFolding"})
                    yield from _optimized_needs(unfolded, path, when + ", to fold it", _foldable(unfolded.graph))
            for settings in [{}] if level == "basic" else variants:
                linked = self._probe(copy, path, level, settings)
                needs = _optimized_needs(linked, path, when)
                yield from needs
                if level == "basic" and "extended" in self._levels:
                    yield from other_targets.cuda_fusions(linked, path)
                if any(need.domain == other_targets.NCHWC for need in needs):
                    unblocked = self._probe(copy, path, level, settings | {_DISABLE: "NchwcTransformer"})
                    yield from _optimized_needs(unblocked, path, when + ", without NCHWc layout")

    def _save(self, copy: Copy, level: str, settings: Mapping[str, str]) -> str:
        try:
            return self._wheel.save(copy, level, settings, ".onnx")
        except Refusal as refusal:
            if "serialization failed" not in str(refusal):
                raise
        # The optimizer made over 2 GiB of new weights.
        return self._wheel.save(copy, level, {**settings, _DATA_FILE: "weights"}, ".onnx")

    def _probe(self, copy: Copy, path: str, level: str, settings: Mapping[str, str]) -> Linked:
        """The graph that the wheel would run, with the type of each value."""
        with mapped_model(self._save(copy, level, settings)) as data:
            digest = hashlib.sha256(data).digest()
            if self._latest and self._latest[0] == digest:  # most levels change nothing in most models
                return self._latest[1]
            message = Message(data)
            graph, values = link(parse_onnx(message, path, self._wheel.since_version).graph, path)
            hashes = graph.structural_hashes()
            unknown = [
                at
                for at, node in enumerate(graph.nodes)
                if hashes[at] not in self._inferred and not all(output.dtype for output in node.outputs)
            ]
            nested = any(node.scope for node in graph.nodes)
            types = self._infer(Copy(without_weights(message), copy.folder), path, nested) if unknown else {}
        for at in unknown:
            inferred = tuple(Output(types.get(name)) for name in values[at])
            if types:
                self._inferred.setdefault(hashes[at], inferred)
        nodes = (
            node._replace(outputs=self._inferred[key]) if key in self._inferred else node
            for node, key in zip(graph.nodes, hashes, strict=True)
        )
        self._latest = digest, Linked(Graph(tuple(nodes)), values)
        return self._latest[1]

    def _infer(self, copy: Copy, path: str, nested: bool) -> dict[str, str | None]:
        """Only the .ort format records the types that the runtime works out."""
        try:
            saved = self._wheel.save(copy, "disable", {}, ".ort")
        except Refusal:
            return {}  # it cannot hold optional or sparse values
        types: dict[str, str | None] = {}
        with mapped_model(saved) as data:
            for scope in value_types(data, path, nested):
                for name, dtype in scope.items():
                    # Sibling subgraphs may use one name for two values.
                    types[name] = dtype if types.get(name, dtype) == dtype else None
        return types

    def _type_guesses(self, model: OnnxModel, foreign: list[NamedNode]) -> list[dict[str, int]]:
        """Likely types for the outputs of foreign nodes that the model declares none for."""
        declared = {name for graph in model.graph.walk() for name in graph.types} if foreign else set()
        choices = {name: list(_LIKELY_TYPES) for node in foreign for name in node.outputs if name not in declared}
        choices.pop("", None)
        read = set()
        for node in model.graph.all_nodes() if choices else ():
            for position, name in enumerate(node.inputs):
                if name in choices and (allowed := self._wheel.input_types(*node.id, position)):
                    read.add(name)
                    choices[name] = [one for one in choices[name] if BY_NUMBER[one] in allowed] or choices[name]
        open_choices = {name: choices[name] for name in sorted(read)}
        in_step = ([one[min(at, len(one) - 1)] for one in open_choices.values()] for at in range(3))
        combinations = dict.fromkeys(map(tuple, (*in_step, *islice(product(*open_choices.values()), _GUESSES))))
        return [dict(zip(open_choices, combination, strict=True)) for combination in combinations]


def _own_needs(linked: Linked, path: str, only: list[int] | None = None) -> list[Need]:
    """Without the nodes that stand in for foreign ones."""
    nodes = linked.graph.nodes
    chosen = range(len(nodes)) if only is None else only
    return needs_of(linked, path, [at for at in chosen if STAND_IN not in nodes[at].name])


def _optimized_needs(linked: Linked, path: str, when: str, only: list[int] | None = None) -> list[Need]:
    return [
        need._replace(origin=need.origin._replace(detail=need.origin.detail + when, is_certain=False))
        for need in _own_needs(linked, path, only)
    ]


def _lookup(guess: dict[str, int]) -> Callable[[str], int]:
    return lambda name: guess.get(name, _LIKELY_TYPES[0])


def _origin(path: str, node: NamedNode) -> Origin:
    return Origin(path, 0, f"node {excerpt(node.name or next(iter(node.outputs), ''))}")


def _reachable_nodes(model: OnnxModel) -> list[NamedNode]:
    """The nodes of the graph, and of the local functions that it calls."""
    bodies = {("", ""): model.graph, **model.functions}
    called = closure([("", "")], lambda name: (n.id[:2] for n in bodies[name].all_nodes() if n.id[:2] in bodies))
    return [node for name in called for node in bodies[name].all_nodes()]


def _inlined_size(model: OnnxModel) -> int:
    """How many ops the graph has, with a local function's body in the place of each call."""
    bodies = {("", ""): model.graph, **model.functions}
    ops = {name: [n.id[:2] for n in body.all_nodes() if n.id.op != "Constant"] for name, body in bodies.items()}
    sizes: dict[tuple[str, str], int] = {}
    with suppress(CycleError):  # an overload may call its namesake; true recursion is for the wheel to refuse
        for name in TopologicalSorter({name: bodies.keys() & set(ops[name]) for name in ops}).static_order():
            sizes[name] = sum(sizes.get(op, 1) for op in ops[name])
    return sizes.get(("", ""), len(ops["", ""]))


def _foldable(graph: Graph) -> list[int]:
    """The nodes that constant folding would run. One optimizer makes them, and folding takes them away again."""
    constant: set[int] = set()
    for at, node in enumerate(graph.nodes):
        operands = [operand.node for operand in node.operands if operand]
        op = op_of(node.kind)
        if node.kind == CONSTANT or (op and operands and (op.op == "Shape" or constant.issuperset(operands))):
            constant.add(at)
    return sorted(constant)
