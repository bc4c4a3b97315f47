"""How a scan is shown: as a linter's lines, as JSON and as SARIF."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence
from urllib.parse import quote

from diffmend import __version__
from diffmend.cli import output
from diffmend.patchfile import SEVERITIES
from diffmend.scan import Finding, Script, Unchecked


class Result(NamedTuple):
    scripts: list[Script]
    unchecked: list[Unchecked]
    fixed: dict[Path, list[str]]  # the patches that --fix put into each file
    undoing: list[str]  # the commands that take them out
    unmet: set[str]  # the patches that --fix left out, as the command does not meet their faults


def _say(line: str) -> None:
    """A file's name may hold a line break, and editors and scripts read the report by lines."""
    output.say("?".join(line.splitlines()))


def _shown(file: Path) -> str:
    with suppress(ValueError):  # on another drive
        file = Path(os.path.relpath(file))
    return file.as_posix()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _worst_first(scripts: Sequence[Script]) -> list[tuple[Script, Finding]]:
    pairs = ((script, finding) for script in scripts for finding in script.findings)
    return sorted(pairs, key=lambda pair: (SEVERITIES.index(pair[1].severity), not pair[1].certain))


def show(result: Result, files: int, is_command: bool) -> None:
    scripts, unchecked = result.scripts, result.unchecked
    for script in scripts:
        _say(f"{_shown(script.file)}: taken for {script.origin} of {script.target}")
    for file, reason in unchecked:
        _say(f"{_shown(file)}: not checked: {reason}")
    for file, patches in result.fixed.items():
        _say(f"{_shown(file)}: fixed {', '.join(patches)}")
    pairs = _worst_first(scripts)
    if scripts or unchecked:
        output.say()
    for script, each in pairs:
        _say(f"{_shown(script.file)}:{each.line}: {each.severity or 'fault'}: {each.message} [{each.patch}]")
    left = f" {_counted(len(unchecked), 'file')} not checked." * bool(unchecked)
    if not scripts:
        output.say(f"Found no script that diffmend can check in {_counted(files, 'Python file')}.{left}")
        return
    sure, fixable = sum(each.certain for _, each in pairs), sum(each.fixable for _, each in pairs)
    count = _counted(sure, "known fault") if sure else "no known fault" + " for certain" * bool(pairs)
    head = f"This command meets {count}" if is_command else f"Found {count} in {_counted(len(scripts), 'script')}"
    doubt = f", and may {'meet' if is_command else 'have'} {len(pairs) - sure}{' more' * bool(sure)}"
    output.say(f"{chr(10) * bool(pairs)}{head}{doubt * (sure < len(pairs))}.{left}")
    if fixable:
        output.say(f"--fix mends {'them' if fixable == len(pairs) > 1 else fixable}, and `revert` undoes that.")
    if pairs and not is_command:
        output.say(f"For those that your own run meets: {output.program()} scan -- COMMAND")
    if result.unmet:
        others = _counted(len(result.unmet), "fault")
        output.say(f"Left as it is: {others} that only other commands meet. Scan again when you change the command.")
    for command in result.undoing:
        _say(f"To take the fixes out: {command}")


def as_json(result: Result, was_fixing: bool) -> dict[str, object]:
    listed = [
        {
            "file": _shown(script.file),
            "target": script.target,
            "origin": script.origin,
            "findings": [finding._asdict() for finding in script.findings],
        }
        for script in result.scripts
    ]
    unchecked = [{"file": _shown(file), "reason": why} for file, why in result.unchecked]
    fixed = [{"file": _shown(file), "patches": patches} for file, patches in result.fixed.items()]
    return {"scripts": listed, "unchecked": unchecked, **({"fixed": fixed} if was_fixing else {})}


def as_sarif(result: Result) -> dict[str, object]:
    def at(file: Path, line: int) -> list[object]:
        address = quote(os.fsencode(_shown(file)))
        return [{"physicalLocation": {"artifactLocation": {"uri": address}, "region": {"startLine": line}}}]

    def text(message: str) -> dict[str, str]:
        """Braces and brackets would be taken for placeholders and links."""
        return {"text": message.translate({ord("{"): "{{", ord("}"): "}}", ord("["): "\\[", ord("]"): "\\]"})}

    results = [
        {
            "ruleId": f"{script.target}/{each.patch}",
            "level": "error" if each.certain else "warning",
            "message": text(each.message),
            "locations": at(script.file, each.line),
            "properties": {"severity": each.severity, "origin": script.origin},
        }
        for script, each in _worst_first(result.scripts)
    ]
    notes = [
        {"level": "note", "message": text(f"Not checked: {why}"), "locations": at(file, 1)}
        for file, why in result.unchecked
    ]
    rules = [{"id": name} for name in dict.fromkeys(str(each["ruleId"]) for each in results)]
    run = {
        "tool": {"driver": {"name": "diffmend", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
