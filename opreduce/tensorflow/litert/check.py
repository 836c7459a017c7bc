"""What a resolver lacks for models."""

from collections.abc import Iterator

from opreduce.core.errors import counted
from opreduce.core.plan import Finding, Plan
from opreduce.tensorflow.litert.micro import add_call, finding, fits, has_no_kernel, run_ops, unsupported
from opreduce.tensorflow.litert.model import Use
from opreduce.tensorflow.litert.names import Names
from opreduce.tensorflow.litert.resolver_source import Added, Resolvers
from opreduce.tensorflow.litert.select import flex_warning
from opreduce.tensorflow.litert.selected_ops import listed_ops, register_call


def check_plan(resolvers: Resolvers, models: list[list[Use]], names: Names) -> Plan:
    """Where a file has several resolvers, each model is held against the one that lacks the least for it."""
    gaps = _micro_gaps if resolvers.is_micro else _litert_gaps
    uses = [use for model in models for use in model]
    findings: list[Finding] = []
    for together in models if len(resolvers.each) > 1 else [uses]:
        candidates = [list(gaps(calls, together, names, resolvers.path)) for calls in resolvers.each]
        findings.extend(sorted(candidates, key=len)[0])
    findings += _too_small(resolvers, uses)
    ops = run_ops(uses) if resolvers.is_micro else listed_ops(uses)
    verdict = counted(len(findings), "gap") if findings else "nothing is missing"
    return Plan(
        summary=(f"Checked {counted(len(ops), 'op')}: {verdict}.",),
        warnings=() if resolvers.is_micro else tuple(flex_warning(uses)),
        findings=tuple(findings),
    )


def _micro_gaps(calls: list[Added], uses: list[Use], names: Names, path: str) -> Iterator[Finding]:
    ops = run_ops(uses)
    yield from unsupported(ops, names)
    added = {call.op: call for call in reversed(calls)}  # the resolver refuses a second call for an op
    for op, some in ops.items():
        if has_no_kernel(op, names):
            continue
        wanted = add_call(op, some, names)
        if op not in added:
            yield finding(some[0], f"is not in {path}. Call {wanted}.", call=wanted)
        elif (variant := added[op].variant) and (misfits := [use for use in some if not fits(variant, use)]):
            problem = f"has types that the {variant} kernel at {path}:{added[op].line} does not take. Call {wanted}."
            yield finding(misfits[0], problem, call=wanted)


def _litert_gaps(calls: list[Added], uses: list[Use], names: Names, path: str) -> Iterator[Finding]:
    for op, some in listed_ops(uses).items():
        versions = [call.versions for call in calls if call.op == op]
        if lacking := [use for use in some if not any(use.version in one for one in versions)]:
            wanted = register_call(op, some)
            yield finding(lacking[0], f"at version {lacking[0].version} is not in {path}. Call {wanted}.", call=wanted)


def _too_small(resolvers: Resolvers, uses: list[Use]) -> Iterator[Finding]:
    needed = len({call.op for call in resolvers.each[0]} | run_ops(uses).keys())
    if resolvers.size is not None and resolvers.size < needed:
        message = f"the resolver has room for {counted(resolvers.size, 'op')}, and needs {needed}. Raise its size."
        yield Finding(message, resolvers.path, facts={"size": needed})
