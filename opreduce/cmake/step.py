"""The configure step's frame: it applies a runtime's plan to a build folder, and records what that depends on."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from opreduce.cmake import cache, products, script, scripts
from opreduce.cmake.description import Build
from opreduce.cmake.folder import BuildFolder
from opreduce.cmake.scripts.fresh import digest
from opreduce.cmake.scripts.link import NESTED
from opreduce.cmake.toolchain import UNKNOWN
from opreduce.core.files import read_bytes, recording
from opreduce.core.plan import Edit, Plan
from opreduce.core.writer import set_times, write
from opreduce.reports import render

WITHOUT_REPAIR = "without_repair"  # the request to edit the sources of a build that nothing repairs

_REPORT = "report.json"
_SCRIPTS = ("compile.py", "link.py", "fresh.py")


class Compiled(NamedTuple):
    """What the launchers need to know of the edits."""

    sources: Mapping[str, list[tuple[str, str]]] = {}  # for each file that a source stands for: its copy, and itself
    precompiled: tuple[str, ...] = ()  # the object folders of the libraries that got a precompiled header
    edited: Mapping[str, str] = {}  # each file that is not compiled as it is, with a digest of what is
    gave_up: bool = False  # the missing symbols are not the edits' doing
    is_as_it_was: bool = True  # only the tables are reduced


def reason_to_skip(build: Build, enabled: Collection[str] = ()) -> str:
    """Why the sources of this build must be compiled as they are; empty if nothing speaks against a change."""
    if build.toolchain is UNKNOWN:
        return f"a failed build cannot be repaired on {build.variables['CMAKE_SYSTEM_NAME']}"
    if build.toolchain.is_gnu and not build.variables["PREDEFINED"]:
        return f"a failed build cannot be repaired with the compiler {build.variables['CMAKE_CXX_COMPILER_ID']}"
    if unchecked := [product.name for product in build.products if product in build.unchecked]:
        return f"the link would not fail for a missing symbol in {unchecked[0]}"
    if build.framework and "-macabi" in build.compile_flags:
        return "a Mac Catalyst framework would also take the objects that an earlier plan left behind"
    if build.toolchain.take_whole and (build.framework or not build.library) and not products.can_probe(build):
        return "CMAKE_MODULE_LINKER_FLAGS would hide a symbol that the static library lacks"
    if build.why_no_launchers and not _is_retried(build) and WITHOUT_REPAIR not in enabled:
        ways = f"Configure and build in one run of a hooked build.py, or pass --enable {WITHOUT_REPAIR}."
        return f"a failed build cannot be repaired {build.why_no_launchers}. {ways}"
    return "" if build.core else "this project has none of the runtime's libraries"


def repair_summary(build: Build) -> list[str]:
    """What becomes of a wrong guess, where the launchers do not see it."""
    if not build.why_no_launchers:
        return []
    if _is_retried(build):
        return ["if an edit makes the build fail, build.py puts it back and builds again"]
    return [f"{WITHOUT_REPAIR}: gave up the repair of a failed build. After one, use --keep or --tables_only."]


def _is_retried(build: Build) -> bool:
    return bool(build.variables["opreduce_is_retried"])


def applied(plan: Plan, commands: list[str], compiled: Compiled, build: Build, folder: BuildFolder) -> Plan:
    """The plan, with the files that CMake and the launchers read."""
    built = [target.name for target in build.targets.values() if target.is_archive or target.is_linked]
    lines = [*commands, script.call("opreduce_keep_fresh", *built)]
    lines += (f"message(STATUS {script.quoted('opreduce: ' + line)})\n" for line in plan.summary)
    manifest = compiled._asdict() | {
        "cmake": build.variables["CMAKE_COMMAND"],
        "strict_flags": build.toolchain.strict_flags,
        "symbol_prefix": build.toolchain.symbol_prefix,
        "knows_messages": build.toolchain.knows_messages,
        "archives": [target.name for target in build.targets.values() if target.is_archive],
    }
    files = {name: read_bytes(os.path.join(os.path.dirname(scripts.__file__), name)) for name in _SCRIPTS}
    files |= {"apply.cmake": script.encoded(lines), "compiled.json": json.dumps(manifest).encode()}
    files[_REPORT] = render(plan, "json")
    edits = [*plan.edits, *(Edit(os.path.join(folder.sources, name), content) for name, content in files.items())]
    if NESTED in os.environ:
        edits += _still_in_use(folder.sources, {edit.path for edit in edits})
    return plan._replace(edits=tuple(edits), folders=(*plan.folders, folder.sources))


def _still_in_use(sources: str, planned: set[str]) -> Iterator[Edit]:
    """During a repair, the outer build may yet compile the files of the earlier plan."""
    for parent, _, names in os.walk(sources):
        for path in (os.path.join(parent, name) for name in names if name != _REPORT):
            if path not in planned:
                with open(path, "rb") as file:
                    yield Edit(path, file.read())


def is_upgraded(folder: BuildFolder, include: Edit) -> bool:
    """Whether CMake is running the include of another version of opreduce."""
    return f"\topreduce_digest\t{digest(include.content or b'')}".encode() not in read_bytes(folder.description)


def start_again(folder: BuildFolder, edits: list[Edit]) -> None:
    """Writes this version's include and request, and has CMake go on with those."""
    commands = ["set(opreduce_is_upgraded ON)\n", script.call("include", script.path(folder.project_include))]
    write(Plan((*edits, Edit(os.path.join(folder.sources, "apply.cmake"), script.encoded(commands)))))


def refresh(folder: BuildFolder, plan_build: Callable[[], Plan], inputs: Iterable[str]) -> None:
    """Writes the plan. `inputs` are the files and folders that it depends on, and does not read whole."""
    digests = cache.digests_now([*inputs, *cache.package_files(), folder.link_repairs])
    with recording() as seen:
        folder.read_request()
        plan = plan_build()
    write(plan)
    written = {edit.path: digest(edit.content) for edit in plan.edits if edit.content is not None}
    set_times(cache.earlier_times(folder.cache, written))
    digests = cache.digests_of_seen(seen, folder.root) | digests | written
    write(Plan((Edit(folder.cache, cache.record(folder.root, digests)),)))
    for warning in plan.warnings:
        print(f"opreduce: warning: {warning}")
