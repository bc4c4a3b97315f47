"""Prints the result of a scan as a linter's lines, with a verdict for each command."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Sequence

from diffmend.cli import output
from diffmend.errors import counted
from diffmend.launches import Place
from diffmend.patchfile import IMPACTS
from diffmend.rules import RULES
from diffmend.scan import Finding, ScannedScript, Survey, Verdict

_NOT_COVERED = (
    "That leaves out your own edits, your data, and faults that nobody has found; `check` and `audit` look further."
)


class Result:
    def __init__(self, survey: Survey, file_count: int) -> None:
        self.survey = survey  # after --fix, of the mended files
        self.first_survey = survey  # from before --fix
        self.file_count = file_count
        self.fixed: dict[Path, list[str]] = {}  # the patches that --fix put into each file
        self.revert_command = ""
        self.unmet: set[str] = set()  # the patches that --fix left out, because no command meets their faults


def show(result: Result) -> None:
    survey = result.survey
    for script in survey.reported:
        if script.origin:
            caveat = ", which is not audited" if survey.is_unaudited([script]) else ""
            _say(f"{shown(script.file)}: taken for {script.origin} of {script.target}{caveat}")
    for file, reason, _ in survey.unchecked:
        _say(f"{shown(file)}: not checked: {reason}")
    for file, patches in result.fixed.items():
        _say(f"{shown(file)}: fixed {', '.join(patches)}")
    if survey.reported or survey.unchecked:
        output.say()

    asked = [verdict for verdict in survey.verdicts if verdict.is_asked]
    if survey.scripts or survey.others or not asked:
        _show_scripts(result)
    for index, verdict in enumerate(asked):
        if index or survey.scripts or survey.others:
            output.say()
        _show_verdict(verdict, result, is_last=verdict is asked[-1])


def advice(result: Result, verdict: Verdict) -> str:
    """Return the one line that a command's report ends with."""
    findings = verdict.findings
    mended = _mended(result, verdict)
    if mended and not any(finding.order <= mended[0].order for finding in findings):
        sentences = [_advice_on_earlier_runs(mended)]
        if findings:
            sentences.append(_advice_on(findings))
    elif not findings and result.survey.is_unaudited(verdict.scripts):
        sentences = ["The script is not audited, so this is no all-clear; `watch` looks at its run."]
    else:
        sentences = [_advice_on(findings)]
    _, left_out = result.survey.coverage(verdict.scripts)
    if left_out:
        sentences.append(f"That leaves out {counted(len(left_out), 'fault')} that you skip or ignore.")
    return " ".join(sentences)


def _mended(result: Result, verdict: Verdict) -> list[Finding]:
    """Return the faults that `--fix` took from this command and that have marked its earlier runs, the worst first."""
    before = [each for each in result.first_survey.verdicts if each.launch is verdict.launch]
    left = {finding.patch for finding in verdict.findings}
    gone = [finding for finding in before[0].findings if finding.patch not in left] if before else []
    return [finding for finding in gone if _once_mended(finding)]


def _once_mended(finding: Finding) -> str:
    return IMPACTS[finding.impact].once_mended if finding.impact else "judge what the fault did."


def _advice_on_earlier_runs(mended: Sequence[Finding]) -> str:
    worst = mended[0]
    if worst.certain:
        return f"A run from before the fixes met {worst.patch}, so {_once_mended(worst)}"
    doubts = [finding.patch for finding in mended if finding.label == worst.label]
    return f"If a run from before the fixes met {' or '.join(doubts)}, {_once_mended(worst)}"


def _advice_on(findings: Sequence[Finding]) -> str:
    """It goes by the worst fault, certain or not."""
    if not findings:
        return "No known fault calls for training again."
    worst = min(findings, key=lambda finding: finding.order)
    if worst.impact == "recipe" and any(each.certain and each.impact == "crash" for each in findings):
        return IMPACTS["crash"].advice.capitalize()  # there may be no model to call usable
    if worst.certain:
        return _advice_for(worst).capitalize()
    doubts = [finding.patch for finding in findings if finding.label == worst.label]
    others = sorted((finding for finding in findings if finding.label != worst.label), key=lambda each: each.order)
    text = f"If this run meets {' or '.join(doubts)}, {_advice_for(worst)}"
    # What holds otherwise can be said only if no other doubt outranks the worst certain fault.
    if others and others[0].certain and _advice_for(others[0]) != _advice_for(worst):
        text += f" If not, {_advice_for(others[0])}"
    return text


def worst_first(scripts: Sequence[ScannedScript]) -> list[tuple[ScannedScript, Finding]]:
    pairs = []
    for script in scripts:
        pairs += [(script, finding) for finding in script.findings]
    return sorted(pairs, key=lambda pair: pair[1].order)


def shown(file: Path) -> str:
    with suppress(ValueError):  # on another drive
        file = Path(os.path.relpath(file))
    return file.as_posix()


def _advice_for(finding: Finding) -> str:
    return IMPACTS[finding.impact].advice if finding.impact else "mend the script, and judge what the fault did."


