"""Plans what a build compiles: files left out, copies, merged sources and precompiled headers."""

import os
from collections.abc import Callable, Collection, Iterable

from opreduce.cmake import merging, precompiled, products, script
from opreduce.cmake.analysis import Analysis
from opreduce.cmake.copies import Copies, include_name
from opreduce.cmake.description import Target
from opreduce.cmake.edits import Edits
from opreduce.cmake.families import Family, families
from opreduce.cmake.scripts.fresh import digest
from opreduce.cmake.step import Compiled
from opreduce.cmake.third_party import ThirdParty
from opreduce.cmake.units import Unit, has_own_flags
from opreduce.core.files import source_bytes
from opreduce.core.plan import Decision, Edit
from opreduce.cpp.file import File
from opreduce.cpp.item import Item
from opreduce.cpp.rewrite import Change
from opreduce.cpp.tokens import BOM

THIRD_PARTY, MERGING, PRECOMPILED = "third_party", "merging", "precompiled_headers"
PROVIDERS = "providers"
STEPS = (THIRD_PARTY, MERGING, PRECOMPILED, PROVIDERS)
_LEFT_OUT = "left out"


def _steps_not_taken(analysis: Analysis, skipped: Collection[str]) -> dict[str, str]:
    """For each step, the words that follow "skipped"; none if it is taken."""
    build = analysis.build
    reasons = {THIRD_PARTY: "", MERGING: "", PRECOMPILED: precompiled.reason_to_skip(build)}
    if analysis.kept.third_party:
        reasons[THIRD_PARTY] = " after a failed link"
    elif users := [one.name for one in build.unchecked if len(build.linked_by(one)) > 1]:
        reasons[THIRD_PARTY] = f", since the link of {users[0]} would not fail for a missing symbol"
    if build.why_no_launchers or not build.toolchain.joins_objects:
        reasons[MERGING] = ", since a compile that it broke could not be repaired"
    return reasons | dict.fromkeys(skipped, " on request")


