"""What the products of a build can reach, once the tables are reduced."""

import glob
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from opreduce.cmake.description import Build, Target
from opreduce.core.files import read_source
from opreduce.cpp.mentions import WORD
from opreduce.cpp.outline import Item, Kind, outline, whole
from opreduce.cpp.program import CXX_SUFFIXES, File, Program
from opreduce.cpp.reach import Part, Reach, Rules
from opreduce.ort.passes import api_table, dispatch, optimizers
from opreduce.ort.tables.decide import Selection
from opreduce.ort.tables.kernel import Kernel, is_base_macro
from opreduce.ort.tables.kernel_definitions import definitions_in


class Wishes(NamedTuple):
    api_calls: set[str] | None  # None: the whole C API stays
    ops_in_graphs: Callable[[], set[str]]


class Analysis:
    def __init__(
        self,
        selection: Selection,
        build: Build,
        settings: dict[str, str | bool | None],
        tables: dict[str, str],
        build_root: str,
        wishes: Wishes,
    ) -> None:
        """`tables` has the text of each generated file, by its path."""
        self.selection, self.build, self.checkout = selection, build, selection.registry.checkout
        self.read_paths: set[str] = set()
        self._tables, self._build_root, self._api_calls = tables, build_root, wishes.api_calls
        is_library = build.library is None
        self.whole_files = not build.drops_unused_sections
        self.target_of = {path: target for target in build.core for path in self._existing(target)}
        linked = build.own if is_library else [one for product in build.products for one in build.linked_by(product)]
        users = [one for one in dict.fromkeys(linked) if one not in build.core and (one in build.own or one.is_linked)]
        outside = [path for target in users for path in self._existing(target) if path not in self.target_of]
        self.program = Program([*self.target_of, *outside], build.include_folders, settings, self._read, self._is_own)
        self._follow(set(outside), wishes)

    def relative(self, file: File) -> str:
        root = self._build_root if file.path in self._tables else self.checkout.root
        return os.path.relpath(file.path, root).replace(os.sep, "/")

    def can_rewrite(self, file: File) -> bool:
        """Whether the file is a C++ source of the checkout that only the core compiles, and compiles by itself."""
        is_source = file.path in self.target_of and file.path.endswith(CXX_SUFFIXES) and not file.is_header
        return is_source and file.path not in self._tables and self._in_checkout(file.path)

    def _follow(self, outside: set[str], wishes: Wishes) -> None:
        files = list(self.program.files.values())
        sources = [file for file in files if file.path in self.target_of or file.path in outside]
        for file in sources:
            file.is_header &= file.path not in outside
        items = {file: outline(file, self.program, is_base_macro) if file.is_cxx else [whole(file)] for file in files}
        self.kernels = {
            item: kernel for listed in items.values() for item in listed if (kernel := self._kernel_of(item))
        }
        ops = {need.op for need in (*self.selection.listed, *self.selection.every_need)}
        self._idle = optimizers.idle_optimizers(chain.from_iterable(items.values()), ops, wishes.ops_in_graphs)
        rules = Rules(
            self._parts_of, self._class_name, dispatch.is_math_library, self._may_go_uncalled, self.whole_files
        )
        self.reach = Reach(self.program, items, rules)
        self.reach.add_roots(names=self._exports())
        self.reach.add_roots(self._unknowns(sources, outside), self._kept_class_names())
        while lent := self._lent_instantiations():
            self.reach.add_roots(lent)

    @property
    def gated(self) -> list[Item]:
        """The kernel definitions that no table of this build refers to."""
        return [item for item in self.kernels if item not in self.reach.reached]

    def _may_go_uncalled(self, owner: Item, virtual: Item) -> bool:
        """A full build loads providers' libraries, which call virtual functions. Only CUDA's kind use CPU kernels."""
        is_closed = "ORT_MINIMAL_BUILD" in self.build.definitions or owner.names == ("ProviderHostCPUImpl",)
        is_editable = virtual.body is not None and self.can_rewrite(virtual.file) and not virtual.is_template
        return is_closed and is_editable and self.sees_every_caller

    @cached_property
    def sees_every_caller(self) -> bool:
        """A static library's user, and a provider's own library, may call what the sources here never do."""
        built = (one for one in self.build.own if one.is_linked and one.name != "onnxruntime_providers_shared")
        is_built = any(target.name.startswith("onnxruntime_providers_") for target in built)
        is_loadable = any(word.endswith("_PROVIDER_INTERFACE") for word in self.build.words)
        return not (is_built or is_loadable or self.whole_files)

    def _class_name(self, item: Item) -> str | None:
        return self.kernels[item].class_name if item in self.kernels else None

    def _kernel_of(self, item: Item) -> Kernel | None:
        found = [kernel for kernel, _ in definitions_in(item.code)] if item.kind is Kind.CALL else []
        # A macro among its arguments would change the pasted name.
        is_plain = len(found) == 1 and self.program.macro_names.isdisjoint((*found[0][:3], *found[0].tokens))
        return found[0] if is_plain else None

    def _parts_of(self, item: Item) -> list[Part]:
        if not self.can_rewrite(item.file):
            return []
        entries = api_table.entries(item, self._api_calls) if self._api_calls is not None else []
        return entries or dispatch.stores(item) or optimizers.additions(item, self._idle)

    def _unknowns(self, sources: list[File], outside: set[str]) -> Iterator[Item]:
        """Whatever was not understood may define anything, so it stays. So does all code outside the core."""
        for file in sources:
            for item in self.reach.items[file]:
                is_outside = file.path in outside and item.kind is not Kind.FORWARD
                if is_outside or item.kind is Kind.UNKNOWN or (item.kind is Kind.CALL and item not in self.kernels):
                    yield item

    def _kept_class_names(self) -> Iterator[str]:
        """The tables mention these too. A kernel that the reduction keeps does not depend on that being seen."""
        for table in self.selection.registry.files:
            for entry, verdict in self.selection.verdicts(table):
                if verdict.kept and entry.kernel and not entry.branches:
                    yield entry.kernel.class_name

    def _exports(self) -> set[str]:
        lists = glob.glob(
            os.path.join(glob.escape(self.checkout.path("onnxruntime/core/providers")), "*", "symbols.txt")
        )
        exported = {word for path in lists for word in WORD.findall(self._read(path))}
        if self.whole_files:
            # A static library's user may call any function that a public header declares.
            public = self.checkout.path("include") + os.sep
            for file, items in self.reach.items.items():
                if file.path.startswith(public):
                    exported.update(name for item in items for name in item.names if name.startswith("Ort"))
        return exported

    def _lent_instantiations(self) -> list[Item]:
        """Dropped kernels that instantiate a class template for another file, as Upsample's do for Resize."""
        lent: list[Item] = []
        uses = self.reach.template_uses()
        by_file: dict[File, list[Item]] = {}
        for item in self.gated:
            by_file.setdefault(item.file, []).append(item)
        for file, gated in by_file.items():
            borrowed = {
                item.owner or item.names[0]
                for item in self.reach.items[file]
                if item in self.reach.reached and item.is_template and item.names and not item.is_local
                if item.kind is Kind.FUNCTION and self._used_elsewhere(item)
            }
            if borrowed:
                lent += (one for one in gated if self._instantiates(one, borrowed) and not uses.rule_out(borrowed, one))
        return lent

    def _used_elsewhere(self, template: Item) -> bool:
        """Whether code that another source file compiles may call a template that only this file defines."""
        seen, pending = {template}, [template]
        while pending:
            for user in self.reach.users[pending.pop()]:
                if user is None or user in seen or (user.file is template.file):
                    continue
                if not user.file.is_header:
                    return True
                seen.add(user)
                pending.append(user)
        return False

    def _instantiates(self, kernel: Item, borrowed: set[str]) -> bool:
        is_member = any(item.owner in borrowed for item in self.reach.items[kernel.file])
        return not is_member or not borrowed.isdisjoint(self.reach.words(kernel)) or self._derives(kernel, borrowed)

    def _derives(self, kernel: Item, borrowed: set[str]) -> bool:
        classes = (item for name in self.reach.words(kernel) for item in self.reach.meaning(name, kernel.file))
        return any(item.kind is Kind.CLASS and not borrowed.isdisjoint(WORD.findall(item.head)) for item in classes)

    def _existing(self, target: Target) -> list[str]:
        return [path for path in target.sources if path in self._tables or os.path.isfile(path)]

    def _read(self, path: str) -> str:
        if path in self._tables:
            return self._tables[path]
        self.read_paths.add(path)
        return read_source(path)

    def _in_checkout(self, path: str) -> bool:
        inside = path.startswith(self.checkout.root + os.sep)
        return inside and path[len(self.checkout.root) + 1 :].startswith(("onnxruntime", "include", "orttraining"))

    def _is_own(self, path: str) -> bool:
        is_configured = os.path.dirname(path) == os.path.dirname(self._build_root)
        return self._in_checkout(path) or path in self._tables or is_configured
