"""Has the linker check every edit, and the launcher repair what it finds."""

import os
import re
from collections.abc import Iterable, Iterator

from opreduce.cmake import script
from opreduce.cmake.description import GC_SECTIONS, Build, Target
from opreduce.cmake.scripts import link
from opreduce.core.plan import Edit

_PROBE = "opreduce_probe"
_NO_UNDEFINED = re.compile(r"--no-undefined(?![\w-])|-z[ ,]?defs")


def link_commands(build: Build, edited: set[Target], *, has_dead_references: bool) -> Iterator[str]:
    for product in build.targets.values():
        if product.is_linked and not edited.isdisjoint(build.linked_by(product)):
            flags = build.link_flags(product)
            is_strict = product.properties["TYPE"] == "EXECUTABLE" or _NO_UNDEFINED.search(flags)
            yield script.call("opreduce_repair_link", product.name, link.STRICT if is_strict else link.LENIENT)
            # Tools and tests link the same objects, whose unused functions may call what was left out.
            if has_dead_references and product in build.products and not build.collects_garbage(product):
                yield script.call("target_link_options", product.name, "PRIVATE", "LINKER:" + GC_SECTIONS)


def smallest_link_commands(build: Build) -> Iterator[str]:
    """Each option is used if the linker knows it."""
    if build.library is None:
        return
    options = {"--icf=safe": "nothing"}
    if build.variables["CMAKE_SYSTEM_NAME"] == "Linux":
        options["-z,pack-relative-relocs"] = "loading with a glibc older than 2.36"
    for option, gives_up in options.items():
        yield script.call("opreduce_link_option_if_known", build.library.name, option, gives_up)


def probe(build: Build, libraries: Iterable[str], exports: Iterable[str], folder: str) -> tuple[Edit, list[str]]:
    """Nothing links a static library until it is in the user's application, so a program of ours does."""
    source = os.path.join(folder, "probe.cc")
    # wasm-ld checks only what is exported.
    option = "--export-if-defined=" if build.is_emscripten else "-u,"
    undefined = [f"LINKER:{option}{name}" for name in sorted(exports)]
    group = ["-Wl,--start-group", *libraries, "-Wl,--end-group"]
    commands = [
        script.call("add_executable", _PROBE, script.path(source)),
        script.call("target_link_options", _PROBE, "PRIVATE", *undefined),
        script.call("target_link_libraries", _PROBE, "PRIVATE", *group),
        script.call("opreduce_repair_link", _PROBE, link.PROBE),
    ]
    return Edit(source, b"int main() { return 0; }\n"), commands
