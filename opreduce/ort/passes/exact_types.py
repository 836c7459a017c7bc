"""For --exact_types: takes out the types that the runtime keeps for any model."""

from collections.abc import Iterator

from opreduce.core.needs import Need
from opreduce.cpp.item import Kind
from opreduce.cpp.rewrite import is_in_one_branch, replace
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.passes import upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError
from opreduce.ort.tables.possible_types import containers_of_kernels, types_of_models
from opreduce.ort.upstream import TYPE_SITE_OP


def run(runtime: Runtime) -> Iterator[Rewrite]:
    types = types_of_models(runtime.selection)
    if isinstance(types, Need):
        raise SkippedError(f"{types.origin} leaves the types of {types.op} open")
    yield from _registered_types(runtime, types)
    yield from _required_types(runtime)


def absent_containers(runtime: Runtime) -> dict[str, str]:
    """Those that no needed kernel takes or makes, each by its word in a registration macro."""
    present = {container.value for container in containers_of_kernels(runtime.selection)}
    return {key: word for key, word in upstream.CONTAINERS.items() if word not in present}


def _registered_types(runtime: Runtime, types: frozenset[str]) -> Iterator[Rewrite]:
    """A model with such a type fails to load, with the runtime's message that the type is not registered."""
    absent = absent_containers(runtime)
    for item in runtime.rewritable():
        is_registrar = item.kind is Kind.FUNCTION and item.names == (upstream.TYPE_REGISTRAR,)
        for match in upstream.TYPE_REGISTRATION.finditer(item.bare) if is_registrar else ():
            name = canonical_type(match[2])
            if (name and name not in types) or any(key in match[1] for key in absent):
                subject = f"{match[1].lower().replace('_', ' ')} of {match[2]}"
                yield Rewrite(subject, "no model has this type", (replace(item.piece(*match.span())),))


def _required_types(runtime: Runtime) -> Iterator[Rewrite]:
    """The types that a type-control site enables whatever its override says."""
    for file in filter(runtime.can_rewrite, runtime.reach.kept):
        calls = {item.start: item for item in runtime.items[file]}
        for start, item in calls.items():
            if file.code.startswith(upstream.REQUIRED_TYPES, start) and is_in_one_branch(file.source, start, item.end):
                site = TYPE_SITE_OP.match(file.code, start)
                subject = f"the required types of {site[1] if site else 'an op'}"
                yield Rewrite(subject, "the models' own types are known", (replace(item),))


PASS = Pass("exact_types", run, applies=lambda options: options.exact_types)
