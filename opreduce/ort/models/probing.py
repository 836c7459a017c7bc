"""What the installed package runs for an .onnx model, at each optimization level."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, product

from opreduce.core.graph import Graph, Output
from opreduce.core.needs import Need
from opreduce.formats.mapped import mapped_model
from opreduce.formats.protobuf import Message
from opreduce.ort.models import other_targets
from opreduce.ort.models.model_graph import CONSTANT, Linked, NamedNode, link, needs_of, op_of
from opreduce.ort.models.onnx_format import OnnxModel, parse_onnx
from opreduce.ort.models.onnx_rewrite import STAND_IN, Copy, light_copy, with_outputs, without_weights
from opreduce.ort.models.ort_format import value_types
from opreduce.ort.models.other_targets import HALF
from opreduce.ort.models.package import DISABLE, INT8_ALLOWED, Cause, Package, Refusal
from opreduce.ort.onnx_types import BY_NUMBER
from opreduce.ort.options import OPTIMIZATION_LEVELS
from opreduce.ort.targets import Target

_DATA_FILE = "session.optimized_model_external_initializers_file_name"
_LIKELY_TYPES = (1, 7, 6, 8, 2, 9, 10)  # float, int64, int32, string, uint8, bool, float16
_GUESSES = 16


class Subject:
    """A model, and the copies of it that the package can be given."""

    def __init__(self, message: Message, path: str, package: Package) -> None:
        self.message = message
        self.path = path
        self.model = parse_onnx(message, path, package.since_version)
        self.nodes = self.model.reachable_nodes()
        ops = {node.id[:2] for node in self.nodes} - self.model.functions.keys()
        self.foreign_ops = frozenset(op for op in ops if not package.can_run(*op))
        self.foreign = [node for node in self.nodes if node.id[:2] in self.foreign_ops]
        self.guesses = _type_guesses(self.model, self.foreign, package)
        self._folder = package.data_folder(path)

    def copy(self, guess: dict[str, int]) -> Copy:
        return light_copy(self.message, self.path, self._folder, self.foreign_ops, _lookup(guess))


class Prober:
    def __init__(self, package: Package, level: str, target: Target) -> None:
        self._package = package
        self._levels = OPTIMIZATION_LEVELS[: OPTIMIZATION_LEVELS.index(level) + 1]
        self._target = target
        self._inferred: dict[bytes, tuple[Output, ...]] = {}  # by structural hash
        self._latest: tuple[bytes, Linked] | None = None  # the last probe's file and graph

    def needs(self, subject: Subject) -> tuple[list[Need], Graph]:
        """All that runs, and the graph that runs without optimization. Raises Refusal."""
        guess, copy, plain = self._first_that_loads(subject)
        path, needs = subject.path, _own_needs(plain, subject.path)
        try:
            needs += self._optimized(copy, path, {need.op for need in needs})
        except Refusal as refusal:
            refusal.cause = Cause.OPTIMIZER if refusal.cause is Cause.MODEL else refusal.cause
            raise
        if subject.model.mentions(HALF) and len(self._levels) > 1:
            # The package fuses no node that it has no float16 kernel for, as other providers do. Its casts make it.
            with suppress(Refusal), mapped_model(self._save(copy, "disable", {})) as data:
                needs += self._optimized(Copy(data[:], copy.folder), path, {need.op for need in needs})
        # What follows from a guess has no types to trust.
        return [need._replace(types=()) for need in needs] if guess else needs, plain.graph

    def load(self, subject: Subject) -> None:
        """Load it at the highest level alone, where an optimizer may take away what has no kernel. Raises Refusal."""
        self._package.load(subject.copy(subject.guesses[0]), self._levels[-1], {})

    def types_of_values(self, subject: Subject) -> dict[str, str]:
        """Of the main graph, before any kernel is chosen. Empty if they cannot be inferred."""
        graph = subject.model.graph
        names = [name for node in graph.nodes for name in node.outputs if name and name not in graph.types]
        if subject.guesses[0] or not names:
            return {}
        try:
            return self._package.output_types(with_outputs(subject.copy({}), names))
        except Refusal:
            return {}

    def _first_that_loads(self, subject: Subject) -> tuple[dict[str, int], Copy, Linked]:
        *earlier, last = subject.guesses
        for guess in earlier:
            with suppress(Refusal):
                copy = subject.copy(guess)
                return guess, copy, self._probe(copy, subject.path, "disable", {})
        copy = subject.copy(last)
        return last, copy, self._probe(copy, subject.path, "disable", {})

    def _optimized(self, copy: Copy, path: str, ops: set[str]) -> Iterator[Need]:
        if "basic" in self._levels:
            yield from self._at_basic_level(copy, path)
        variants = [{INT8_ALLOWED: flag} for flag in "01"] if "DequantizeLinear" in ops else [{}]
        for level, settings in product(self._levels[2:], variants):
            when = f", at optimization level {level}"
            needs = _optimized_needs(self._probe(copy, path, level, settings), path, when)
            is_blocked = any(need.domain == other_targets.NCHWC for need in needs)
            if self._target.has_nchwc or not is_blocked:
                yield from needs
            if is_blocked:
                unblocked = self._probe(copy, path, level, settings | {DISABLE: "NchwcTransformer"})
                yield from _optimized_needs(unblocked, path, when + ", without NCHWc layout")

    def _at_basic_level(self, copy: Copy, path: str) -> Iterator[Need]:
        when = ", at optimization level basic"
        with suppress(Refusal):  # some optimizers go wrong where nothing was folded
            unfolded = self._probe(copy, path, "basic", {DISABLE: "ConstantFolding"})
            yield from _optimized_needs(unfolded, path, when + ", to fold it", _foldable(unfolded.graph))
        linked = self._probe(copy, path, "basic", {})
        yield from _optimized_needs(linked, path, when)
        if "extended" in self._levels and self._target.has_cuda:
            yield from map(other_targets.fused_by_cuda, needs_of(linked, path, _after_add(linked.graph)))

    def _save(self, copy: Copy, level: str, settings: Mapping[str, str]) -> str:
        try:
            return self._package.save(copy, level, settings, ".onnx")
        except Refusal as refusal:
            if refusal.cause is not Cause.TOO_LARGE_TO_SAVE:
                raise
        # The optimizer made over 2 GiB of new weights.
        return self._package.save(copy, level, {**settings, _DATA_FILE: "weights"}, ".onnx")

    def _probe(self, copy: Copy, path: str, level: str, settings: Mapping[str, str]) -> Linked:
        """The graph that the package would run, with the type of each value."""
        with mapped_model(self._save(copy, level, settings)) as data:
            digest = hashlib.sha256(data).digest()
            if self._latest and self._latest[0] == digest:  # most levels change nothing in most models
                return self._latest[1]
            message = Message(data)
            graph, values = link(parse_onnx(message, path, self._package.since_version).graph, path)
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
            saved = self._package.save(copy, "disable", {}, ".ort")
        except Refusal:
            return {}  # it cannot hold optional or sparse values
        types: dict[str, str | None] = {}
        with mapped_model(saved) as data:
            for scope in value_types(data, path, nested):
                for name, dtype in scope.items():
                    # Sibling subgraphs may use one name for two values.
                    types[name] = dtype if types.get(name, dtype) == dtype else None
        return types


def _type_guesses(model: OnnxModel, foreign: list[NamedNode], package: Package) -> list[dict[str, int]]:
    """Likely types for the outputs of foreign nodes that the model declares none for."""
    declared = {name for graph in model.graph.walk() for name in graph.types} if foreign else set()
    choices = {name: list(_LIKELY_TYPES) for node in foreign for name in node.outputs if name not in declared}
    choices.pop("", None)
    read = set()
    for node in model.graph.all_nodes() if choices else ():
        for position, name in enumerate(node.inputs):
            if name in choices and (allowed := package.input_types(*node.id, position)):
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


def _after_add(graph: Graph) -> Iterator[int]:
    """The nodes that CUDA fuses with the Add before them."""
    for at, node in enumerate(graph.nodes):
        op = op_of(node.kind)
        source = node.operands[0] if op and op.op in other_targets.CUDA_AFTER_ADD and node.operands else None
        before = source and op_of(graph.nodes[source.node].kind)
        if before and before.op == "Add":
            yield at


def _foldable(graph: Graph) -> list[int]:
    """The nodes that constant folding would run. One optimizer makes them, and folding takes them away again."""
    constant: set[int] = set()
    for at, node in enumerate(graph.nodes):
        operands = [operand.node for operand in node.operands if operand]
        op = op_of(node.kind)
        if node.kind == CONSTANT or (op and operands and (op.op == "Shape" or constant.issuperset(operands))):
            constant.add(at)
    return sorted(constant)