class Sources:
    """`skipped` names the steps not to take. Only files with the same `kind_of`, other than None, are merged."""

    def __init__(
        self,
        analysis: Analysis,
        changes: Iterable[Change],
        folder: str,
        skipped: Collection[str],
        kind_of: Callable[[File], str | None] = lambda file: "",
        has_third_party: bool = True,
    ) -> None:
        self._analysis, self._build, self._kind_of = analysis, analysis.build, kind_of
        self._third_party, self._edits = ThirdParty(analysis), Edits(folder)
        self._why_not = _steps_not_taken(analysis, skipped)
        self.decisions: list[Decision] = []
        self.summary: list[str] = []

        planned = [unit for target in self._build.core for unit in self._units_of(target)]
        kept = list(dict.fromkeys(file for unit in planned for file in unit.members))
        self.summary.append(f"compiling {len(kept)} of the runtime's {len(analysis.target_of)} source files")
        for library, paths in analysis.left_out.items():
            self._edits.leave_out(library, paths)
            count = len(library.sources)
            self.summary.append(
                f"{PROVIDERS}: compiling {count - len(paths)} of the {count} source files of {library.name}"
            )
        self._headers = self._choose_precompiled(planned)
        self._copies = Copies(analysis, [*changes, *self._without_byte_order_marks()], kept, folder)
        self._edits.texts.update(self._copies.texts())
        units = {unit: self._placed(unit) for unit in planned}
        for header in self._headers:
            self._precompile(header, units)
        if has_third_party:
            self._plan_third_party()
        self._note_merged()
        edited = self._edits.targets
        if not self._build.why_no_launchers:
            names = (name for name, one in self._build.targets.items() if one in edited)
            self._edits.call("opreduce_repair_compiles", *names)
        links = products.link_commands(self._build, edited, has_dead_references=not analysis.whole_files)
        self.commands = [*self._edits.commands, *links]

    @property
    def edits(self) -> list[Edit]:
        return [Edit(path, source_bytes(text)) for path, text in self._edits.texts.items()]

    @property
    def compiled(self) -> Compiled:
        edited = dict.fromkeys(self._edits.left_out, _LEFT_OUT)
        for path in self._copies.changes:
            edited[path] = digest(source_bytes(self._edits.texts[self._copies.path_of(path)]))
        folders = tuple(f"{one.owner.name}.dir" for one in self._headers)
        return Compiled(self._edits.stands_for, folders, edited, is_as_it_was=False)

    def source_decisions(self, name_of: Callable[[Item], str] = str) -> list[tuple[File, Decision]]:
        """For each source file, a chain of uses that keeps it."""
        analysis = self._analysis
        return [(analysis.program.files[path], analysis.decision(path, name_of)) for path in analysis.target_of]

    def _is_kept(self, file: File) -> bool:
        return file in self._analysis.reach.kept or file.is_header

    def _units_of(self, target: Target) -> list[Unit]:
        analysis = self._analysis
        files = [analysis.program.files[path] for path in target.sources if path in analysis.target_of]
        self._edits.leave_out(target, [file.path for file in files if not self._is_kept(file)])

        def kind_of(file: File) -> str | None:
            is_plain = analysis.can_rewrite(file) and not has_own_flags(target, file.path)
            if self._why_not[MERGING] or target.properties["UNITY_BUILD"] or not is_plain:
                return None
            kind = self._kind_of(file)
            # A merged file is linked whenever one of the others is, and its start-up code would then run.
            return None if kind is None or analysis.reach.side_effects(file) else kind

        groups = merging.groups(analysis.meetings, list(filter(self._is_kept, files)), kind_of)
        return [Unit(target, group) for group in groups]

    def _placed(self, unit: Unit) -> str:
        """Puts the unit's source in its target, and returns its path."""
        first, *others = (file.path for file in unit.members)
        path = self._edits.source_for(unit.members, self._analysis.meetings, self._copies.path_of)
        self._edits.remove(unit.target, others)
        if path != first:
            self._edits.replace(unit.target, first, path)
        return path

    def _note_merged(self) -> None:
        merged = {path: members for path, members in self._edits.stands_for.items() if len(members) > 1}
        for path, members in merged.items():
            names = ", ".join(os.path.basename(original) for _, original in members)
            self.decisions.append(Decision(self._analysis.relative(path), True, names, facts={"kind": "merged"}))
        done = f"{sum(map(len, merged.values()))} files in {len(merged)} units" if merged else "matched nothing"
        self.summary.append(f"{MERGING}: {'skipped' + self._why_not[MERGING] if self._why_not[MERGING] else done}")

    def _choose_precompiled(self, units: list[Unit]) -> list[precompiled.Precompiled]:
        reason = self._why_not[PRECOMPILED]
        chosen = [] if reason else precompiled.choose(self._analysis, units)
        names = ", ".join(os.path.basename(one.header.path) for one in chosen) or "matched nothing"
        self.summary.append(f"{PRECOMPILED}: {'skipped' + reason if reason else names}")
        return chosen

    def _without_byte_order_marks(self) -> list[Change]:
        """After a byte order mark, GCC forgets a precompiled header's `#pragma once`. A copy has no mark."""
        seen = (file.source for one in self._headers for file in self._analysis.program.files_in(one.header.sees))
        return [Change(source, 0, 0) for source in seen if source.text.startswith(BOM)]

    def _precompile(self, chosen: precompiled.Precompiled, paths: dict[Unit, str]) -> None:
        edits, owner = self._edits, chosen.owner
        header = os.path.join(edits.folder, "precompiled", f"{owner.name}.h")
        edits.texts[header] = f"#include {include_name(self._copies.path_of(chosen.header.path))}\n"
        spelt = {unit: script.path(path) for unit, path in paths.items()}
        others = [path for unit, path in spelt.items() if unit.target is owner and unit not in chosen.users]
        edits.call("opreduce_precompile", owner.name, script.path(header), *others)
        if guests := [spelt[unit] for unit in chosen.users if unit.target is not owner]:
            edits.call("opreduce_share_precompiled", owner.name, *guests)
        seen = list(self._analysis.program.files_in(chosen.header.sees))
        texts = [*(file.source.text for file in seen), *self._third_party.texts_included_by(seen)]
        if self._build.is_gcc and (warnings := precompiled.silenced_warnings(texts)):
            options = ";".join(f"-Wno-{name}" for name in warnings)
            edits.call("opreduce_add_options", owner.name, options, *map(spelt.__getitem__, chosen.users))
        for unit in chosen.users:
            edits.stands_for.setdefault(paths[unit], [(paths[unit], paths[unit])])
            edits.targets.add(unit.target)

    def _plan_third_party(self) -> None:
        reason = self._why_not[THIRD_PARTY]
        unused = {} if reason else self._third_party.unused()
        # The stand-in must wait for the generated file, which Visual Studio and Xcode cannot be told.
        repeated = {} if reason or self._build.why_no_launchers else self._third_party.repeated()
        compiled = {}
        for library in self._third_party.libraries:
            self._leave_out_of(library, unused.get(library, []), "no kept code uses it")
            compiled[library] = [path for path in library.sources if path not in unused.get(library, ())]
        for target in self._build.targets.values():
            if target not in self._build.core:
                self._plan_stand_ins(target, compiled.get(target, target.sources), repeated.get(target, []))
        for family in () if reason or self._why_not[MERGING] else families(self._analysis, compiled):
            self._merge_family(family)
        count = sum(map(len, (*unused.values(), *repeated.values())))
        done = f"{count} source files left out" if count else "matched nothing"
        self.summary.append(f"{THIRD_PARTY}: {'skipped' + reason if reason else done}")

    def _leave_out_of(self, library: Target, paths: list[str], reason: str) -> None:
        self._edits.leave_out(library, paths)
        if paths:
            subject = library.name if paths == library.sources else f"{len(paths)} files of {library.name}"
            self.decisions.append(Decision(subject, False, reason, facts={"kind": "library"}))

    def _plan_stand_ins(self, library: Target, paths: list[str], repeated: list[str]) -> None:
        """A source outside the core may be generated. Its stand-in waits for it, and for the headers made with it."""
        for number, path in enumerate(paths):
            if path in repeated:
                new = self._edits.empty_source(f"_{library.name}_{number}.cc")
                self._edits.left_out.append(path)
                reason = "another library compiles it too"
                self.decisions.append(Decision(self._analysis.relative(path), False, reason, facts={"kind": "library"}))
            elif path in self._copies.changes and path not in self._analysis.target_of:
                new = self._copies.path_of(path)
                self._edits.stands_for[new] = [(new, path)]
            else:
                continue
            self._edits.replace(library, path, new)
            self._edits.call("opreduce_wait_for", library.name, script.path(new), script.path(path))

    def _merge_family(self, family: Family) -> None:
        """The first library takes all the sources. It and the others then link one another."""
        host, *others = family.libraries
        for group in family.groups:
            path = self._edits.source_for(group, family.meetings, lambda path: path)
            if path not in family.libraries[host]:
                self._edits.add(host, path)
        alone = {group[0].path for group in family.groups if len(group) == 1}
        self._edits.remove(host, [path for path in family.libraries[host] if path not in alone])
        for library in others:
            self._edits.remove(library, family.libraries[library])
            self._edits.call("opreduce_link_both_ways", host.name, library.name)
