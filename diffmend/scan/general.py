"""Turns what the general rules see in one file into findings. It may be a known script or any other trainer."""

from __future__ import annotations

from pathlib import Path
from typing import Collection

from diffmend.errors import Conflict
from diffmend.patchfile import Run, answer, read_condition
from diffmend.planning import Selection, ignored_in
from diffmend.rules import RULES, hits_in
from diffmend.scan.facts import LocalRun, with_facts
from diffmend.scan.findings import Finding, doubt_about, trigger_of
from diffmend.syntax.source import Source, decode
from diffmend.workspace import Tree, module_with_the_flags


class AnyTrainer:
    """`covered` names the faults that the file's patches and history speak of, which no rule reports again."""

    def __init__(self, source: Source, selection: Selection, covered: Collection[str] = ()) -> None:
        self.source = source
        names = selection.among(RULES) - ignored_in(source.text)
        rules = [rule for rule in RULES.values() if rule.name in names and set(covered).isdisjoint(rule.covered_by)]
        self._hits = hits_in(source, rules)

    def findings(self, local: LocalRun | None = None) -> list[Finding]:
        """With the run of a command, only what that may meet counts."""
        findings = []
        for rule, hit in self._hits:
            run = with_facts([hit.when], local) if local else Run({}, self.source.code)
            met = answer(read_condition(hit.when), run)
            if met.holds is False:
                continue
            sentences = doubt_about(met, run) if local else trigger_of([hit.when], run)
            message = " ".join([hit.harm or rule.harm, *sentences])
            is_certain = bool(met.holds) or not local
            findings.append(
                Finding(rule.name, rule.severity, rule.impact, hit.node.lineno, message, is_certain, False)
            )
        return sorted(findings, key=lambda finding: (finding.order, finding.line))


def unknown_trainer(file: Path, selection: Selection) -> AnyTrainer | None:
    """Return None for a file that cannot be read or parsed."""
    path = file.resolve()
    try:
        text, _ = decode(path.name, Tree(path.parent).read(path.name) or b"")
        source = Source(path.name, text)
        source.tree  # noqa: B018 (a file that does not parse must not pass for one without findings)
        source.flags_module = module_with_the_flags(path, source)
        return AnyTrainer(source, selection)
    except Conflict:
        return None
