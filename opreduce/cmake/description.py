"""The targets and flags of a build, as opreduce.cmake wrote them down."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from opreduce.core.closure import closure
from opreduce.core.files import read_bytes
from opreduce.cpp.program import CXX_SUFFIXES

GC_SECTIONS = "--gc-sections"
HEADER_SUFFIXES = (".h", ".hpp", ".inc", ".inl")

_CORE = re.compile(r"onnxruntime_[a-z]+")
_NAME = re.compile(r"[\w.+-]+")
_PLAIN_DEFINITION = re.compile(r"(?:-D)?(\w+)(?:=(.*))?")
_FLAG_DEFINITION = re.compile(r"(?<![^\s;])-D(\w+(?:=[^\s;]*)?)")
_WRAPPER = re.compile(r"\$<BUILD_INTERFACE:|>+$")
_LINKED = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
_ARCHIVED = ("STATIC_LIBRARY", "OBJECT_LIBRARY")


class Target:
    def __init__(self, name: str) -> None:
        self.name = name
        self.properties: dict[str, str] = defaultdict(str)
        self.source_settings: dict[str, str] = defaultdict(str)  # the flags of single files
        self.skipped: set[str] = set()

    def listed(self, *names: str) -> list[str]:
        return [value for name in names for value in self.properties[name].split(";") if value]

    @property
    def is_linked(self) -> bool:
        return self.properties["TYPE"] in _LINKED

    @property
    def is_archive(self) -> bool:
        return self.properties["TYPE"] in _ARCHIVED

    @cached_property
    def files(self) -> dict[str, str]:
        """Each file's path, with its spelling in the target's list."""
        listed = (name for name in self.listed("SOURCES") if "$<" not in name and name not in self.skipped)
        return {os.path.normpath(os.path.join(self.properties["SOURCE_DIR"], name)): name for name in listed}

    @cached_property
    def sources(self) -> list[str]:
        return [path for path in self.files if path.lower().endswith((*CXX_SUFFIXES, ".c", ".s", ".asm", ".mm", ".cu"))]


class Build:
    def __init__(self, path: str) -> None:
        self.variables: dict[str, str] = defaultdict(str)
        self.targets: dict[str, Target] = {}
        for line in os.fsdecode(read_bytes(path)).splitlines():
            name, key, value = (*line.split("\t", 2), "", "")[:3]
            if not name:
                self.variables[key] = value
                continue
            target = self.targets.get(name) or self.targets.setdefault(name, Target(name))
            if key == "SOURCE_HEADER_FILE_ONLY":
                target.skipped.add(value.partition("\t")[0])
            elif key.startswith("SOURCE_COMPILE"):
                target.source_settings[value.partition("\t")[0]] += " " + value.partition("\t")[2]
            else:
                target.properties[key] += ";" * bool(target.properties[key]) + value

    @cached_property
    def own(self) -> list[Target]:
        """The targets of the runtime's own project."""
        folder = self.variables["CMAKE_CURRENT_SOURCE_DIR"]
        return [target for target in self.targets.values() if target.properties["SOURCE_DIR"] == folder]

    @cached_property
    def core(self) -> list[Target]:
        """The libraries that make up the runtime itself. Other providers and test helpers have longer names."""
        return [target for target in self.own if target.is_archive and _CORE.fullmatch(target.name)]

    @cached_property
    def products(self) -> list[Target]:
        """The programs and shared libraries that link the core."""
        linked = [target for target in self.targets.values() if target.is_linked]
        return [target for target in linked if not set(self.core).isdisjoint(self.linked_by(target))]

    def linked_by(self, target: Target) -> list[Target]:
        def links(user: Target) -> Iterable[Target]:
            text = user.listed("LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES", "LINKS_TO")
            text += [name for name in user.listed("SOURCES") if "$<" in name]
            found = (self.targets.get(name) for value in text for name in _NAME.findall(value))
            return (one for one in found if one and not one.is_linked)

        return list(closure([target], links))

    @cached_property
    def compile_flags(self) -> str:
        return " ".join(value for name, value in self.variables.items() if name.startswith("CMAKE_CXX_FLAGS"))

    @cached_property
    def library(self) -> Target | None:
        """The runtime's shared library."""
        return next((product for product in self.products if product.name == "onnxruntime"), None)

    @property
    def drops_unused_sections(self) -> bool:
        """Whether the shared library does, and no other product refuses to."""
        by_function = all(
            flag in self.compile_flags or flag in target.listed("COMPILE_OPTIONS")
            for target in self.core
            for flag in ("-ffunction-sections", "-fdata-sections")
        )
        refused = any("--no-gc-sections" in self.link_flags(product) for product in self.products)
        return by_function and not refused and bool(self.library and GC_SECTIONS in self.link_flags(self.library))

    def link_flags(self, product: Target) -> str:
        kind = product.properties["TYPE"].partition("_")[0].replace("EXECUTABLE", "EXE")
        flags = [self.variables[f"CMAKE_{kind}_LINKER_FLAGS"], self.compile_flags]
        return " ".join(flags + product.listed("LINK_OPTIONS", "LINK_FLAGS", "LINK_LIBRARIES"))

    @cached_property
    def include_folders(self) -> list[str]:
        listed = [folder for target in self.core for folder in target.listed("INCLUDE_DIRECTORIES")]
        for target in self.targets.values():
            listed += target.listed("INCLUDE_DIRECTORIES", "INTERFACE_INCLUDE_DIRECTORIES")
        folders = dict.fromkeys(os.path.normpath(_WRAPPER.sub("", folder)) for folder in listed)
        return [folder for folder in folders if os.path.isabs(folder) and os.path.isdir(folder)]

    @cached_property
    def definitions(self) -> dict[str, str]:
        """The macros that every core library defines."""
        each = [self.definitions_of(target) for target in self.core]
        return dict(set.intersection(*(set(found.items()) for found in each))) if each else {}

    def definitions_of(self, target: Target) -> dict[str, str]:
        listed = target.listed("DIRECTORY_DEFINITIONS", "COMPILE_DEFINITIONS")
        listed += _FLAG_DEFINITION.findall(f"{self.compile_flags} {target.properties['COMPILE_OPTIONS']}")
        return {match[1]: match[2] or "1" for match in map(_PLAIN_DEFINITION.fullmatch, listed) if match}

    @cached_property
    def words(self) -> set[str]:
        """Every word of every flag that may reach the core: a macro that is not among them is not defined."""
        texts = [self.compile_flags]
        for target in self.targets.values():
            texts += target.listed("INTERFACE_COMPILE_DEFINITIONS", "INTERFACE_COMPILE_OPTIONS")
        for target in {one for product in self.products for one in self.linked_by(product)} & set(self.own) | set(
            self.core
        ):
            texts += target.listed("DIRECTORY_DEFINITIONS", "COMPILE_DEFINITIONS", "COMPILE_OPTIONS", "COMPILE_FLAGS")
            texts += target.source_settings.values()
        return set(re.findall(r"(?:-D)?(\w+)", " ".join(texts)))
