"""Describes what a configured build will run, for the manifest. What cannot be worked out is recorded as such."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from opreduce.cmake.description import Build
from opreduce.cmake.settings import Settings
from opreduce.core.closure import closure
from opreduce.core.files import read_text
from opreduce.core.needs import Arg
from opreduce.core.plan import Decision
from opreduce.cpp.branches import BranchWalk
from opreduce.cpp.conditions import Truth, holds
from opreduce.cpp.item import Item
from opreduce.ort import upstream
from opreduce.ort.checkout import CPU
from opreduce.ort.library.manifest import PROCESSOR, BuiltKernel, Limit, Manifest, Narrowing, Types
from opreduce.ort.models.other_targets import HALF, NCHWC
from opreduce.ort.newest_models import onnx_release_of, ort_formats
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.passes import exact_types, op_schemas, type_switches
from opreduce.ort.passes.analysis import Runtime
from opreduce.ort.schemas import known_ops, schema_at
from opreduce.ort.step.folder import OrtFolder
from opreduce.ort.tables.borrowers import borrowing_ops
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.documented_types import documented_lists
from opreduce.ort.tables.kernel import Kernel
from opreduce.ort.tables.possible_types import ALWAYS_POSSIBLE, types_of_models
from opreduce.ort.tables.registry import TableFile
from opreduce.ort.tables.scanner import Entry
from opreduce.ort.tables.type_control import Override, sites_of
from opreduce.ort.tables.type_filter import required_types, token_types
from opreduce.ort.tables.type_sites import Site, TypesLeft, declarations_in, enabled_constraints, types_left
from opreduce.ort.targets import target_named


class _Narrowed(NamedTuple):
    """A site that an override applies to."""

    site: Site
    path: str
    types: Types
    borrowers: list[tuple[str, str]]  # the other ops that run its code


class Edits:
    """What the passes took away. `runtime` is None where the sources are compiled as they are."""

    def __init__(self, runtime: Runtime | None = None, decisions: Sequence[Decision] = ()) -> None:
        self._runtime = runtime
        self._by_pass: dict[object, list[Decision]] = {}
        for decision in decisions:
            self._by_pass.setdefault(decision.facts.get("pass"), []).append(decision)

    @cached_property
    def files_without_required_types(self) -> set[str]:
        return {one.file for one in self._by_pass.get(exact_types.PASS.name, ())}

    @cached_property
    def ops_with_cut_switches(self) -> set[str]:
        runtime, lines = self._runtime, dict[str, list[int]]()
        if runtime is None:
            return set()
        for one in self._by_pass.get(type_switches.PASS.name, ()):
            lines.setdefault(one.file, []).append(one.line)
        cut: list[Item | None] = [
            item
            for file, items in runtime.items.items()
            for line in lines.get(runtime.relative(file.path), ())
            for item in items
            if file.source.line_of(item.start) <= line <= file.source.line_of(item.end)
        ]
        users = closure(cut, lambda one: runtime.reach.users.get(one, ()) if one and one not in runtime.kernels else ())
        return {runtime.kernels[one].op for one in users if one and one in runtime.kernels}

    def added_to(self, manifest: Manifest, options: Options) -> Manifest:
        if self._runtime is None:
            return manifest
        edited = [one for one in self._runtime.passes if one.name in self._by_pass]
        requests = {f"--enable {one.name}" for one in edited if one.gives_up}
        requests |= {"--api_used_by"} if options.api_used_by else set()
        manifest = manifest._replace(requests=manifest.requests | requests)
        types = types_of_models(self._runtime.selection) if options.exact_types else None
        if isinstance(types, frozenset) and (exact_types.PASS in edited or type_switches.PASS in edited):
            absent = frozenset(exact_types.absent_containers(self._runtime).values())
            has_both = exact_types.PASS in edited and type_switches.PASS in edited
            manifest = manifest._replace(exact_types=types, absent_containers=absent, refuses_other_types=has_both)
        if dropped := {one.subject for one in self._by_pass.get(op_schemas.PASS.name, ())}:
            manifest = manifest._replace(schemas=frozenset(op for _, op in known_ops()) - dropped)
        return manifest


def compiled_entries(
    selection: Selection, build: Build, folder: OrtFolder, settings: Settings, target: str | None
) -> Iterator[tuple[str, Kernel, str]]:
    """The provider and kernel of each kept entry that the build may register, with what that depends on."""
    checkout = selection.registry.checkout
    if target and not target_named(target).has_arm_nhwc:
        settings = settings | {upstream.HALF_KERNELS: False}
    for file in selection.registry.files:
        paths = {checkout.path(file.source.path), folder.generated_path(file.source.path)}
        library = next((one for one in build.targets.values() if not paths.isdisjoint(one.sources)), None)
        own = settings | build.definitions_of(library) if library else {}
        if library is None or (upstream.CONTRIB_FOLDER in file.source.path and own.get(upstream.CONTRIB_SWITCH)):
            continue
        taken = _branches_taken(file, own)
        for entry, verdict in selection.verdicts(file):
            if verdict.kept and entry.kernel and entry.kernel.domain in checkout.domains:
                condition = _condition(entry, checkout.domains[entry.kernel.domain], taken, target)
                if condition is not None:
                    yield file.provider, entry.kernel, condition


def _branches_taken(file: TableFile, settings: Settings) -> dict[int, Truth]:
    """By the place of the directive that opens each."""
    walk = BranchWalk(file.source, lambda directive: holds(directive, settings.get))
    return {directive.start: walk.branch.taken for directive in walk}


def _condition(entry: Entry, domain: str, taken: dict[int, Truth], target: str | None) -> str | None:
    """What the entry's being registered depends on; empty if it always is, None if it never is."""
    is_compiled = taken[entry.branches[-1].start] if entry.branches else True
    if is_compiled is False or (domain == NCHWC and not target_named(target).has_nchwc):
        return None
    if is_compiled is None:
        opening = next(one for one in entry.branches if taken[one.start] is None)
        return PROCESSOR if upstream.HALF_KERNELS in opening.rest else f"#{opening.keyword} {opening.rest}".strip()
    return PROCESSOR if domain == NCHWC and target is None else ""


