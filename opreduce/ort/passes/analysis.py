"""What the products of an ONNX Runtime build can reach, once the tables are reduced. Every pass reads this."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from opreduce.cmake.analysis import Analysis, Project
from opreduce.cmake.modules import Module, apart_from_core, goes_with_core, module_projects
from opreduce.cmake.repair import Kept
from opreduce.cmake.sources import PROVIDERS
from opreduce.core.closure import closure
from opreduce.core.files import read_source
from opreduce.cpp.file import File
from opreduce.cpp.item import Item, Kind
from opreduce.cpp.reach import Part, Rules
from opreduce.cpp.rewrite import Change
from opreduce.cpp.tokens import WORD
from opreduce.ort.checkout import Checkout
from opreduce.ort.options import Options
from opreduce.ort.passes import upstream
from opreduce.ort.passes.lending import lent_instantiations
from opreduce.ort.passes.providers import with_providers
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.kernel import Kernel
from opreduce.ort.tables.kernel_definitions import definitions_in


class Rewrite(NamedTuple):
    """One decision of a pass, with the changes that carry it out."""

    subject: str
    reason: str
    changes: tuple[Change, ...] = ()


class SkippedError(Exception):
    """A pass cannot be applied to this build. The text says why."""


class Pass(NamedTuple):
    """A rewrite of the runtime's sources. Only `run` is needed; the other functions shape the analysis before it."""

    name: str
    run: Callable[["Runtime"], Iterable[Rewrite]]
    gives_up: str = ""  # set for a request: a pass whose wrong guess would get past the linker
    applies: Callable[[Options], bool] = lambda options: True
    narrow: Callable[[Selection], Selection] = lambda selection: selection
    # Pieces of an item that keep nothing alive until their trigger is mentioned.
    parts: Callable[["Runtime", Item], list[Part]] = lambda runtime, item: []
    may_go_uncalled: Callable[["Runtime", Item, Item], bool] = lambda runtime, owner, virtual: False


class Kernels(Analysis):
    """An analysis that knows the runtime's kernels. Each is reached through its table's entry."""

    @cached_property
    def kernels(self) -> dict[Item, Kernel]:
        return {item: kernel for one in self.items.values() for item in one if (kernel := self._kernel_of(item))}

    def name_of(self, item: Item) -> str:
        kernel = self.kernels.get(item)
        return " ".join(("the kernel", kernel.op, kernel.opsets, *kernel.tokens)) if kernel else str(item)

    def _class_name(self, item: Item) -> str | None:
        return self.kernels[item].class_name if item in self.kernels else None

    def _kernel_of(self, item: Item) -> Kernel | None:
        found = [kernel for kernel, _ in definitions_in(item.code)] if item.kind is Kind.CALL else []
        # A macro among its arguments would change the pasted name.
        is_plain = len(found) == 1 and self.program.macro_names.isdisjoint((*found[0][:3], *found[0].tokens))
        return found[0] if is_plain else None


class ProviderModule(Module, Kernels):
    def __init__(self, project: Project, kept: Kept, build_root: str, class_names: list[str]) -> None:
        super().__init__(project, kept, build_root)
        self.reach = self.follow(Rules(name_of_call=self._class_name), class_names)


class Runtime(Kernels):
    modules: list[ProviderModule]

    def __init__(
        self, project: Project, kept: Kept, build_root: str, selection: Selection, options: Options, passes: list[Pass]
    ) -> None:
        if PROVIDERS not in options.skip:
            project = with_providers(project, selection.registry, build_root)
        linked = tuple(one for one in project.optional if goes_with_core(project.build, one))
        modules = list(module_projects(project, upstream.NOT_DEFINED_IN_CORE))
        apart = tuple(target for module in modules for target in apart_from_core(module))
        super().__init__(project._replace(optional=linked, apart=apart), kept, build_root)
        self.selection, self.options, self.passes = selection, options, passes
        self.checkout = selection.registry.checkout
        self.is_minimal = upstream.MINIMAL_BUILD in self.build.definitions
        self._parts: dict[str, list[Part]] = {one.name: [] for one in passes}
        rules = Rules(self._parts_of, self._class_name, _is_in_math_library, self._may_go_uncalled)
        class_names = list(self._kept_class_names())
        self.reach = self.follow(rules, [*sorted(self.exports), *class_names])
        while lent := lent_instantiations(self.reach, self.kernels):
            self.reach.add_roots(lent)
        self.modules = [ProviderModule(one, kept, build_root, class_names) for one in modules]
        # A pass may ask for copies of these.
        gone = {path for paths in self.left_out.values() for path in paths}
        self.outside = [file for file in self.outside if file.path not in gone]

    def unreached_parts(self, name: str) -> list[Part]:
        """Those of one pass's parts whose trigger no kept code mentions."""
        return [part for part in self._parts[name] if part.item not in self.reach.reached]

    def rewritable(self) -> Iterator[Item]:
        """The reached items that a pass may change."""
        return (item for item in self.reach.reached if self.can_rewrite(item.file))

    @cached_property
    def reached_without_kernels(self) -> set[Item]:
        used: dict[Item | None, list[Item | None]] = {}
        for item, users in self.reach.users.items():
            for user in () if item in self.kernels else users:
                used.setdefault(user, []).append(item)
        return {item for item in closure([None], lambda user: used.get(user, ())) if item}

    @cached_property
    def framework(self) -> set[File]:
        """The source files that are compiled for any model, other than those of kernels and of MLAS."""
        reached = (item for item in self.reached_without_kernels if not _is_in_math_library(item))
        return {item.file for item in reached if not item.file.is_header} - {item.file for item in self.kernels}

    @cached_property
    def sees_every_caller(self) -> bool:
        """A static library's user, and a provider's own library, may call what the sources here never do."""
        is_built = any(one.is_linked and upstream.PROVIDER_LIBRARY.fullmatch(one.name) for one in self.build.own)
        is_loadable = any(word.endswith(upstream.PROVIDER_INTERFACE) for word in self.build.words)
        return not (is_built or is_loadable or self.whole_files)

    @cached_property
    def exports(self) -> set[str]:
        exported = exported_names(self.checkout)
        if self.whole_files:
            # A static library's user may call any function that a public header declares.
            public = os.path.join(self.checkout.path(upstream.PUBLIC_FOLDER), "")
            items = (item for file, listed in self.items.items() if file.path.startswith(public) for item in listed)
            exported.update(name for item in items for name in item.names if name.startswith(upstream.PUBLIC_PREFIX))
        return exported

    def _parts_of(self, item: Item) -> list[Part]:
        for one in self.passes if self.can_rewrite(item.file) else ():
            if parts := one.parts(self, item):
                self._parts[one.name] += parts
                return parts
        return []

    def _may_go_uncalled(self, owner: Item, virtual: Item) -> bool:
        return any(one.may_go_uncalled(self, owner, virtual) for one in self.passes)

    def _kept_class_names(self) -> Iterator[str]:
        """The tables mention these too. A kernel that the reduction keeps does not depend on that being seen."""
        for table in self.selection.registry.files:
            for entry, verdict in self.selection.verdicts(table):
                if verdict.kept and entry.kernel and not entry.branches:
                    yield entry.kernel.class_name


def exported_names(checkout: Checkout) -> set[str]:
    lists = glob.glob(os.path.join(glob.escape(checkout.root), *upstream.EXPORTS.split("/")))
    return {word for path in lists for word in WORD.findall(read_source(path))}


def _is_in_math_library(item: Item) -> bool:
    return bool(upstream.MLAS_FOLDER.search(item.file.path))
