"""An ONNX Runtime checkout: where its files are, and what differs between releases."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.files import StrPath, folders_around, read_source
from opreduce.core.needs import ONNX_DOMAIN
from opreduce.cpp.tokens import Source
from opreduce.ort import upstream
from opreduce.ort.in_place import Backup, refuse_cut_files
from opreduce.ort.onnx_types import ALL_TYPES

CPU = "cpu"

_EMBEDDED_BINARY = 384 << 10  # bytes; a larger source file of a GPU provider holds compiled kernels
_INCLUDED = re.compile(r'#include ["<]([^">\n]+)\.h[">]')


class Checkout:
    """Paths are relative to the root, with forward slashes. Each file is read once, as it was before any reduction."""

    def __init__(self, root: StrPath | None = None) -> None:
        if root is None and (root := checkout_around()) is None:
            raise InputError(os.getcwd(), "is not inside an ONNX Runtime checkout. Name one with --ort_root.")
        self.root = os.path.abspath(root)
        self._prefix = os.path.join(self.root, "")
        if not self.has(upstream.CPU_TABLE):
            raise InputError(
                self.root, f"has no {upstream.CPU_TABLE}. Give --ort_root the top of an ONNX Runtime checkout."
            )
        self.backup = Backup(self.root)
        self.texts = self.backup.pristine
        self._sources: dict[str, Source] = {}
        self._listings: dict[str, list[str]] = {}
        self._tables: dict[str, list[str]] = {}

    def path(self, relative: str) -> str:
        return self._prefix + relative.replace("/", os.sep)

    def has(self, relative: str) -> bool:
        return os.path.isfile(self.path(relative))

    def text(self, relative: str) -> str:
        if relative not in self.texts:
            self.texts[relative] = read_source(self.path(relative))
        return self.texts[relative]

    def source(self, relative: str) -> Source:
        if relative not in self._sources:
            self._sources[relative] = Source(relative, self.text(relative))
        return self._sources[relative]

    @cached_property
    def reduces_in_place(self) -> bool:
        """Before 1.11, CMake compiles the checkout's own tables."""
        return upstream.GENERATED not in self.text(upstream.PROVIDERS_CMAKE)

    def require_pristine_tables(self) -> None:
        """Stop if an in-place reduction has left files that the backup cannot undo."""
        if self.reduces_in_place:
            paths = [path for provider in self.providers for path in self.table_files(provider)]
            paths = sorted(filter(self.has, {*paths, upstream.CPU_TABLE, upstream.OVERRIDES}))
            refuse_cut_files(self.root, {path: self.text(path) for path in paths})

    @cached_property
    def domains(self) -> dict[str, str]:
        """Each domain constant, with the domain's name in a config."""
        return {
            name: value or ONNX_DOMAIN
            for name, value in upstream.DOMAIN_CONSTANT.findall(self.source(upstream.CONSTANTS).uncommented)
        }

    @cached_property
    def types(self) -> frozenset[str]:
        """The element types that this release can name. Any mention counts, whichever macro registers a type."""
        return frozenset(name for name in ALL_TYPES if name in self.text(upstream.TYPE_REGISTRY))

    @cached_property
    def providers(self) -> list[str]:
        """The providers that have a registration table."""
        return sorted(name for name in self._provider_folders if self.table_files(name))

    @cached_property
    def _provider_folders(self) -> set[str]:
        return {name for parent in upstream.PROVIDER_PARENTS for name in _listing(self.path(parent))}

    def select_providers(self, names: tuple[str, ...]) -> list[str]:
        """CPU, which every build has, and then the named providers."""
        chosen = {name.lower() for name in names} - {CPU}
        if "all" in chosen:
            chosen = chosen - {"all"} | set(self.providers) - {CPU}
        for name in sorted(chosen):
            if name.isidentifier() and self.table_files(name):
                continue
            if name in self._provider_folders:
                raise InputError(f"--provider {name}", f"{name} has no kernel table, so it needs no flag. Remove it.")
            hint = did_you_mean(name, self.providers) or f" Use all, or one of {', '.join(self.providers)}."
            raise InputError(self.root, f"has no provider {excerpt(name)}.{hint}")
        return [CPU, *sorted(chosen)]

    def reducible(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Without the checkout's providers that have no kernel table."""
        known = self._provider_folders
        return tuple(name for name in names if name.lower() not in known or self.table_files(name.lower()))

    def table_files(self, provider: str) -> list[str]:
        if provider not in self._tables:
            folders = [f"{parent}/{provider}" for parent in upstream.PROVIDER_PARENTS]
            paths = [f"{folder}/{name}" for folder in folders for name in _listing(self.path(folder))]
            sources = [path for path in paths if path.endswith(".cc")]
            self._tables[provider] = [path for path in sources if upstream.TABLE_ITEM in self.text(path)]
        return self._tables[provider]

    def provider_files(self, provider: str) -> list[str]:
        """Every header and source file of a provider's kernels."""
        if provider not in self._listings:
            folders = [f"{parent}/{provider}" for parent in upstream.PROVIDER_PARENTS]
            files = [path for folder in folders if os.path.isdir(self.path(folder)) for path in self._below(folder)]
            if provider != CPU:
                files = [path for path in files if os.path.getsize(self.path(path)) < _EMBEDDED_BINARY]
            self._listings[provider] = sorted(files)
        return self._listings[provider]

    def _below(self, folder: str) -> Iterator[str]:
        for entry in os.scandir(self.path(folder)):
            if entry.is_dir(follow_symlinks=False):
                yield from self._below(f"{folder}/{entry.name}")
            elif entry.name.endswith((".cc", ".h")) and not entry.name.startswith("."):
                yield f"{folder}/{entry.name}"

    def includers(self, unit: str) -> list[str]:
        """The CPU kernel files that include a header. Both are named without their suffix."""
        return self._includers.get(unit.rpartition("/")[2], [])

    @cached_property
    def _includers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.provider_files(CPU):
            for header in _INCLUDED.findall(self.text(path)):
                found.setdefault(header.rpartition("/")[2], []).append(path.rpartition(".")[0])
        return found


def _listing(folder: str) -> list[str]:
    # Editors and macOS leave hidden twins of source files.
    return sorted(name for name in os.listdir(folder) if name[0] != ".") if os.path.isdir(folder) else []


def checkout_around() -> str | None:
    """The checkout that the current folder is in."""
    return next((top for top in folders_around() if os.path.isfile(os.path.join(top, upstream.CPU_TABLE))), None)
