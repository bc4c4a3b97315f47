"""Renders the result of a scan: as a linter's lines, as JSON, and as SARIF."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence
from urllib.parse import quote

from diffmend import __version__
from diffmend.cli import output
from diffmend.errors import counted
from diffmend.patchfile import SEVERITIES
from diffmend.scan import Finding, ScannedScript, Unchecked

# In a SARIF message, braces would be taken for placeholders, and brackets for links.
_SARIF_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]"})


class Result(NamedTuple):
    scripts: list[ScannedScript]
    unchecked: list[Unchecked]
    fixed: dict[Path, list[str]]  # the patches that --fix put into each file
    revert_commands: list[str]
    unmet: set[str]  # the patches that --fix left out, because the command does not meet their faults


def show(result: Result, file_count: int, is_command: bool) -> None:
    for script in result.scripts:
        _say(f"{_shown(script.file)}: taken for {script.origin} of {script.target}")
    for file, reason in result.unchecked:
        _say(f"{_shown(file)}: not checked: {reason}")
    for file, patches in result.fixed.items():
        _say(f"{_shown(file)}: fixed {', '.join(patches)}")
    if result.scripts or result.unchecked:
        output.say()
    findings = []
    for script, each in _worst_first(result.scripts):
        _say(f"{_shown(script.file)}:{each.line}: {each.severity or 'fault'}: {each.message} [{each.patch}]")
        findings.append(each)
    if findings:
        output.say()

    if result.scripts:
        summary = _summary(findings, len(result.scripts), is_command)
    else:
        summary = f"Found no script that diffmend can check in {counted(file_count, 'Python file')}."
    if result.unchecked:
        summary += f" {counted(len(result.unchecked), 'file')} not checked."
    output.say(summary)
    _show_advice(result, findings, is_command)


def as_json(result: Result, was_fixing: bool) -> dict[str, object]:
    scripts = []
    for file, target, origin, findings in result.scripts:
        listed = [finding._asdict() for finding in findings]
        scripts.append({"file": _shown(file), "target": target, "origin": origin, "findings": listed})
    fields: dict[str, object] = {"scripts": scripts}
    fields["unchecked"] = [{"file": _shown(file), "reason": reason} for file, reason in result.unchecked]
    if was_fixing:
        fields["fixed"] = [{"file": _shown(file), "patches": patches} for file, patches in result.fixed.items()]
    return fields


def as_sarif(result: Result) -> dict[str, object]:
    results, rules = [], {}
    for script, finding in _worst_first(result.scripts):
        rule = f"{script.target}/{finding.patch}"
        rules[rule] = {"id": rule}
        level = "error" if finding.certain else "warning"
        properties = {"severity": finding.severity, "origin": script.origin}
        entry = _sarif_entry(level, finding.message, script.file, finding.line)
        results.append({"ruleId": rule, **entry, "properties": properties})
    notes = [_sarif_entry("note", f"Not checked: {reason}", file, 1) for file, reason in result.unchecked]
    run = {
        "tool": {"driver": {"name": "diffmend", "version": __version__, "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _sarif_entry(level: str, message: str, file: Path, line: int) -> dict[str, object]:
    place = {"artifactLocation": {"uri": quote(os.fsencode(_shown(file)))}, "region": {"startLine": line}}
    text = message.translate(_SARIF_ESCAPES)
    return {"level": level, "message": {"text": text}, "locations": [{"physicalLocation": place}]}


def _summary(findings: list[Finding], script_count: int, is_command: bool) -> str:
    certain = len([finding for finding in findings if finding.certain])
    doubtful = len(findings) - certain
    if certain:
        faults = counted(certain, "known fault")
    elif doubtful:
        faults = "no known fault for certain"
    else:
        faults = "no known fault"
    text = f"This command meets {faults}" if is_command else f"Found {faults} in {counted(script_count, 'script')}"
    if doubtful:
        text += f", and may meet {doubtful}" if is_command else f", and may have {doubtful}"
        if certain:
            text += " more"
    return text + "."


def _show_advice(result: Result, findings: list[Finding], is_command: bool) -> None:
    fixable = len([finding for finding in findings if finding.fixable])
    if fixable > 1 and fixable == len(findings):
        output.say("--fix mends them, and `revert` undoes that.")
    elif fixable:
        output.say(f"--fix mends {fixable}, and `revert` undoes that.")
    if findings and not is_command:
        output.say(f"For those that your own run meets: {output.program()} scan -- COMMAND")
    if result.unmet:
        others = counted(len(result.unmet), "fault")
        output.say(f"Left as it is: {others} that only other commands meet. Scan again when you change the command.")
    for command in result.revert_commands:
        _say(f"To take the fixes out: {command}")


def _worst_first(scripts: Sequence[ScannedScript]) -> list[tuple[ScannedScript, Finding]]:
    pairs = []
    for script in scripts:
        pairs += [(script, finding) for finding in script.findings]
    return sorted(pairs, key=lambda pair: (SEVERITIES.index(pair[1].severity), not pair[1].certain))


def _say(line: str) -> None:
    """A file's name may hold a line break, and editors and scripts read the report by lines."""
    output.say("?".join(line.splitlines()))


def _shown(file: Path) -> str:
    with suppress(ValueError):  # on another drive
        file = Path(os.path.relpath(file))
    return file.as_posix()