def _show_scripts(result: Result) -> None:
    survey = result.survey
    scripts = [*survey.scripts, *(script for script in survey.reported if not script.origin)]
    findings = _show_findings(scripts)
    found = [verdict for verdict in survey.verdicts if not verdict.is_asked]
    for verdict in found:
        met = _faults_met(verdict.findings) or f"meets {_nothing(survey, verdict.scripts)}"
        _say(f"{_opening(verdict)}, and {met}. {advice(result, verdict)}")
    if found:
        output.say()
    if scripts:
        summary = _summary(
            findings, _nothing(survey, scripts), "Found", f" in {counted(len(scripts), 'script')}", "have"
        )
    elif result.file_count or not survey.unchecked:
        summary = f"Found no script that diffmend can check in {counted(result.file_count, 'Python file')}."
    else:
        summary = "Found no command that diffmend can check."
    if survey.unchecked:
        summary += f" {counted(len({file for file, *_ in survey.unchecked}), 'file')} not checked."
    output.say(summary)
    if survey.scripts and not findings:
        _show_coverage(survey, survey.scripts)
    _show_next_steps(result, findings)
    if findings and survey.scripts:
        how = "FILE, or scan -- COMMAND" if found else "-- COMMAND"
        output.say(f"For those that your own run meets: {output.program()} scan {how}")


def _show_verdict(verdict: Verdict, result: Result, is_last: bool) -> None:
    if verdict.launch.place.file:
        _say(_opening(verdict))
    if verdict.launch.unresolved:
        _say(f"Not resolved: {', '.join(verdict.launch.unresolved)}")
    findings = _show_findings(verdict.scripts)
    for note in verdict.notes:
        _say(f"{shown(verdict.scripts[0].file)}: note: {note}")
    if verdict.notes:
        output.say()
    output.say(_summary(findings, _nothing(result.survey, verdict.scripts), "This command meets", "", "meet"))
    if not findings:
        _show_coverage(result.survey, verdict.scripts)
    if is_last and not result.survey.scripts:
        _show_next_steps(result, [finding for _, finding in worst_first(result.survey.reported)])
    output.say(advice(result, verdict))


def _show_findings(scripts: Sequence[ScannedScript]) -> list[Finding]:
    pairs = worst_first(scripts)
    for script, each in pairs:
        label = each.label or "fault"
        _say(f"{shown(script.file)}:{each.line}: {label}: {each.message} [{each.patch}]", coloured=f" {label}:")
    if pairs:
        output.say()
    return [finding for _, finding in pairs]


def _opening(verdict: Verdict) -> str:
    return f"{_where(verdict.launch.place)}: starts {shown(verdict.scripts[0].file)}"


def _where(place: Place) -> str:
    assert place.file
    return f"{shown(place.file)}: cell {place.cell}" if place.cell else f"{shown(place.file)}:{place.line}"


def _faults_met(findings: Sequence[Finding]) -> str:
    certain = ", ".join(finding.patch for finding in findings if finding.certain)
    doubtful = ", ".join(finding.patch for finding in findings if not finding.certain)
    clauses = [f"meets {certain}" if certain else "", f"may meet {doubtful}" if doubtful else ""]
    return "; it ".join(filter(None, clauses))


def _nothing(survey: Survey, scripts: Sequence[ScannedScript]) -> str:
    return "none of the few faults that were looked for" if survey.is_unaudited(scripts) else "no known fault"


def _summary(findings: Sequence[Finding], nothing: str, opening: str, place: str, verb: str) -> str:
    certain = len([finding for finding in findings if finding.certain])
    doubtful = len(findings) - certain
    if not doubtful:
        return f"{opening} {counted(certain, 'known fault') if certain else nothing}{place}."
    if not certain:
        return f"{opening} {nothing} for certain{place}, and may {verb} {doubtful}."
    return f"{opening} {counted(certain, 'known fault')}{place}, and may {verb} {doubtful} more."


def _show_coverage(survey: Survey, scripts: Sequence[ScannedScript]) -> None:
    looked_for, left_out = survey.coverage(scripts)
    text = f"Looked for {counted(len(looked_for), 'known fault')}"
    if left_out:
        text += f", but not for {len(left_out)} that you skip or ignore"
    output.say(f"{text}. {_NOT_COVERED}")


def _show_next_steps(result: Result, findings: Sequence[Finding]) -> None:
    fixable = len([finding for finding in findings if finding.fixable])
    if fixable:
        which = "them" if 1 < fixable == len(findings) else fixable
        output.say(f"--fix mends {which}, and `revert` undoes that. `explain NAME` tells more about each.")
    behind = len([finding for finding in findings if finding.commit and not finding.fixable])
    if behind:
        faults = counted(behind, "fault")
        output.say(f"For the {faults} that upstream has mended since, run: {output.program()} rebase FILE")
    general = len([finding for finding in findings if finding.patch in RULES])
    if general:
        output.say(
            f"The general rules found {general}, for which there is no fix. `explain NAME` says what to change."
        )
    if result.unmet:
        others = counted(len(result.unmet), "fault")
        output.say(f"Left as it is: {others} that only other commands meet. Scan again when you change the command.")
    if result.revert_command:
        _say(f"To take the fixes out: {result.revert_command}")


def _say(line: str, coloured: str = "") -> None:
    """A file's name may hold a line break, and editors and scripts read the report by lines."""
    output.say("?".join(line.splitlines()), coloured)
