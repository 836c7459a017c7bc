"""Finds kernels' definitions, behind their wrapper macros, and reads their type constraints."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from opreduce.cpp.macros import ExpansionLimitError, Macros
from opreduce.cpp.tokens import Source, arguments, includes
from opreduce.onnx_types import canonical_type
from opreduce.ort.checkout import KERNEL_HEADER, Checkout
from opreduce.ort.kernel import BASE_MACRO, Kernel, is_base_macro, kernel_of_definition

# A constraint's name, and its types; None where they are not spelt out.
Constraints = dict[str, frozenset[str] | None]

BASE_DEFINITION = re.compile(rf"({BASE_MACRO}EX)\s*\(")
_MACRO_CALL = re.compile(r"\n[ \t]*([A-Za-z_]\w*)[ \t]*(?=\()")
_CONSTRAINT = re.compile(r"TypeConstraint\s*(?=\()")
_TYPE_LIST = re.compile(r"(?:DataTypeImpl::GetTensorType|BuildKernelDefConstraints)<([\w:,]+)>\(\)")
_LIST_PUNCTUATION = re.compile(r"(?:std::vector<MLDataType>|[{}(),])*")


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
        self._loaded: set[tuple[str, str]] = set()
        self._expanded: set[tuple[str, int]] = set()

    def load(self, provider: str, kernels: Iterable[Kernel]) -> None:
        """Find these kernels' definitions. One call for many kernels is much faster than a call for each."""
        kernels = [kernel for kernel in kernels if (provider, kernel.op) not in self._loaded]
        self._loaded.update((provider, kernel.op) for kernel in kernels)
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
            if ops := {kernel.op for kernel in kernels if kernel.class_name not in self._by_class}:
                named = re.compile(rf"{before}[\s\\]*(?:{'|'.join(map(re.escape, sorted(ops)))})\s*[,)]")
                for path in paths:
                    if named.search(self._checkout.text(path)):
                        self.read(path, ops)

    def of(self, kernel: Kernel) -> list[Definition]:
        """A loaded kernel's definitions: several if `#if` chooses among them."""
        return self._by_class.get(kernel.class_name, [])

    def constraints(self, kernel: Kernel) -> Constraints | None:
        """What a loaded kernel accepts in any of its definitions; None if it has none."""
        variants = [_constraints(definition.builder) for definition in self.of(kernel)]
        if len(variants) < 2:
            return variants[0] if variants else None
        choices = {name: [variant.get(name) for variant in variants] for name in variants[0]}
        return {
            name: None if None in types else frozenset(name for some in types for name in some or ())
            for name, types in choices.items()
        }

    def read(self, path: str, ops: set[str]) -> None:
        """Record the file's definitions of these ops."""
        source = self._checkout.source(path)
        for offset, expansion in self._expansions(source, ops):
            for kernel, builder in definitions_in(expansion):
                self._by_class.setdefault(kernel.class_name, []).append(Definition(kernel, builder, source, offset))

    def _expansions(self, source: Source, ops: set[str]) -> Iterator[tuple[int, str]]:
        macros, pending = self._macros_included_by(source), source.directives[::-1]
        for match in _MACRO_CALL.finditer(source.code):
            while pending and pending[-1].start < match.end():
                macros.apply([pending.pop()])
            name, offset = match[1], match.start(1)
            if (name not in macros.variants and not is_base_macro(name)) or (source.path, offset) in self._expanded:
                continue
            call = arguments(source.code, match.end())
            if call and not (ops.isdisjoint(call[0]) and ops.isdisjoint(macros.words_behind(name))):
                self._expanded.add((source.path, offset))
                try:
                    yield from ((offset, text) for text in macros.expansions(source.code[offset : call[1]]))
                except ExpansionLimitError:
                    continue  # its kernels stay unknown, and so are kept

    def _macros_included_by(self, source: Source) -> Macros:
        macros, folder = self._wrappers.copy(), source.path.rpartition("/")[0]
        for _, name in includes(source):
            for path in (f"{folder}/{name}", f"onnxruntime/{name}"):
                if path.endswith(".h") and self._checkout.has(path) and "_KERNEL" in self._checkout.text(path):
                    macros.apply(self._checkout.source(path).directives)
                    break
        return macros

    @cached_property
    def _wrappers(self) -> Macros:
        macros = Macros(is_base_macro)
        macros.apply(self._checkout.source(KERNEL_HEADER).directives)
        return macros


def definitions_in(expansion: str) -> Iterator[tuple[Kernel, str]]:
    """Each kernel that expanded code defines, with its builder expression."""
    for match in BASE_DEFINITION.finditer(expansion):
        call = arguments(expansion, match.end() - 1)
        if found := call and kernel_of_definition(match[1], call[0]):
            yield found[0], found[1][0]


@cache
def _constraints(builder: str) -> Constraints:
    constraints: Constraints = {}
    for match in _CONSTRAINT.finditer(builder):
        values, _ = arguments(builder, match.end()) or ([""], 0)
        name, expression = values[0].strip('"'), "".join(",".join(values[1:]).split())
        types = [canonical_type(one) for listed in _TYPE_LIST.findall(expression) for one in listed.split(",")]
        known = frozenset(filter(None, types))
        spelt_out = known and None not in types and _LIST_PUNCTUATION.fullmatch(_TYPE_LIST.sub("", expression))
        constraints[name] = known if spelt_out and name not in constraints else None
    return constraints
