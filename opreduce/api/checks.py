"""Checks of a config against models, and of a checkout's registrations."""

import hashlib
from collections.abc import Callable, Iterable, Iterator

from opreduce import __version__
from opreduce.core.errors import InputError
from opreduce.core.files import StrPath
from opreduce.core.needs import EVERY_OP, Need, Needs
from opreduce.core.plan import Finding, Plan
from opreduce.ort import lint as registrations
from opreduce.ort.check import BuildJudge, ConfigJudge, Lack, is_custom, surplus
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.parser import GLOBAL_TYPES
from opreduce.ort.config.text import is_writable, op_lines
from opreduce.ort.models.function_ops import with_function_bodies
from opreduce.ort.models.inputs import Progress, input_files, kind_of, read_each, read_needs
from opreduce.ort.options import DEFAULTS, Options
from opreduce.ort.selecting import select
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.reduce import reduce_tables
from opreduce.ort.tables.registry import Registry

_SURPLUS_SHOWN = 12


def check(
    models: Iterable[StrPath],
    configs: Iterable[StrPath],
    ort_root: StrPath | None = None,
    options: Options = DEFAULTS,
    *,
    progress: Progress | None = None,
) -> Plan:
    """Find what the configs' build would lack for the models: by the checkout's kernels, if one is named."""
    model_files, config_files = input_files(models), input_files(configs)
    if other := next((path for path in model_files if kind_of(path) == "config"), None):
        raise InputError(other, "is no .onnx or .ort model. If it is a config, name it with --config.")
    if model := next((path for path in config_files if kind_of(path) != "config"), None):
        raise InputError(model, "is a model. Name it before --config, and a config after.")
    checkout = None if ort_root is None else Checkout(ort_root)
    selection = select(config_files, checkout, options) if checkout else None
    typed = options.enable_type_reduction
    config = read_needs(config_files, with_types=typed)
    by_model = {path: one.needs for path, one in read_each(model_files, options, ort_root, progress).items()}
    needs = Needs.union(by_model.values())
    lacks_of = _build_judge(selection, config, needs) if selection else ConfigJudge(config).lacks
    lacks = [lack for found in by_model.values() for need in found if is_writable(need) for lack in lacks_of(need)]
    findings = {(lack.need.origin.source, str(lack)): _finding(lack) for lack in reversed(lacks)}

    lines = _lines_to_add([lack.need for lack in lacks if lack.kind != "kernel"], config)
    unneeded = surplus(config, needs)
    fingerprint = _fingerprint(selection, config, options)
    verdict = f"{len(findings):,} lacking" if findings else "nothing is lacking"
    summary = [f"{len(by_model):,} model{'s' * (len(by_model) != 1)} checked: {verdict}"]
    if lines:
        summary += ["add to the config:", *(f"  {line}" for line in lines)]
    if unneeded:
        more = f", and {len(unneeded) - _SURPLUS_SHOWN:,} more" * (len(unneeded) > _SURPLUS_SHOWN)
        summary.append(f"kept, but needed by no model: {', '.join(unneeded[:_SURPLUS_SHOWN])}{more}")
    return Plan(
        summary=(*summary, f"fingerprint: {fingerprint}"),
        warnings=(*(selection.listed if selection else config).warnings, *needs.warnings),
        findings=tuple(findings[key] for key in sorted(findings)),
        facts={"fingerprint": fingerprint, "lines_to_add": lines, "unneeded": unneeded},
    )


def lint(ort_root: StrPath | None = None, providers: Iterable[str] = ()) -> Plan:
    """Find faults in the kernel registrations of the named providers, or of all."""
    checkout = Checkout(ort_root)
    named = tuple(name.lower() for name in providers) or ("all",)
    registry = Registry(checkout, [name for name in checkout.select_providers(named) if {name, "all"} & set(named)])
    faults, oddities = registrations.lint(registry)
    entries = [entry for file in registry.files for table in file.tables for entry in table.entries]
    warnings = [str(oddity) for oddity in oddities]
    if unread := sum(entry.kernel is None for entry in entries):
        warnings.append(f"{unread:,} entries are not understood, and were not checked.")
    verdict = f"{len(faults):,} fault{'s' * (len(faults) != 1)}"
    summary = f"{len(entries):,} registration{'s' * (len(entries) != 1)} of {', '.join(registry.providers)}: {verdict}"
    return Plan(summary=(summary,), warnings=tuple(warnings), findings=tuple(faults))


def _build_judge(selection: Selection, config: Needs, needs: Needs) -> Callable[[Need], Iterator[Lack]]:
    registry = selection.registry
    wanted = Selection(registry, with_function_bodies(needs, registry.has_kernel), extended=False)
    build, text = BuildJudge(selection, wanted), ConfigJudge(config)

    def lacks(need: Need) -> Iterator[Lack]:
        if (need.domain, need.op) not in registry.by_op and is_custom(need):
            yield from text.lacks(need)  # a library of custom ops may be cut down by the same config
            return
        _, *body = with_function_bodies(Needs([need]), registry.has_kernel)
        for part in body or [need]:
            # An optimizer or a processor that has no kernel for its choice in this build does not make it.
            yield from (lack for lack in build.lacks(part) if lack.kind != "kernel" or part.origin.is_certain)

    return lacks


def _finding(lack: Lack) -> Finding:
    need, origin = lack.need, lack.need.origin
    facts = {"kind": lack.kind, "domain": need.domain, "op": need.op, "opset": need.opset, "reason": origin.detail}
    types = {str(arg): sorted(names) for arg, names in need.types}
    message = f"{lack}: {origin.detail}" if origin.detail else str(lack)
    return Finding(message, origin.source, origin.line, facts | {"types": types})


def _lines_to_add(lacking: list[Need], config: Needs) -> list[str]:
    """Lines that may be appended as they are, for ONNX Runtime's own parser too."""
    allowed = frozenset().union(*(need.allowed or () for need in config))
    if allowed:
        more = frozenset().union(*(need.listed_types for need in lacking)) - allowed
        unlisted = ConfigJudge(Needs(need._replace(allowed=None) for need in config))
        lines = op_lines(lack.need for need in lacking for lack in unlisted.lacks(need._replace(types=())))
        if any(not need.types and not is_custom(need) for need in lacking):
            lines.append(f"# Remove {GLOBAL_TYPES}: not all of the models' types are known.")
        return [f"{GLOBAL_TYPES};{','.join(sorted(allowed | more))}"] * bool(more) + lines
    # That parser keeps only an op's last type list, so the new line repeats what the config has.
    opsets = {(need.domain, need.op): need.opset for need in lacking}
    listed = (need for op in opsets for need in config.of(*op) if need.op != EVERY_OP)
    return op_lines([*lacking, *(need._replace(opset=opsets[need.domain, need.op]) for need in listed)])


def _fingerprint(selection: Selection | None, config: Needs, options: Options) -> str:
    """The same for configs that differ in layout, order or comments. No model has a part in it."""
    facts = {
        (need.domain, need.op, need.opset or 0, need.described_types(), *sorted(need.allowed or ()))
        for need in (selection.listed if selection else config)
    }
    flags = options._replace(
        providers=tuple(sorted(set(options.providers))), optimization_level="", allow_unknown_ops=False
    )
    texts = sorted(reduce_tables(selection).texts.items()) if selection else []
    # A checkout with other line ends builds the same library.
    parts = (__version__, flags, sorted(facts), [(path, text.replace("\r\n", "\n")) for path, text in texts])
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
