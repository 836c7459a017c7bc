"""The targets and flags of a build, as step.cmake wrote them down."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from opreduce.cmake.toolchain import ELF, MSVC, WASM, toolchain_of, why_no_launchers
from opreduce.core.closure import closure
from opreduce.core.files import read_bytes
from opreduce.cpp.program import CXX_SUFFIXES

HEADER_SUFFIXES = (".h", ".hpp", ".inc", ".inl")

_NAME = re.compile(r"[\w.+-]+")
_PLAIN_DEFINITION = re.compile(r"(?:-D)?(\w+)(?:=(.*))?")
_FLAG_DEFINITION = re.compile(r"(?<![^\s;])-D(\w+(?:=[^\s;]*)?)")
_UNDEFINITION = re.compile(r"(?<!\w)-U[\s;]*(\w+)")
_SLASHED_DEFINITION = re.compile(r"(?<![^\s;:])/(?=[DU])")
_NO_UNDEFINED = re.compile(r"--no-undefined(?![\w-])|-z[ ,]?defs")
_WRAPPER = re.compile(r"\$<BUILD_INTERFACE:|>+$")
_SOURCE_SUFFIXES = (*CXX_SUFFIXES, ".c", ".s", ".asm", ".m", ".mm", ".cu")
_FOLDERS = ("CMAKE_CURRENT_SOURCE_DIR", "SOURCE_DIR", "BINARY_DIR")
_LINKED = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
_ARCHIVED = ("STATIC_LIBRARY", "OBJECT_LIBRARY")


def plain_folders(listed: Iterable[str]) -> list[str]:
    """Those that exist, without the generator expression around a folder that serves the build alone."""
    folders = dict.fromkeys(os.path.normpath(_WRAPPER.sub("", folder)) for folder in listed)
    return [folder for folder in folders if os.path.isabs(folder) and os.path.isdir(folder)]


def is_on(value: str) -> bool:
    return value.upper() not in ("", "0", "OFF", "NO", "FALSE", "N")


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

    def is_generated(self, path: str) -> bool:
        return path.startswith(os.path.join(self.properties["BINARY_DIR"], ""))

    @cached_property
    def files(self) -> dict[str, str]:
        """Each file's path, with its spelling in the target's list."""
        listed = (name for name in self.listed("SOURCES") if "$<" not in name and name not in self.skipped)
        return {os.path.normpath(os.path.join(self.properties["SOURCE_DIR"], name)): name for name in listed}

    @cached_property
    def sources(self) -> list[str]:
        return [path for path in self.files if path.lower().endswith(_SOURCE_SUFFIXES)]


class Build:
    """`core_names` matches the libraries that make up the runtime itself; `library_names` names what users ship."""

    def __init__(self, path: str, core_names: re.Pattern[str], library_names: Collection[str] = ()) -> None:
        self._core_names, self._library_names = core_names, library_names
        self.variables: dict[str, str] = defaultdict(str)
        self.targets: dict[str, Target] = {}
        self._linked: dict[Target, list[Target]] = {}
        for line in os.fsdecode(read_bytes(path)).splitlines():
            name, key, value = (*line.split("\t", 2), "", "")[:3]
            if key in _FOLDERS:
                value = os.path.normpath(value)  # CMake writes forward slashes on Windows too
            if not name:
                self.variables[key] = value
                continue
            target = self.targets.get(name) or self.targets.setdefault(name, Target(name))
            if key == "SOURCE_HEADER_FILE_ONLY":
                target.skipped.add(value.partition("\t")[0])
            elif key.startswith(("SOURCE_COMPILE", "SOURCE_INCLUDE")):
                target.source_settings[value.partition("\t")[0]] += " " + value.partition("\t")[2]
            elif target.properties[key]:
                target.properties[key] += ";" + value
            else:
                target.properties[key] = value
        self.toolchain = toolchain_of(self.variables)
        self.why_no_launchers = why_no_launchers(self.variables)

    @cached_property
    def own(self) -> list[Target]:
        """The targets of the runtime's own project."""
        folder = self.variables["CMAKE_CURRENT_SOURCE_DIR"]
        return [target for target in self.targets.values() if target.properties["SOURCE_DIR"] == folder]

    @cached_property
    def core(self) -> list[Target]:
        return [one for one in self.targets.values() if one.is_archive and self._core_names.fullmatch(one.name)]

    @cached_property
    def products(self) -> list[Target]:
        """The programs and shared libraries that link the core."""
        linked = [target for target in self.targets.values() if target.is_linked]
        return [target for target in linked if not set(self.core).isdisjoint(self.linked_by(target))]

    def linked_by(self, target: Target) -> list[Target]:
        """The target, and the libraries whose objects it may take."""

        def links(user: Target) -> Iterable[Target]:
            text = user.listed("LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES", "LINKS_TO")
            text += [name for name in user.listed("SOURCES") if "$<" in name]
            found = (self.targets.get(name) for value in text for name in _NAME.findall(value))
            return (one for one in found if one and not one.is_linked)

        if target not in self._linked:
            self._linked[target] = list(closure([target], links))
        return self._linked[target]

    @property
    def is_gcc(self) -> bool:
        return self.variables["CMAKE_CXX_COMPILER_ID"] == "GNU"

    @cached_property
    def compile_flags(self) -> str:
        """Those that every configuration has."""
        first, *others = (flags.split() for flags in self._configurations_flags)
        shared = (flag for flag in first if all(flag in other for other in others))
        return " ".join((self.variables["CMAKE_CXX_FLAGS"], *shared))

    @cached_property
    def _configurations_flags(self) -> list[str]:
        return [value for name, value in self.variables.items() if name.startswith("CMAKE_CXX_FLAGS_")] or [""]

    @cached_property
    def library(self) -> Target | None:
        """The runtime's shared library, or its WebAssembly module."""
        return next((product for product in self.products if product.name in self._library_names), None)

    @property
    def is_emscripten(self) -> bool:
        return self.toolchain is WASM

    @property
    def framework(self) -> Target | None:
        """The library, if it is an Apple framework. A static one is then made of all its objects, after its link."""
        return self.library if self.library and is_on(self.library.properties["FRAMEWORK"]) else None

    def collects_garbage(self, product: Target) -> bool:
        """Whether the product's linker drops the code that nothing uses, and asks for nothing that it calls."""
        option = self.toolchain.drop_unused
        return self.is_emscripten or bool(option and option in self.link_flags(product))

    @property
    def drops_unused_sections(self) -> bool:
        """Whether the shared library does, and no other product refuses to."""
        by_function = self.toolchain is not ELF or all(
            flag in self.compile_flags or flag in target.listed("COMPILE_OPTIONS")
            for target in self.core
            for flag in ("-ffunction-sections", "-fdata-sections")
        )
        refused = self.framework or any("--no-gc-sections" in self.link_flags(product) for product in self.products)
        return by_function and not refused and bool(self.library and self.collects_garbage(self.library))

    def is_strict(self, product: Target) -> bool:
        """Whether the product's link fails for a missing symbol."""
        flags = self.link_flags(product)
        if self.toolchain is ELF:
            return product.properties["TYPE"] == "EXECUTABLE" or bool(_NO_UNDEFINED.search(flags))
        return not self.toolchain.lenient_flags.search(flags)

    @cached_property
    def unchecked(self) -> list[Target]:
        """The linked targets that could lack a symbol without anything noticing."""
        if self.toolchain.strict_flags and not self.why_no_launchers:
            return []
        return [target for target in self.targets.values() if target.is_linked and not self.is_strict(target)]

    def link_flags(self, product: Target) -> str:
        kind = product.properties["TYPE"].partition("_")[0].replace("EXECUTABLE", "EXE")
        flags = [self.variables[f"CMAKE_{kind}_LINKER_FLAGS"], self.compile_flags]
        return " ".join(flags + product.listed("LINK_OPTIONS", "LINK_FLAGS", "LINK_LIBRARIES"))

    def is_linked_whole(self, library: Target) -> bool:
        """Whether a product may take every object of the library, and not only those that it refers to."""
        whole = re.compile(r"whole.?archive|force_load|all_load", re.IGNORECASE)
        users = (product for product in self.products if library in self.linked_by(product))
        is_whole = self.framework is not None or library.properties["TYPE"] == "OBJECT_LIBRARY"
        return is_whole or any(whole.search(self.link_flags(one)) for one in users)

    @cached_property
    def include_folders(self) -> list[str]:
        listed = [folder for target in self.core for folder in target.listed("INCLUDE_DIRECTORIES")]
        for target in self.targets.values():
            listed += target.listed("INCLUDE_DIRECTORIES", "INTERFACE_INCLUDE_DIRECTORIES")
        return plain_folders(listed)

    @cached_property
    def definitions(self) -> dict[str, str]:
        """The macros that every core library defines."""
        each = [self.definitions_of(target) for target in self.core]
        return dict(set.intersection(*(set(found.items()) for found in each))) if each else {}

    def definitions_of(self, target: Target) -> dict[str, str]:
        """Without any macro that a flag undefines somewhere."""
        listed = target.listed("DIRECTORY_DEFINITIONS", "COMPILE_DEFINITIONS")
        listed += _FLAG_DEFINITION.findall(self._dashed(self.compile_flags, target.properties["COMPILE_OPTIONS"]))
        found = {match[1]: match[2] or "1" for match in map(_PLAIN_DEFINITION.fullmatch, listed) if match}
        return {name: value for name, value in found.items() if name not in self._undefined}

    @cached_property
    def words(self) -> set[str]:
        """Every word of every flag that may reach the core: a macro that is not among them is not defined."""
        return set(re.findall(r"(?:-[DU])?(\w+)", self._every_flag))

    @cached_property
    def _undefined(self) -> set[str]:
        return set(_UNDEFINITION.findall(self._every_flag))

    @cached_property
    def _every_flag(self) -> str:
        texts = [self.compile_flags, *self._configurations_flags]
        for target in self.targets.values():
            texts += target.listed("INTERFACE_COMPILE_DEFINITIONS", "INTERFACE_COMPILE_OPTIONS")
        linked = {one for product in self.products for one in self.linked_by(product)}
        for target in (*self.core, *linked.intersection(self.own)):
            texts += target.listed("DIRECTORY_DEFINITIONS", "COMPILE_DEFINITIONS", "COMPILE_OPTIONS", "COMPILE_FLAGS")
            texts += target.source_settings.values()
        return self._dashed(*texts)

    def _dashed(self, *flags: str) -> str:
        """With MSVC's /D and /U spelt as the other compilers do."""
        return _SLASHED_DEFINITION.sub("-", " ".join(flags)) if self.toolchain is MSVC else " ".join(flags)
