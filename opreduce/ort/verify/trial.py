"""Tries one model: finds inputs that it accepts, runs it in the library and the reference, and judges the result."""

from collections.abc import Iterator
from typing import NamedTuple

from opreduce.core.errors import excerpt
from opreduce.core.plan import Finding
from opreduce.ort.verify.child import Ending, Outcome, Stage
from opreduce.ort.verify.compare import Tolerance, difference, is_noise, nudged
from opreduce.ort.verify.given import Given
from opreduce.ort.verify.made_up import GUESSES, InputMaker
from opreduce.ort.verify.options import VerifyOptions
from opreduce.ort.verify.runner import Runner
from opreduce.ort.verify.signature import Signature
from opreduce.ort.verify.values import Tensor, Value

_FAILS = {
    Stage.START: "the library does not start on this machine",
    Stage.LOAD: "does not load",
    Stage.RUN: "does not run",
}
_DURING = {
    Stage.START: "as it starts",
    Stage.LOAD: "while it loads the model",
    Stage.RUN: "while it runs the model",
    Stage.RELEASE: "while it releases the session",
}
_NOISY = "is random or magnifies rounding, in the reference too, so it is not compared."

Inputs = dict[str, Value]


class Verdict(NamedTuple):
    outcome: Outcome  # the library's, without its outputs
    shapes: dict[str, list[int]]  # of the input tensors
    findings: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    compared: bool = False  # whether every output was


class Trial(NamedTuple):
    model: str
    signature: Signature
    given: Given
    library: Runner
    reference: Runner | None
    must_compare: bool  # the user named the reference
    options: VerifyOptions

    def judge(self) -> Verdict:
        first_rejection = None
        for inputs in self._candidates():
            got = self._run(self.library, inputs)
            verdict = Verdict(got._replace(outputs=()), _shapes(inputs))
            if got.ending is Ending.DONE:
                if first_rejection:
                    verdict = verdict._replace(warnings=self._doubt(first_rejection))
                return self._compare(verdict, inputs, got)
            if got.stage is not Stage.RUN or got.ending is Ending.HANG or self._reference_runs(inputs):
                return self._failed(verdict)
            first_rejection = first_rejection or verdict
        assert first_rejection
        shapes = ", ".join(f"{name}{shape}" for name, shape in list(first_rejection.shapes.items())[:6])
        also = "The reference fails too, so the" if self.reference else "The"
        return self._failed(first_rejection, f" {also} inputs may not suit it ({shapes}): see --dim and --inputs.")

    def _candidates(self) -> Iterator[Inputs]:
        tried = []
        for guess in GUESSES:
            maker = InputMaker(self.model, {**self.options.dims, **self.given.sizes}, guess, self.options.seed)
            declared = self.signature.inputs.items()
            inputs = {name: maker.make(name, type_) for name, type_ in declared if name not in self.given.inputs}
            if inputs not in tried:
                tried.append(inputs)
                yield inputs | self.given.inputs

    def _run(self, runner: Runner, inputs: Inputs) -> Outcome:
        return runner.run(self.model, self.signature, inputs, self.options.timeout)

    def _reference_runs(self, inputs: Inputs) -> bool:
        return self.reference is not None and self._run(self.reference, inputs).ending is Ending.DONE

    def _doubt(self, rejection: Verdict) -> tuple[str, ...]:
        """Without a reference, nothing shows that the inputs were at fault and not the library."""
        if self.reference:
            return ()
        return (f"{self.model}: runs on other inputs, but on the first ones it failed: {rejection.outcome.cause}.",)

    def _failed(self, verdict: Verdict, advice: str = "") -> Verdict:
        outcome = verdict.outcome
        facts = {"kind": outcome.ending.value, "stage": outcome.stage.value, "cause": outcome.cause}
        return verdict._replace(findings=(Finding(f"{_describe(outcome)}.{advice}", self.model, facts=facts),))

    def _compare(self, verdict: Verdict, inputs: Inputs, got: Outcome) -> Verdict:
        if self.reference is None:
            return verdict
        expected = self._run(self.reference, inputs)
        if expected.ending is not Ending.DONE:
            message = f"runs, but is not compared. With {self.reference.name}: {_describe(expected)}."
            finding = Finding(message, self.model, facts={"kind": "reference", "cause": expected.cause})
            if self.must_compare:
                return verdict._replace(findings=(finding,))
            return verdict._replace(warnings=(str(finding),))
        differences = self._differences(got, expected)
        noisy = self._noisy_outputs(self.reference, inputs, got, expected) if differences else set()
        releases = f" The library is {got.version}, and the reference {expected.version}."
        note = releases if got.version and expected.version and got.version != expected.version else ""
        findings = [
            Finding(
                f"output {excerpt(name)} is wrong: {how}.{note}",
                self.model,
                facts={"kind": "difference", "output": name, "cause": how},
            )
            for name, how in differences.items()
            if name not in noisy
        ]
        warnings = [f"{self.model}: output {excerpt(name)} {_NOISY}" for name in differences if name in noisy]
        return verdict._replace(findings=tuple(findings), warnings=tuple(warnings), compared=not warnings)

    def _noisy_outputs(self, reference: Runner, inputs: Inputs, got: Outcome, expected: Outcome) -> set[str]:
        """The outputs that are random, or that magnify rounding: the reference does not repeat them either."""
        again = self._run(reference, {name: nudged(value) for name, value in inputs.items()})
        if again.ending is not Ending.DONE:
            return set()
        outputs = zip(self.signature.outputs, got.outputs, expected.outputs, again.outputs, strict=True)
        return {name for name, ours, first, second in outputs if is_noise(ours, first, second, self._tolerance)}

    def _differences(self, got: Outcome, expected: Outcome) -> dict[str, str]:
        outputs = zip(self.signature.outputs, got.outputs, expected.outputs, strict=True)
        return {name: how for name, ours, theirs in outputs if (how := difference(ours, theirs, self._tolerance))}

    @property
    def _tolerance(self) -> Tolerance:
        return Tolerance(self.options.atol, self.options.rtol)


def _describe(outcome: Outcome) -> str:
    if outcome.ending is Ending.ERROR:
        return f"{_FAILS[outcome.stage]}: {outcome.cause}"
    verb = "hangs" if outcome.ending is Ending.HANG else "crashes"
    return f"the library {verb} {_DURING[outcome.stage]}: {outcome.cause}"


def _shapes(inputs: Inputs) -> dict[str, list[int]]:
    return {name: list(value.shape) for name, value in inputs.items() if isinstance(value, Tensor)}
