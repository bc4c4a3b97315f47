"""Finds the faults that upstream has mended itself, and that an old copy of its script still has.

A copy has such a fault if it still has the very statements that the fix changed, and none that the fix brought. The
finding is certain only where the functions around those statements are upstream's own, since the owner's other lines
may have mended the fault in another way.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator, Mapping

from diffmend.matching import APPLIED, PENDING, function_digest, marked_statements, unused_around
from diffmend.patchfile import Answer, Derived, Run, Target, answer, read_condition
from diffmend.planning import Unit, ignored_in, line_in
from diffmend.scan.facts import LocalRun, with_facts
from diffmend.scan.findings import Finding, doubt_about, trigger_of
from diffmend.syntax.scopes import outermost_function, top_level
from diffmend.syntax.source import Source
from diffmend.workspace import File


def _lines_by_mark(source: Source) -> dict[str, int]:
    """Of several statements with one mark, the first counts."""
    lines = {}
    with source.bounded():
        for statement in reversed(marked_statements(source.tree)):
            lines.update(dict.fromkeys(statement.marks, statement.node.lineno))
    return lines


class OldCopy:
    """`units` are our own fixes of this file, by name."""

    def __init__(self, target: Target, file: File, units: Mapping[str, Unit]) -> None:
        self.file = file
        self.units = units
        self._upstreams_functions = target.history.functions_of(file.upstream_path)
        self._digest = lru_cache(maxsize=None)(function_digest)
        self._lacking: list[tuple[Derived, list[int]]] = []  # each with the lines of its statements in the base
        candidates = list(target.history.derived(file.upstream_path))
        if not (candidates and file.base) or target.history.is_pinned(file.upstream_path, file.base.text):
            return
        line_of = _lines_by_mark(file.base)
        marks, ignored = set(line_of), ignored_in(file.text)
        for derived in candidates:
            shown = [evidence for evidence in derived.evidence if evidence.is_in(marks, file.base.code)]
            if not shown or derived.fix.name in ignored or self._is_left_to_patch(derived):
                continue
            lines = [line_of[mark] for mark in shown[0].faulty]
            if self._is_used(file.base, lines):
                self._lacking.append((derived, lines))

    def findings(self, local: LocalRun | None = None) -> Iterator[Finding]:
        """With the run of a command, only what it may meet counts."""
        for derived, lines in self._lacking:
            assert self.file.base
            fix, code = derived.fix, self.file.base.code
            conditions = [fix.when] if fix.when else []
            if local:
                run = with_facts(conditions, local)
                met = answer(read_condition(fix.when), run) if fix.when else Answer(None)
                sentences = [fix.harm, *doubt_about(met, run)]
            else:
                met = Answer(True)
                sentences = [fix.harm, *trigger_of(conditions, Run({}, code))]
            if met.holds is False:
                continue
            is_unedited = self._is_unedited(self.file.base, lines)
            if not is_unedited:
                sentences.append("This copy may have it: it has the faulty lines, among edits of your own.")
            sentences.append(f"Upstream mended it in {derived.release}, with commit {fix.commit}.")
            unit = self.units.get(fix.patch)
            yield Finding(
                patch=fix.name,
                severity=fix.severity,
                impact=fix.impact,
                line=line_in(self.file.text, self.file.base.text, min(lines)) if self.file.edits else min(lines),
                message=" ".join(sentences),
                certain=bool(met.holds) and is_unedited,
                fixable=bool(unit and unit.goes_in),
                commit=fix.commit,
                release=derived.release,
            )

    def _is_left_to_patch(self, derived: Derived) -> bool:
        """Whether our own patch has mended this fault, or else reports just this fault."""
        unit = self.units.get(derived.fix.patch)
        if derived.fix.patch in self.file.digests or (unit and unit.state == APPLIED):
            return True
        return bool(unit and derived.is_whole_patch and unit.state == PENDING)

    def _is_used(self, base: Source, lines: list[int]) -> bool:
        scopes = [top_level(base).innermost(line) for line in lines]
        return self.file.is_stock or not all(unused_around(base, scope) for scope in scopes)

    def _is_unedited(self, base: Source, lines: list[int]) -> bool:
        """The script's `main` counts too, since it hands every other function its values."""
        if self.file.is_stock:
            return True
        top = top_level(base)
        mains = [scope.line for scope in top.inner if scope.own_name == "main"]
        functions = {outermost_function(top, line) for line in [*lines, *mains]}
        return all(each and self._digest(each.node) in self._upstreams_functions for each in functions)
