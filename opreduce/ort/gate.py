"""Whether a model loads in the build that a config gives. Where that cannot be told, it says why."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from opreduce.core.errors import InputError, excerpt
from opreduce.core.needs import ONNX_DOMAIN, Need, Needs, Origin
from opreduce.ort.check import BuildJudge, ConfigJudge, Lack, LackKind, is_custom
from opreduce.ort.checkout import CPU
from opreduce.ort.config.provenance import UNKNOWN, MadeFrom
from opreduce.ort.config.text import is_writable
from opreduce.ort.models.facts import Input, ModelFacts, Outcome, Trial
from opreduce.ort.models.function_ops import function_bodies, is_function_op
from opreduce.ort.models.optimizer_sources import shipped_optimizers
from opreduce.ort.models.other_targets import HALF
from opreduce.ort.newest_models import newest_ort_format, onnx_release_of
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.release import install_command, minor_release, release_of
from opreduce.ort.selecting import selection_for
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.registry import Registry
from opreduce.ort.widening import Widener

NAMES_WHAT_IT_MAKES = 5  # the first .ort format that does; for older ones, those needs are guesses


class Fault(NamedTuple):
    """Why a model does not load, other than for one op."""

    origin: Origin
    text: str


class Judgement(NamedTuple):
    lacks: tuple[Lack, ...] = ()
    faults: tuple[Fault, ...] = ()
    doubt: InputError | None = None  # why the model cannot be passed, even if nothing is found


class Gate:
    """Without a `build_kind`, a model must load in each kind of build that the options allow."""

    def __init__(
        self,
        configs: Mapping[str, Input],
        models: Iterable[Input],
        registry: Registry | None,
        options: Options,
        build_kind: BuildKind | None,
    ) -> None:
        self._configs = configs
        self._models = list(models)
        self._registry = registry
        self._release = release_of(registry.checkout.root) if registry else None
        self._options = options
        self._stated_kind = build_kind
        self._has_other_providers = any(name.lower() != CPU for name in options.providers)
        self._judges: dict[BuildKind, BuildJudge] = {}
        self._texts: dict[BuildKind, ConfigJudge] = {}
        least = BuildKind.EXTENDED if options.is_extended_minimal_build_or_higher else BuildKind.BASIC
        self.build_kind = build_kind or least
        self.config = Needs.union(one.needs for one in configs.values())
        self.selection = selection_for(configs, registry, options, self.build_kind) if registry else None

    def judge(self, path: str, model: Input) -> Judgement:
        facts = model.model
        assert facts
        if faults := tuple(self._too_new(path, facts)):
            return Judgement(faults=faults)
        if facts.trial:
            found = self._judge_onnx(path, model.needs, facts, facts.trial)
        else:
            found = self._judge_ort(model.needs, facts)
        judge = self._build(self.build_kind) if self._registry else self._text(self.build_kind)
        dropped = judge.dropped_types(facts.values, model.needs)
        faults = tuple(Fault(origin, f"--exact_types would drop {what}") for origin, what in dropped)
        doubt = found.doubt or self._custom_op(path, model.needs, facts.trial)
        return Judgement(found.lacks, found.faults + faults, doubt)

    def _judge_ort(self, needs: Needs, facts: ModelFacts) -> Judgement:
        """A basic build ignores what the others make at load."""
        lacks = self._lacks((need for need in needs if need.origin.is_certain), self.build_kind, is_ort=True)
        if self._stated_kind is not BuildKind.BASIC:
            # They keep Transpose for any config, with the types of all its ops.
            at_load = [need for need in needs if not need.origin.is_certain and need.op != "Transpose"]
            if facts.format_version >= NAMES_WHAT_IT_MAKES:
                at_load = [need._replace(origin=need.origin._replace(is_certain=True)) for need in at_load]
            lacks += self._lacks(at_load, self._stated_kind or BuildKind.EXTENDED, is_ort=True)
        return Judgement(lacks)

    def _judge_onnx(self, path: str, needs: Needs, facts: ModelFacts, trial: Trial) -> Judgement:
        if self._release and self._release != minor_release(trial.version):
            why = f"the checkout is {self._release}, and the onnxruntime package is {trial.version}"
            return Judgement(self._sure_lacks(facts), doubt=_doubt(path, why, install_command(self._release)))
        if self._registry and trial.outcome is not Outcome.LOADS:
            return self._judge_unloaded(path, facts, trial)
        lacks = self._lacks(needs, self.build_kind)
        if trial.obstacle:
            sure = tuple(lack for lack in self._sure_lacks(facts) if lack.kind is not LackKind.KERNEL)
            unsure = any(lack.kind is not LackKind.KERNEL for lack in lacks)
            fix = "write the config with opreduce config, or check the model as .ort"
            return Judgement(sure, doubt=_doubt(path, trial.obstacle, fix) if unsure else None)
        if lacks and (other := self._other_release_of_config(trial)):
            why = f"the config was made for onnxruntime {other}, and the onnxruntime package is {trial.version}"
            sure = tuple(lack for lack in lacks if _is_in_every_release(lack.need))
            return Judgement(sure, doubt=_doubt(path, why, install_command(other)))
        return Judgement(lacks)

    def _judge_unloaded(self, path: str, facts: ModelFacts, trial: Trial) -> Judgement:
        """The package speaks for the CPU provider alone."""
        lacks = self._sure_lacks(facts)
        if trial.outcome is Outcome.UNDECIDED or self._has_other_providers:
            fix = "check the model as .ort, or without --ort_root"
            return Judgement(lacks, doubt=_doubt(path, trial.obstacle, fix))
        if any(lack.kind is LackKind.KERNEL for lack in lacks):
            return Judgement(lacks)
        return Judgement(lacks, (Fault(Origin(path), trial.obstacle),))

    def _sure_lacks(self, facts: ModelFacts) -> tuple[Lack, ...]:
        """What is lacking whatever the release makes of the model: a function op may run as its body."""
        nodes = (need for need in facts.nodes if not is_function_op(need.domain, need.op))
        plain = (need if _is_in_every_release(need) else need._replace(types=()) for need in nodes)
        lacks = self._lacks(plain, self.build_kind)
        return tuple(lack for lack in lacks if lack.need.types or lack.kind is not LackKind.TYPE)

    def _lacks(self, needs: Iterable[Need], kind: BuildKind, *, is_ort: bool = False) -> tuple[Lack, ...]:
        found: list[Lack] = []
        for need in filter(self._counts, needs):
            if self._registry is None or self._is_custom(need):
                # A library of custom ops may be cut down by the same config.
                found += self._text(kind).lacks(need) if is_writable(need) else ()
                continue
            body = [] if is_ort else function_bodies([need], self._registry.has_kernel)
            for part in body if body and need.origin.is_certain else [need]:
                lacks = self._build(kind).lacks(part, is_saved=is_ort)
                # An optimizer or a processor that has no kernel for its choice in this build does not make it.
                found += (lack for lack in lacks if lack.kind is not LackKind.KERNEL or part.origin.is_certain)
        return tuple(found)

    def _counts(self, need: Need) -> bool:
        return self._has_other_providers or not need.origin.is_for_other_providers

    def _is_custom(self, need: Need) -> bool:
        return self._registry is not None and need[:2] not in self._registry.by_op and is_custom(need)

    def _custom_op(self, path: str, needs: Needs, trial: Trial | None) -> InputError | None:
        """The CPU's tables also hold ops that only a build for training has."""
        if self._registry is None or self._options.allow_unknown_ops:
            return None
        for need in (need for need in needs if need.origin.is_certain):
            providers = {one.provider for one in self._registry.by_op.get(need[:2], ())}
            if self._is_custom(need) or (trial and need[:2] in trial.cut_out and providers <= {CPU}):
                why = f"a usual build has no op {excerpt(need.op)} in {excerpt(need.domain)}"
                return _doubt(path, why, "if the application or the build adds it, pass --allow_unknown_ops")
        return None

    def _other_release_of_config(self, trial: Trial) -> str | None:
        """A checkout's own optimizers make up for that, so it matters only without one."""
        made = (made for one in self._configs.values() for made in one.provenances if made.made_from is MadeFrom.ONNX)
        others = {one.release for one in made} - {minor_release(trial.version)}
        return min(others) if others and self._registry is None else None

    def _too_new(self, path: str, facts: ModelFacts) -> Iterator[Fault]:
        if self._registry is None or self._loads_in_own_package(facts):
            return
        limits = [("format version", facts.format_version, newest_ort_format(self._registry))]
        # A minimal build has no schemas to hold an .ort model's opsets against.
        has_schemas = facts.trial or self._stated_kind in (None, BuildKind.FULL)
        if has_schemas and (onnx := onnx_release_of(self._registry)):
            limits.append(("IR version", facts.ir_version, onnx.ir_version))
            limits += ((f"{domain} opset", at, onnx.opsets.get(domain)) for domain, at in facts.opsets.items())
        for what, version, newest in limits:
            if newest is not None and version > newest:
                yield Fault(Origin(path), f"its {what} is {version}, and this checkout loads up to {newest}")

    def _loads_in_own_package(self, facts: ModelFacts) -> bool:
        trial = facts.trial
        return trial is not None and trial.outcome is Outcome.LOADS and minor_release(trial.version) == self._release

    def _build(self, kind: BuildKind) -> BuildJudge:
        assert self._registry and self.selection
        if kind not in self._judges:
            is_known = kind is self.build_kind
            selection = (
                self.selection if is_known else selection_for(self._configs, self._registry, self._options, kind)
            )
            self._judges[kind] = BuildJudge(selection, self._wanted, tables_only=self._options.tables_only)
        return self._judges[kind]

    def _text(self, kind: BuildKind) -> ConfigJudge:
        if kind not in self._texts:
            foreign = Needs.union(one.needs for one in self._configs.values() if UNKNOWN in one.provenances)
            added = (
                [] if self._options.tables_only else Widener(self._options, shipped_optimizers()).beyond(foreign, kind)
            )
            self._texts[kind] = ConfigJudge(self.config | Needs(added), exact_types=self._options.exact_types)
        return self._texts[kind]

    @cached_property
    def _wanted(self) -> Selection:
        """The selection that the models' own needs would make."""
        assert self._registry
        nodes = (need for model in self._models if model.model for need in model.model.nodes)
        return Selection(
            self._registry, Needs.union([*(one.needs for one in self._models), Needs(nodes)]), extended=False
        )


def _is_in_every_release(need: Need) -> bool:
    """Whether a need follows from the file alone. Float16 may run as float, and contrib schemas change."""
    is_standard = need.domain.startswith(ONNX_DOMAIN) and not is_function_op(need.domain, need.op)
    return need.origin.is_certain and is_standard and HALF not in need.listed_types


def _doubt(path: str, why: str, fix: str) -> InputError:
    return InputError(path, f"cannot tell whether it loads: {why}. To find out: {fix}")
