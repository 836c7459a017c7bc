"""Plans what the build compiles: files left out, rewritten copies and precompiled headers."""

import os
from collections.abc import Iterator

from opreduce.cmake import script
from opreduce.cmake.description import GC_SECTIONS, Build, Target
from opreduce.core.closure import chain
from opreduce.core.files import source_bytes
from opreduce.core.plan import Decision, Edit
from opreduce.cpp.program import CXX_SUFFIXES, File
from opreduce.ort.step import precompiled
from opreduce.ort.step.analysis import Analysis
from opreduce.ort.step.shrink import Shrunk
from opreduce.ort.step.third_party import ThirdParty


def reason_to_stand_down(build: Build) -> str:
    """Why the sources of this build must be compiled as they are; empty if nothing speaks against a change."""
    system, compiler = build.variables["CMAKE_SYSTEM_NAME"], build.variables["CMAKE_CXX_COMPILER_ID"]
    if system not in ("Linux", "Android"):
        return f"the analysis is not known to be sound on {system}"
    if not build.variables["PREDEFINED"] or build.variables["CMAKE_CXX_SIMULATE_ID"] == "MSVC":
        return f"the analysis is not known to be sound with the compiler {compiler}"
    if build.variables["CMAKE_CONFIGURATION_TYPES"]:
        return "the flags of a multi-configuration generator are not known before the build"
    return "" if build.core else "this project has none of the runtime's libraries"


class Sources:
    def __init__(self, analysis: Analysis, shrunk: Shrunk, folder: str) -> None:
        self._analysis, self._shrunk, self._folder = analysis, shrunk, folder
        self.rewrites = shrunk.rewrites
        self._spelling: dict[File, str] = {}  # each compiled file's name in its target
        self.edits: list[Edit] = []
        self.commands: list[str] = []
        self.decisions: list[Decision] = []
        self.summary: list[str] = []

    def plan(self) -> None:
        analysis = self._analysis
        if analysis.whole_files:
            self.summary.append("a static library, or no --gc-sections: each file that stays keeps all that it calls")
        else:
            self._plan_helper_programs()
        self.summary += self._shrunk.summary
        self.decisions += self._shrunk.decisions
        self._plan_headers()
        for target in analysis.build.core:
            self._plan_target(target)
        self._plan_precompiled()
        kept = sum(decision.kept for decision in self.decisions if decision.facts["kind"] == "source")
        self.summary.insert(0, f"compiling {kept} of the runtime's {len(analysis.target_of)} source files")
        self._plan_third_party()

    def _plan_helper_programs(self) -> None:
        """Tools and tests link the same objects, whose unused functions may call what was left out."""
        build = self._analysis.build
        for product in build.products:
            if GC_SECTIONS not in build.link_flags(product):
                self.commands.append(
                    script.call("target_link_options", product.name, "PRIVATE", "LINKER:" + GC_SECTIONS)
                )

    def _plan_headers(self) -> None:
        folder = os.path.join(self._folder, "include")
        for name, text in self._shrunk.headers.items():
            self.edits.append(Edit(os.path.join(folder, *name.split("/")), source_bytes(text)))
        for target in self._analysis.build.core if self._shrunk.headers else ():
            self.commands.append(
                script.call("target_include_directories", target.name, "BEFORE", "PRIVATE", script.path(folder))
            )
        for (target, path), text in self._shrunk.forced_headers.items():
            header = os.path.join(self._folder, os.path.basename(path) + ".h")
            self.edits.append(Edit(header, source_bytes(text)))
            self.commands.append(script.call("opreduce_force_include", target.name, *map(script.path, (path, header))))

    def _plan_target(self, target: Target) -> None:
        analysis = self._analysis
        files = [analysis.program.files[path] for path in target.sources if path in analysis.target_of]
        left_out = [file for file in files if file not in analysis.reach.kept and not file.is_header]
        self.decisions += (self._decision(file, kept=file not in left_out) for file in files)
        self._leave_out(target, [file.path for file in left_out])
        spelling = {file: target.files[file.path] for file in files if file not in left_out}
        copies = [file for file in spelling if file in self.rewrites.changes]
        for file in copies:
            copy = os.path.join(self._folder, *analysis.relative(file).split("/"))
            self.edits.append(Edit(copy, source_bytes(self.rewrites.text_of(file))))
            arguments = (spelling[file], script.path(copy), script.path(os.path.dirname(file.path)))
            self.commands.append(script.call("opreduce_replace", target.name, *arguments))
            spelling[file] = script.path(copy)
        self._spelling |= spelling

    def _plan_precompiled(self) -> None:
        target_of, spelling = self._analysis.target_of, self._spelling
        quiet = [file for file in spelling if file in self.rewrites.changes]
        for header, owner, users in precompiled.choose(self._analysis):
            others = [name for file, name in spelling.items() if target_of[file.path] is owner and file not in users]
            self.commands.append(script.call("opreduce_precompile", owner.name, script.path(header.path), *others))
            if guests := [spelling[file] for file in users if target_of[file.path] is not owner]:
                self.commands.append(script.call("opreduce_share_precompiled", owner.name, *guests))
            quiet += users
        if quiet:
            self.commands.append(script.call("opreduce_silence", *map(spelling.__getitem__, dict.fromkeys(quiet))))

    def _plan_third_party(self) -> None:
        unused = ThirdParty(self._analysis).unused() if self._analysis.build.products else {}
        for library, paths in unused.items():
            self._leave_out(library, paths)
            subject = library.name if paths == library.sources else f"{len(paths)} files of {library.name}"
            self.decisions.append(
                Decision(subject, False, "no kept file includes its headers", facts={"kind": "library"})
            )
        self.summary.append(f"{sum(map(len, unused.values()))} third-party source files left out")

    def _leave_out(self, target: Target, paths: list[str]) -> None:
        if paths:
            self.commands.append(script.call("opreduce_leave_out", target.name, *map(script.path, paths)))
        if paths and len(paths) == len(target.sources):
            # A library needs a source.
            empty = os.path.join(
                self._folder, "empty.cc" if any(path.endswith(CXX_SUFFIXES) for path in paths) else "empty.c"
            )
            self.edits.append(Edit(empty, b"typedef int opreduce_empty;\n"))
            self.commands.append(
                f"target_sources({script.quoted(target.name)} PRIVATE {script.quoted(script.path(empty))})\n"
            )

    def _decision(self, file: File, *, kept: bool) -> Decision:
        analysis = self._analysis
        ops = sorted({analysis.kernels[item].op for item in analysis.reach.items[file] if item in analysis.kernels})
        reason = " > ".join(self._why(file)) if kept else "nothing that is kept can reach it"
        return Decision(analysis.relative(file), kept, reason, facts={"kind": "source", "ops": ops})

    def _why(self, file: File) -> Iterator[str]:
        reach = self._analysis.reach
        if file not in reach.kept:
            yield "another file includes it"
            return
        for item in chain(reach.reached, reach.kept[file]):
            kernel = self._analysis.kernels.get(item)
            yield " ".join(("the kernel", kernel.op, kernel.opsets, *kernel.tokens)) if kernel else str(item)
