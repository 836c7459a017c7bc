"""Has the linker check every edit, and the launcher repair what it finds."""

import os
from collections.abc import Iterable, Iterator

from opreduce.cmake import script
from opreduce.cmake.description import Build, Target
from opreduce.cmake.scripts import link
from opreduce.cmake.toolchain import ELF, WASM
from opreduce.core.plan import Edit

PROBE_TARGET = "opreduce_probe"


def link_commands(build: Build, edited: set[Target], *, has_dead_references: bool) -> Iterator[str]:
    for product in build.targets.values():
        if product.is_linked and not edited.isdisjoint(build.linked_by(product)):
            yield from _repair(build, product.name, link.STRICT if build.is_strict(product) else link.LENIENT)
            # Tools and tests link the same objects, whose unused functions may call what was left out.
            if has_dead_references and product in build.products and not build.collects_garbage(product):
                option = "LINKER:" + build.toolchain.drop_unused
                yield script.call("target_link_options", product.name, "PRIVATE", option)


def _repair(build: Build, name: str, check: str) -> list[str]:
    return [] if build.why_no_launchers else [script.call("opreduce_repair_link", name, check)]


def smallest_link_commands(build: Build) -> Iterator[str]:
    """Each option is used if the linker knows it."""
    if build.library is None or build.toolchain not in (ELF, WASM):
        return
    options = {"--icf=safe": "nothing"}
    if build.variables["CMAKE_SYSTEM_NAME"] == "Linux":
        options["-z,pack-relative-relocs"] = "loading with a glibc older than 2.36"
    for option, gives_up in options.items():
        yield script.call("opreduce_link_option_if_known", build.library.name, option, gives_up)


def probe(build: Build, libraries: Iterable[str], exports: Iterable[str], folder: str) -> tuple[Edit, list[str]]:
    """Nothing links a static library until it is in the user's application, so a program of ours does."""
    source = os.path.join(folder, "probe.cc")
    if build.toolchain.take_whole:
        return Edit(source, b"int opreduce_probe;\n"), _whole_probe(build, list(libraries), source)
    # wasm-ld checks only what is exported.
    option = "--export-if-defined=" if build.is_emscripten else "-u,"
    undefined = [f"LINKER:{option}{name}" for name in sorted(exports)]
    group = ["-Wl,--start-group", *libraries, "-Wl,--end-group"]
    commands = [
        script.call("add_executable", PROBE_TARGET, script.path(source)),
        script.call("target_link_options", PROBE_TARGET, "PRIVATE", *undefined),
        script.call("target_link_libraries", PROBE_TARGET, "PRIVATE", *group),
        *_repair(build, PROBE_TARGET, link.PROBE),
    ]
    return Edit(source, b"int main() { return 0; }\n"), commands


def can_probe(build: Build) -> bool:
    """Whether a module that takes whole archives fails to link for a missing symbol."""
    flags, toolchain = build.variables["CMAKE_MODULE_LINKER_FLAGS"], build.toolchain
    return not (toolchain.lenient_flags.search(flags) or (toolchain.drop_unused and toolchain.drop_unused in flags))


def _whole_probe(build: Build, libraries: list[str], source: str) -> list[str]:
    """A module with every object of the runtime. It has none of the project's link options, so it drops no code."""
    own = (one for one in dict.fromkeys((*build.core, *build.own)) if one.name in libraries)
    archives = [one.name for one in own if one.properties["TYPE"] == "STATIC_LIBRARY"]
    whole = ["LINKER:" + build.toolchain.take_whole.format(f"$<TARGET_FILE:{name}>") for name in archives]
    commands = [
        script.call("opreduce_add_whole_probe", PROBE_TARGET, script.path(source), *whole),
        script.call("target_link_libraries", PROBE_TARGET, "PRIVATE", *libraries),
        *_repair(build, PROBE_TARGET, link.WHOLE),
    ]
    if build.framework:  # it must be put together from the libraries as repaired
        commands.append(script.call("add_dependencies", build.framework.name, PROBE_TARGET))
    return commands
