"""Finds kernels' definitions, behind their wrapper macros, and reads their type constraints."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from opreduce.cpp.macros import ExpansionLimitError, Macros
from opreduce.cpp.tokens import Source, arguments, includes
from opreduce.ort import upstream
from opreduce.ort.checkout import Checkout
from opreduce.ort.onnx_types import canonical_type
from opreduce.ort.tables.kernel import Kernel, is_base_macro, kernel_of_definition

# A constraint's name, and its types; None where they are not spelt out.
Constraints = dict[str, frozenset[str] | None]

_MACRO_CALL = re.compile(r"\n[ \t]*([A-Z_][A-Z_0-9]\w*)[ \t]*(?=\()")


class Definition(NamedTuple):
    kernel: Kernel
    builder: str
    source: Source
    offset: int


class KernelDefinitions:
    """Reads only the files that name an op, and expands only the macro calls that may define it."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._by_class: dict[str, list[Definition]] = {}
        self._loaded: set[tuple[str, Kernel]] = set()
        self._wrapping: dict[str, bool] = {}
        self._expanded: set[tuple[str, int]] = set()

    def load(self, provider: str, kernels: Iterable[Kernel]) -> None:
        """Find these kernels' definitions. One call for many kernels is much faster than a call for each."""
        kernels = [kernel for kernel in kernels if (provider, kernel) not in self._loaded]
        self._loaded.update((provider, kernel) for kernel in kernels)
        if not kernels:
            return
        files = [path for path in self._checkout.provider_files(provider) if path.endswith(".cc")]
        # Kernels are mostly in a file named after the op, so those are searched first.
        names = {kernel.op.lower() for kernel in kernels}
        likely = [path for path in files if path[path.rfind("/") + 1 : -3].replace("_", "") in names]
        tables = self._checkout.table_files(provider)
        others = [path for path in files if path not in tables]
        # The op is mostly a macro's first argument, and a search that starts at one character is the faster.
        for paths, before in ((likely, r"\("), (others, r"\("), (others, ","), (tables, r"\(")):
            kernels = [kernel for kernel in kernels if kernel.class_name not in self._by_class]
            if not kernels:
                return
            opsets = _opsets_by_op(kernels)
            # A long list of alternatives is slower than a look-up of each name.
            name = "|".join(sorted(opsets)) if len(opsets) < 50 else r"[A-Z]\w*"
            named = re.compile(rf"{before}[\s\\]*({name})(?=\s*[,)])")
            for path in paths:
                if not opsets.keys().isdisjoint(named.findall(self._checkout.text(path))):
                    self._read(path, opsets)

    def of(self, kernel: Kernel) -> list[Definition]:
        """A loaded kernel's definitions: several if `#if` chooses among them."""
        return self._by_class.get(kernel.class_name, [])

    def constraints(self, kernel: Kernel) -> Constraints | None:
        """What a loaded kernel accepts in any of its definitions; None if that was not found."""
        variants = [_constraints(definition.builder) for definition in self.of(kernel)]
        if not variants or (kernel.tokens and not any(variants)):
            return None
        if len(variants) == 1:
            return variants[0]
        choices = {name: [variant.get(name) for variant in variants] for name in variants[0]}
        return {
            name: None if None in types else frozenset(name for some in types for name in some or ())
            for name, types in choices.items()
        }

    def read(self, path: str, kernels: Iterable[Kernel]) -> None:
        """Record the file's definitions of these kernels, and maybe of others."""
        self._read(path, _opsets_by_op(kernels))

    def _read(self, path: str, opsets: dict[str, set[str]]) -> None:
        source = self._checkout.source(path)
        for offset, expansion in self._expansions(source, opsets):
            for kernel, builder in definitions_in(expansion):
                self._by_class.setdefault(kernel.class_name, []).append(Definition(kernel, builder, source, offset))

    def _expansions(self, source: Source, opsets: dict[str, set[str]]) -> Iterator[tuple[int, str]]:
        macros, pending = self._macros_included_by(source), source.directives[::-1]
        for match in _MACRO_CALL.finditer(source.code):
            while pending and pending[-1].start < match.end():
                macros.apply([pending.pop()])
            name, offset = match[1], match.start(1)
            if (name not in macros.variants and not is_base_macro(name)) or (source.path, offset) in self._expanded:
                continue
            call, behind = arguments(source.code, match.end()), macros.words_behind(name)
            ops = opsets.keys() & behind.union(call[0]) if call else ()
            if call and any(opset in call[0] or opset in behind for op in ops for opset in opsets[op]):
                self._expanded.add((source.path, offset))
                try:
                    yield from ((offset, text) for text in macros.expansions(source.code[offset : call[1]]))
                except ExpansionLimitError:
                    continue  # its kernels stay unknown, and so are kept

    def _macros_included_by(self, source: Source) -> Macros:
        macros, folder = self._wrappers.copy(), source.path.rpartition("/")[0]
        for _, name in includes(source):
            candidates = f"{folder}/{name}", f"{upstream.INCLUDE_ROOT}/{name}"
            if path := next(filter(self._wraps_kernels, candidates), None):
                macros.apply(self._checkout.source(path).directives)
        return macros

    def _wraps_kernels(self, path: str) -> bool:
        if path not in self._wrapping:
            text = self._checkout.text(path) if path.endswith(".h") and self._checkout.has(path) else ""
            self._wrapping[path] = all(word in text for word in upstream.WRAPPER_HEADER_WORDS)
        return self._wrapping[path]

    @cached_property
    def _wrappers(self) -> Macros:
        macros = Macros(is_base_macro)
        macros.apply(self._checkout.source(upstream.KERNEL_HEADER).directives)
        return macros


def _opsets_by_op(kernels: Iterable[Kernel]) -> dict[str, set[str]]:
    opsets = defaultdict(set)
    for kernel in kernels:
        opsets[kernel.op].add(str(kernel.first_opset))
    return opsets


def definitions_in(expansion: str) -> Iterator[tuple[Kernel, str]]:
    """Each kernel that expanded code defines, with its builder expression."""
    for match in upstream.KERNEL_DEFINITION.finditer(expansion):
        call = arguments(expansion, match.end() - 1)
        if found := call and kernel_of_definition(match[1], call[0]):
            yield found[0], found[1][0]


@cache
def _constraints(builder: str) -> Constraints:
    constraints: Constraints = {}
    for match in upstream.TYPE_CONSTRAINT.finditer(builder):
        values, _ = arguments(builder, match.end()) or ([""], 0)
        name, expression = values[0].strip('"'), "".join(",".join(values[1:]).split())
        lists, rest = upstream.CONSTRAINT_TYPES.findall(expression), upstream.CONSTRAINT_TYPES.sub("", expression)
        types = [canonical_type(one.removeprefix("std::")) for listed in lists for one in listed.split(",")]
        known = frozenset(filter(None, types))
        spelt_out = known and None not in types and upstream.CONSTRAINT_PUNCTUATION.fullmatch(rest)
        constraints[name] = known if spelt_out and name not in constraints else None
    return constraints
