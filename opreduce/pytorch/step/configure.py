"""The configure step: selects again, and leaves out the kernel sources that no selected op reaches."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from opreduce.cmake import products, script, step
from opreduce.cmake.analysis import Analysis, Project
from opreduce.cmake.description import Build, Target
from opreduce.cmake.folder import BuildFolder
from opreduce.cmake.repair import Kept, kept_for
from opreduce.cmake.scripts.link import read_repairs
from opreduce.cmake.sources import Sources
from opreduce.core.errors import InputError
from opreduce.core.plan import Plan
from opreduce.cpp.file import File
from opreduce.cpp.reach import Rules
from opreduce.pytorch.step.checkout import Checkout
from opreduce.pytorch.step.request import INCLUDE, Request, generated_plan, recorded_request, selection_of

_KERNEL_LIBRARIES = re.compile(r"(portable|optimized|optimized_portable|quantized)_kernels|kernels_util_all_deps")
_OWN_FOLDERS = ("kernels", "runtime")
_DTYPE_LIBRARY, _DTYPE_MACROS = "portable_kernels", ("EXECUTORCH_SELECTIVE_BUILD_DTYPE",)
_DTYPE_HEADER = "selective_build.h"
_PRIM_LIBRARY = "executorch"
_PRIM_MACROS = ("ET_PRIM_OPS_SELECTIVE_BUILD", "EXECUTORCH_ENABLE_PRIM_OPS_SELECTIVE_BUILD")


class _ExecuTorchBuild(Build):
    """The kernel libraries are its core."""

    @cached_property
    def op_libraries(self) -> list[Target]:
        """Those that register only the selected ops."""
        names = self.variables["opreduce_op_libraries"].split(";")
        return [target for name, target in self.targets.items() if name in names]

    @cached_property
    def own(self) -> list[Target]:
        """All that may call a kernel's code. What the op libraries call is known before their sources are made."""
        others = (target for target in self.targets.values() if target not in self.op_libraries)
        return [target for target in others if not set(self.core).isdisjoint(self.linked_by(target))]


class _Kernels(Analysis):
    def needs_its_include_order(self, file: File) -> bool:
        """The dtype switches check the selection only where its header comes before theirs."""
        return any(os.path.basename(seen.path) == _DTYPE_HEADER for seen in self.program.files_in(file.sees))

    def kind_of(self, file: File) -> str:
        """Several libraries compile the same files. Each must merge them alike, or a link could take a file twice."""
        libraries = [library.name for library in self.build.core if file.path in library.files]
        return f"{libraries}, selects dtypes: {self.needs_its_include_order(file)}"


def refresh(folder: BuildFolder) -> None:
    request, include = recorded_request(folder), folder.include_edit(INCLUDE)
    if step.is_upgraded(folder, include):
        step.start_again(folder, [include, *folder.request_edits(request._asdict(), {})])
    else:
        step.refresh(folder, lambda: _plan_build(request, folder), request.inputs)


def _plan_build(request: Request, folder: BuildFolder) -> Plan:
    build = _ExecuTorchBuild(folder.description, _KERNEL_LIBRARIES)
    checkout = _checkout_of(build, request, folder)
    selection = selection_of(request, checkout)
    plan = generated_plan(selection, checkout, folder)
    commands = list(_header_commands(build, request, folder))
    kept = kept_for(read_repairs(folder.link_repairs)["rounds"])
    if reason := _reason_to_skip(build, request, kept):
        plan = plan._replace(summary=(*plan.summary, f"every source file is compiled as it is: {reason}"))
        return step.applied(plan, commands, step.Compiled(), build, folder)

    analysis = _Kernels(Project(build, checkout.root, _OWN_FOLDERS, dict(build.definitions)), kept, folder.root)
    analysis.reach = analysis.follow(Rules(), sorted(checkout.functions_of(selection.by_name())))
    sources = Sources(analysis, (), folder.sources, (), analysis.kind_of, has_third_party=False)
    edits, commands = [*plan.edits, *sources.edits], commands + sources.commands
    commands.append(script.call("opreduce_precompile_for_flatc"))
    linked = {library for product in build.products for library in build.linked_by(product)}
    if unlinked := [library.name for library in build.op_libraries if library not in linked]:
        edit, probe = products.probe(build, unlinked, (), folder.sources)
        edits, commands = [*edits, edit], commands + probe
    files = (decision for _, decision in sources.source_decisions())
    plan = plan._replace(
        edits=tuple(edits),
        decisions=(*plan.decisions, *sources.decisions, *files),
        summary=(*plan.summary, *sources.summary),
    )
    return step.applied(plan, commands, sources.compiled._replace(gave_up=analysis.is_beyond_repair()), build, folder)


def _checkout_of(build: _ExecuTorchBuild, request: Request, folder: BuildFolder) -> Checkout:
    """With CMake's spelling of the root, which may pass through a link."""
    root = build.variables["executorch_SOURCE_DIR"]
    if not root or os.path.realpath(root) != os.path.realpath(request.executorch_root):
        cause = f"was made from {request.executorch_root}, but CMake builds {root or 'no ExecuTorch'}."
        raise InputError(folder.generated, f"{cause} Correct --executorch_root, or the project.")
    return Checkout(os.path.normpath(root))


def _reason_to_skip(build: _ExecuTorchBuild, request: Request, kept: Kept) -> str:
    if not build.op_libraries:
        return "no op library of this build took the selection"
    if request.all_sources:
        return "--all_sources"
    if build.toolchain.take_whole or build.why_no_launchers:
        return "ExecuTorch's are left out only for Linux, Android or WebAssembly, where a failed link is repaired"
    return "a link failed with the edits" if kept.everything else step.reason_to_skip(build)


def _header_commands(build: Build, request: Request, folder: BuildFolder) -> Iterator[str]:
    """Has the libraries read the generated headers."""
    macros: dict[str, tuple[str, ...]] = {_PRIM_LIBRARY: _PRIM_MACROS}
    if not request.all_dtypes:
        macros[_DTYPE_LIBRARY] = _DTYPE_MACROS
    for name in sorted(macros.keys() & build.targets.keys()):
        yield script.call("target_compile_definitions", name, "PRIVATE", *macros[name])
        yield script.call("target_include_directories", name, "PRIVATE", script.path(folder.generated))
        # A prim op that is left out leaves its helper unused.
        yield script.call("target_compile_options", name, "PRIVATE", "$<$<CXX_COMPILER_ID:GNU,Clang>:-Wno-unused>")
