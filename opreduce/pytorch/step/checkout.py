"""An ExecuTorch checkout: which C++ functions serve each op."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from opreduce.core.errors import InputError
from opreduce.core.files import is_file, read_source, read_text
from opreduce.cpp.tokens import Source, words_in
from opreduce.formats.yaml_tree import parse_yaml
from opreduce.pytorch.ops import without_overload
from opreduce.pytorch.readers.text_files import library_entries

_PORTABLE = "kernels/portable/functions.yaml"
_LIBRARIES = (_PORTABLE, "kernels/optimized/optimized.yaml", "kernels/quantized/quantized.yaml")
_PORTABLE_SOURCES = "kernels/portable/cpu/*.cpp"
_PRIM_OPS = "kernels/prim_ops/register_prim_ops.cpp"
_SWITCH_NAME = re.compile(r'"((?:\w+::)?\w+)\.\w+"')


class Checkout:
    def __init__(self, root: str) -> None:
        self.root = root
        if not is_file(self._path(_PORTABLE)):
            raise InputError(root, f"has no {_PORTABLE}. Name the top folder of ExecuTorch with --executorch_root.")
        self.functions: dict[str, set[str]] = {}  # of each op, without their namespaces
        for path in filter(is_file, map(self._path, _LIBRARIES)):
            for entry in library_entries(parse_yaml(read_text(path), path), path):
                self.functions.setdefault(entry.op, set()).update(one.rpartition("::")[2] for one in entry.functions)

    def functions_of(self, ops: Iterable[str]) -> set[str]:
        return {function for op in ops for function in self.functions.get(op, ())}

    def unserved(self, ops: Iterable[str]) -> list[str]:
        """The ops that neither a kernel library nor the runtime has."""
        prim_ops = read_source(self._path(_PRIM_OPS)) if is_file(self._path(_PRIM_OPS)) else ""
        return [op for op in ops if op not in self.functions and f'"{op}"' not in prim_ops]

    def borrowed(self, ops: Iterable[str]) -> set[str]:
        """The ops, without overloads, whose kernel or dtype switch the source file of another of these ops uses."""
        selected = {function: without_overload(op) for op in ops for function in self.functions.get(op, ())}
        found = set()
        for code in self._portable_sources(selected):
            owners = {selected[word] for word in words_in(code) if word in selected}
            named = {name if "::" in name else f"aten::{name}" for name in _SWITCH_NAME.findall(code)}
            found |= {op for op in owners | named if owners - {op}}
        return found

    def _portable_sources(self, functions: Iterable[str]) -> Iterator[str]:
        for path in sorted(glob.glob(os.path.join(glob.escape(self.root), _PORTABLE_SOURCES))):
            text = read_source(path)
            if any(function in text for function in functions):
                yield Source(path, text).uncommented

    def _path(self, relative: str) -> str:
        return os.path.join(self.root, *relative.split("/"))
