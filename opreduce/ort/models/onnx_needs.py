"""What an .onnx model needs: all that the runtime runs at each optimization level, here and elsewhere."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from opreduce.core.errors import InputError, excerpt
from opreduce.core.graph import Graph
from opreduce.core.needs import ONNX_DOMAIN, Arg, Need, Needs, Origin
from opreduce.formats.mapped import mapped_model
from opreduce.formats.protobuf import Message, WireError
from opreduce.ort.config.provenance import MadeFrom, Provenance
from opreduce.ort.models import other_targets
from opreduce.ort.models.facts import Input, ModelFacts, Outcome, Trial
from opreduce.ort.models.function_ops import function_bodies, is_function_op
from opreduce.ort.models.model_graph import NamedNode, checked_opset, link, needs_of, op_of, values_of
from opreduce.ort.models.onnx_format import OnnxModel
from opreduce.ort.models.optimizer_sources import Optimizer, made_at_level, optimizers_of
from opreduce.ort.models.other_targets import HALF
from opreduce.ort.models.package import Cause, Package, Refusal
from opreduce.ort.models.probing import Prober, Subject
from opreduce.ort.options import Options
from opreduce.ort.release import install_command, minor_release, release_of
from opreduce.ort.targets import target_named

SIZE_LIMIT = 2**31  # protobuf's own
NODE_LIMIT = 50_000  # of a model that the package optimizes: each of its fusions searches every node for a free name

_NEWER_FLOATS = frozenset({HALF, "BFloat16", "double"})  # releases differ in their kernels for these


class OnnxReader:
    def __init__(self, scratch: str, options: Options, ort_root: str | None) -> None:
        self._package = Package(scratch)
        self._options = options
        self._target = target_named(options.target)
        self._prober = Prober(self._package, options.optimization_level, self._target)
        self._ort_root = ort_root
        installed = minor_release(self._package.version)
        self._release = (ort_root and release_of(ort_root)) or installed
        self._is_other_release = self._release != installed

    def read(self, path: str) -> Input:
        with mapped_model(path) as data:
            if len(data) >= SIZE_LIMIT:
                raise InputError(path, "is over 2 GiB, which no .onnx file can be. Save it with external data.")
            try:
                needs, facts = self._needs(Subject(Message(data), path, self._package))
            except WireError as error:
                cause = f"is cut off, or is no ONNX model ({error}). Export or download it again."
                raise InputError(path, cause) from None
        since, options = self._package.since_version, self._options
        needs = [
            need._replace(opset=since(need.domain, need.op, need.opset)) for need in needs if need.op != "Constant"
        ]
        if not options.enable_type_reduction:
            needs = [need._replace(types=()) for need in needs]
        provenance = Provenance(MadeFrom.ONNX, self._release, options.optimization_level, options.target)
        return Input(Needs(needs, self._warnings(path, facts.trial)), frozenset({provenance}), facts)

    def _needs(self, subject: Subject) -> tuple[list[Need], ModelFacts]:
        model, package, level = subject.model, self._package, self._options.optimization_level
        opset = checked_opset(model.opsets.get(ONNX_DOMAIN, package.newest_opsets[ONNX_DOMAIN]), "it", subject.path)
        needs, plain, trial = self._try(subject)
        is_wide = plain is None or self._is_other_release
        expanded = set() if plain is None else _expanded_ops(subject, plain)
        nodes = self._nodes(subject) if is_wide or expanded else []
        if plain is None:
            needs = [need._replace(types=()) for need in nodes]
        else:
            inner = [one for node in subject.foreign for graph in node.subgraphs for one in graph.all_nodes()]
            needs += _untyped_needs([*subject.foreign, *inner], subject.path)
            needs += _kept_for_other_providers(need for need in nodes if need.op in expanded)
        if is_wide:
            needs += self._bodies(nodes, model)
            needs += made_at_level({need.op for need in needs}, self._optimizers, level, subject.path, opset)
        float_nhwc = "float" in (package.input_types(*other_targets.NHWC_CONV, 0) or ())
        needs = other_targets.with_other_processors(needs, level, opset, model.mentions(HALF), float_nhwc)
        used = {node.id.domain for node in subject.nodes}
        facts = ModelFacts(
            values_of(model.graph, subject.path, model.types_in_attributes()),
            {domain: at for domain, at in model.opsets.items() if domain in used or domain == ONNX_DOMAIN},
            ir_version=model.ir_version,
            trial=trial._replace(cut_out=subject.foreign_ops),
            nodes=tuple(nodes),
        )
        return [need for need in needs if other_targets.can_arise_on(self._target, need)], facts

    def _try(self, subject: Subject) -> tuple[list[Need], Graph | None, Trial]:
        """What the package runs, and its graph without optimization: None if it cannot tell."""
        version = self._package.version
        if self._is_too_large(subject):
            obstacle = f"has over {NODE_LIMIT:,} nodes, which onnxruntime is slow to optimize"
            return [], None, Trial(version, Outcome.UNDECIDED, obstacle)
        try:
            return *self._prober.needs(subject), Trial(version, Outcome.LOADS)
        except Refusal as refusal:
            first = refusal
        try:
            self._prober.load(subject)
        except Refusal as refusal:
            self._refuse_invalid(subject, first)
            is_undecided = refusal.cause is Cause.MEMORY or subject.guesses[0]
            outcome = Outcome.UNDECIDED if is_undecided else Outcome.REFUSED
            return [], None, Trial(version, outcome, f"onnxruntime {version} cannot load it ({refusal})")
        return [], None, Trial(version, Outcome.LOADS, f"onnxruntime {version} cannot load it at every level ({first})")

    def _is_too_large(self, subject: Subject) -> bool:
        """Without optimization, only what local functions unfold into counts."""
        is_optimized = self._options.optimization_level != "disable"
        return _inlined_size(subject.model) > NODE_LIMIT + (0 if is_optimized else len(subject.nodes))

    def _refuse_invalid(self, subject: Subject, refusal: Refusal) -> None:
        newest = self._package.newest_opsets
        is_newer = any(at > newest.get(domain, at) for domain, at in subject.model.opsets.items())
        if refusal.cause is Cause.MODEL and not subject.foreign and not is_newer:
            fix = "Fix or export the model again."
            if self._is_other_release:
                fix += f" If the checkout's release loads it: {install_command(self._release)}"
            raise InputError(subject.path, f"does not load in onnxruntime {self._package.version}: {refusal}. {fix}")

    def _nodes(self, subject: Subject) -> list[Need]:
        """The nodes as the file has them, with their types where those are known."""
        model, path = subject.model, subject.path
        inferred = {} if self._is_too_large(subject) else self._prober.types_of_values(subject)
        needs = needs_of(link(model.graph._replace(types=inferred | model.graph.types), path), path)
        needs += _untyped_needs((node for body in model.called_functions() for node in body.all_nodes()), path)
        local = model.functions.keys() - self._package.ops
        return [need for need in needs if need[:2] not in local and need.op != "Constant"]

    def _bodies(self, nodes: list[Need], model: OnnxModel) -> list[Need]:
        """The body of each function op that may have no kernel for its type."""
        package, mentioned = self._package, model.mentioned_types()
        doubtful = _NEWER_FLOATS if self._is_other_release else frozenset()

        def may_be_expanded(need: Need) -> bool:
            types = need.types_of(Arg("Input", 0)) or mentioned & (package.input_types(*need[:3], 0) or mentioned)
            return not types <= package.kernel_types(*need[:3]) - doubtful

        def has_kernel(domain: str, op: str, _: int) -> bool:
            return (domain, op) in package.cpu_ops

        functions = [need for need in nodes if is_function_op(*need[:2])]
        unfit = function_bodies(filter(may_be_expanded, functions), has_kernel, despite_kernels=True)
        return [*function_bodies(functions, has_kernel), *unfit]

    @cached_property
    def _optimizers(self) -> list[Optimizer]:
        return optimizers_of(self._ort_root, self._package.ops)

    def _warnings(self, path: str, trial: Trial | None) -> list[str]:
        warnings = []
        if self._is_other_release:
            warnings.append(
                f"{self._ort_root}: is release {self._release} and the onnxruntime package is {self._package.version}, "
                "so every op that the checkout's optimizers could make is kept. "
                f"For a smaller build: {install_command(self._release)}"
            )
        if trial and trial.obstacle:
            advice = " For a smaller build, convert it to .ort." if trial.outcome is Outcome.UNDECIDED else ""
            kept = "so every type is kept, and every op that an optimizer could make"
            warnings.append(f"{path}: {trial.obstacle}, {kept}.{advice}")
        return warnings


def _expanded_ops(subject: Subject, plain: Graph) -> set[str]:
    """The function ops that the package may run as their bodies."""
    written = Counter(node.id.op for node in subject.nodes if is_function_op(*node.id[:2]))
    if subject.model.functions and subject.model.mentions(HALF):
        return set(written)  # a local function's nodes run once for each call, so counting them tells nothing
    return set(written - Counter(op.op for node in plain.nodes if (op := op_of(node.kind))))


def _kept_for_other_providers(nodes: Iterable[Need]) -> list[Need]:
    why = "a provider may have a kernel for it"
    return [
        need._replace(origin=need.origin.possibly(why)._replace(is_for_other_providers=True))
        for need in nodes
        if need.domain == ONNX_DOMAIN
    ]


def _untyped_needs(nodes: Iterable[NamedNode], path: str) -> list[Need]:
    return [
        Need(*node.id, Origin(path, detail=f"node {excerpt(node.name or next(iter(node.outputs), ''))}"))
        for node in nodes
        if node.id.op != "Constant"
    ]


def _inlined_size(model: OnnxModel) -> int:
    """How many ops the graph has, with a local function's body in the place of each call."""
    bodies = {("", ""): model.graph, **model.functions}
    ops = {name: [n.id[:2] for n in body.all_nodes() if n.id.op != "Constant"] for name, body in bodies.items()}
    sizes: dict[tuple[str, str], int] = {}
    with suppress(CycleError):  # an overload may call its namesake; true recursion is for the package to refuse
        for name in TopologicalSorter({name: bodies.keys() & set(ops[name]) for name in ops}).static_order():
            sizes[name] = sum(sizes.get(op, 1) for op in ops[name])
    return sizes.get(("", ""), len(ops["", ""]))