class Describer:
    def __init__(self, selection: Selection, overrides: list[Override], edits: Edits, target: str | None) -> None:
        """`target` is what CMake's compiler builds for, whatever a flag says."""
        self._selection, self._overrides, self._edits, self._target = selection, overrides, edits, target
        self._checkout = selection.registry.checkout
        self._documented = documented_lists(self._checkout)

    def manifest(
        self, entries: Iterable[tuple[str, Kernel, str]], build: Build, kind: BuildKind, options: Options
    ) -> Manifest:
        registry, domains, entries = self._selection.registry, self._checkout.domains, list(entries)
        on_cpu = {kernel for provider, kernel, _ in entries if provider == CPU}
        self._selection.definitions.load(CPU, sorted(on_cpu, key=lambda kernel: kernel.class_name))
        narrowed = self._narrowed_sites({kernel.op for kernel in on_cpu})
        kernels = tuple(
            self._described(kernel, on_cpu, narrowed)._replace(condition=condition)
            if provider == CPU
            else BuiltKernel(kernel, condition=condition)
            for provider, kernel, condition in entries
        )
        version_file, onnx = self._checkout.path(upstream.VERSION_FILE), onnx_release_of(registry)
        defined = {name for library in build.core for name in build.definitions_of(library)}
        manifest = Manifest(
            release=read_text(version_file).strip() if self._checkout.has(upstream.VERSION_FILE) else "",
            kind=kind,
            target=self._target or "",
            formats=ort_formats(registry),
            ir_version=onnx.ir_version if onnx else 0,
            opsets=onnx.opsets if onnx else {},
            domains={one.kernel.domain: domains[one.kernel.domain] for one in kernels},
            kernels=kernels,
            overrides=tuple(
                Narrowing(domains.get(site.domain, site.domain), site.op, site.arg, types)
                for site, types in self._overrides
                if site
            ),
            global_types=next((types for site, types in self._overrides if site is None), None),
            switches=frozenset(filter(upstream.SWITCH.fullmatch, defined)),
            requests=frozenset(
                f"--{name}" for name in ("enable_type_reduction", "exact_types") if getattr(options, name)
            ),
        )
        return self._edits.added_to(manifest, options)

    def _narrowed_sites(self, ops: set[str]) -> list[_Narrowed]:
        by_site = dict(self._overrides)
        sites = sites_of(self._checkout, ops) if by_site else {}
        return [
            _Narrowed(site, path, types, borrowing_ops(self._selection, path, site.op))
            for site, path in sorted(sites.items())
            if (types := by_site.get(site) or by_site.get(None))
        ]

    def _described(self, kernel: Kernel, on_cpu: set[Kernel], narrowed: list[_Narrowed]) -> BuiltKernel:
        op, definitions = (self._checkout.domains[kernel.domain], kernel.op), self._selection.definitions.of(kernel)
        takes, limits = self._takes(kernel, op, on_cpu), list(self._cut_switches(op))
        own = [one for one in narrowed if (one.site.domain, one.site.op) == (kernel.domain, kernel.op)]
        limits += (limit for one in own for limit in self._overridden(kernel, op, one))
        # A kernel for one type was kept for that type, so the code that it borrows has it.
        if not (own or kernel.tokens or (takes and all(len(types or ()) == 1 for types in takes.values()))):
            lenders = (one for one in narrowed if op in one.borrowers)
            limits += (Limit(one.site.arg, left.types, False) for one in lenders if (left := self._left(one, None)))
        # The checkout's table of kernels is made on a processor that has no float16 arithmetic.
        may_have_half = target_named(self._target).has_arm_nhwc and not kernel.tokens
        if takes and may_have_half and any(upstream.HALF_KERNELS in one.source.text for one in definitions):
            limits.append(Limit(Arg("Input", 0), frozenset().union(*filter(None, takes.values())), is_sure=False))
            takes = {name: types and types | {HALF} for name, types in takes.items()}
        return BuiltKernel(kernel, takes, tuple(dict.fromkeys(limits)))

    def _overridden(self, kernel: Kernel, op: tuple[str, str], narrowed: _Narrowed) -> Iterator[Limit]:
        """A kernel refuses the other types if its constraints are made of the site's list. Else only its code knows."""
        site, code = narrowed.site, self._checkout.source(narrowed.path).code
        left = self._left(narrowed, kernel.first_opset)
        if left is None:
            return
        schema = schema_at(*op, kernel.first_opset)
        names = {name for one in self._selection.definitions.of(kernel) for name in enabled_constraints(one.builder)}
        bound = [[one.arg for one in schema.bound_by(name)] for name in sorted(names)] if schema else []
        yield Limit(site.arg, left.types, is_sure=left.is_exact and any(site.arg in args for args in bound))
        # One list may serve two constraints, as in EyeLike.
        with_site = {one.site.arg for one in declarations_in(code) if one.site.op == site.op}
        for args in bound:
            if args and with_site.isdisjoint(args):
                yield Limit(args[0], left.types, is_sure=left.is_exact and len(with_site) == 1)

    def _left(self, narrowed: _Narrowed, opset: int | None) -> TypesLeft | None:
        site, path, types, _ = narrowed
        has_required = path not in self._edits.files_without_required_types
        return types_left(self._checkout.source(path).code, site, opset, types, has_required=has_required)

    def _takes(self, kernel: Kernel, op: tuple[str, str], on_cpu: set[Kernel]) -> dict[str, Types | None] | None:
        """What the definition spells out. The checkout's table adds the rest, but lumps an op's typed kernels."""
        spelt_out = self._selection.definitions.constraints(kernel)
        documented = self._documented.get((*op, kernel.first_opset))
        if documented is None:
            return spelt_out
        siblings = [one.kernel for one in self._selection.registry.by_op[op] if one.provider == CPU]
        has_all = all(one in on_cpu for one in siblings if one.first_opset == kernel.first_opset)

        def is_its_own(types: Types) -> bool:
            is_tensor = all("(" not in name for name in types)
            return has_all or (spelt_out is not None and is_tensor and types.isdisjoint(token_types(kernel.tokens)))

        known = spelt_out or dict.fromkeys(documented)
        return {
            name: types or (documented[name] if name in documented and is_its_own(documented[name]) else None)
            for name, types in known.items()
        }

    def _cut_switches(self, op: tuple[str, str]) -> Iterator[Limit]:
        """A switch in the kernel's code has lost types. Whether a run comes to that switch is not known."""
        needs = [dict(need.types) for need in self._selection.every_need if need[:2] == op]
        if not needs or op[1] not in self._edits.ops_with_cut_switches:
            return
        required = frozenset() if self._selection.exact_types else required_types(*op)
        for arg in sorted(needs[0]):
            if arg.direction == "Input" and all(arg in one for one in needs):
                yield Limit(arg, ALWAYS_POSSIBLE.union(required, *(one[arg] for one in needs)), is_sure=False)
