"""How a scan is shown: as a linter's lines, as JSON and as SARIF."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Sequence, Tuple
from urllib.parse import quote

from diffmend import __version__
from diffmend.cli import output
from diffmend.patchfile import SEVERITIES
from diffmend.scan import Finding, Script, Unchecked

Fixed = Sequence[Tuple[Script, str]]  # each script as it was before --fix, and the command that undoes that


def _shown(file: Path) -> str:
    with suppress(ValueError):  # on another drive
        file = Path(os.path.relpath(file))
    return file.as_posix()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _worst_first(scripts: Sequence[Script]) -> list[tuple[Script, Finding]]:
    pairs = ((script, finding) for script in scripts for finding in script.findings)
    return sorted(pairs, key=lambda pair: (SEVERITIES.index(pair[1].severity), not pair[1].certain))


def _mended(fixed: Fixed) -> dict[str, list[str]]:
    names = {_shown(script.file): [each.patch for each in script.findings if each.fixable] for script, _ in fixed}
    return {file: patches for file, patches in names.items() if patches}


def show(
    scripts: Sequence[Script], unchecked: Sequence[Unchecked], fixed: Fixed, files: int, is_command: bool
) -> None:
    for script in scripts:
        output.say(f"{_shown(script.file)}: taken for {script.origin} of {script.target}")
    for file, reason in unchecked:
        output.say(f"{_shown(file)}: not checked: {reason}")
    for name, patches in _mended(fixed).items():
        output.say(f"{name}: fixed {', '.join(patches)}")
    pairs = _worst_first(scripts)
    if scripts or unchecked:
        output.say()
    for script, each in pairs:
        output.say(f"{_shown(script.file)}:{each.line}: {each.severity or 'fault'}: {each.message} [{each.patch}]")
    if not scripts:
        output.say(f"Found no script that diffmend knows in {_counted(files, 'Python file')}.")
        return
    sure, fixable = sum(each.certain for _, each in pairs), sum(each.fixable for _, each in pairs)
    count = _counted(sure, "known fault") if sure else "no known fault" + " for certain" * bool(pairs)
    head = f"This command meets {count}" if is_command else f"Found {count} in {_counted(len(scripts), 'script')}"
    doubt = f", and may {'meet' if is_command else 'have'} {len(pairs) - sure}{' more' * bool(sure)}"
    left = f" {_counted(len(unchecked), 'file')} not checked." * bool(unchecked)
    output.say(f"{chr(10) * bool(pairs)}{head}{doubt * (sure < len(pairs))}.{left}")
    if fixable:
        output.say(f"--fix mends {'them' if fixable == len(pairs) > 1 else fixable}, and `revert` undoes that.")
    if pairs and not is_command:
        output.say(f"For those that your own run meets: {output.program()} scan -- COMMAND")
    for command in dict.fromkeys(command for _, command in fixed):
        output.say(f"To take the fixes out: {command}")


def as_json(scripts: Sequence[Script], unchecked: Sequence[Unchecked], fixed: Fixed) -> dict[str, object]:
    mended = _mended(fixed)
    listed = [
        {
            "file": _shown(script.file),
            "target": script.target,
            "origin": script.origin,
            "findings": [finding._asdict() for finding in script.findings],
            **({"fixed": mended.get(_shown(script.file), [])} if fixed else {}),
        }
        for script in scripts
    ]
    return {"scripts": listed, "unchecked": [{"file": _shown(file), "reason": why} for file, why in unchecked]}


def as_sarif(scripts: Sequence[Script], unchecked: Sequence[Unchecked], fixed: Fixed) -> dict[str, object]:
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
        for script, each in _worst_first(scripts)
    ]
    notes = [
        {"level": "note", "message": text(f"Not checked: {why}"), "locations": at(file, 1)} for file, why in unchecked
    ]
    rules = [{"id": name} for name in dict.fromkeys(str(result["ruleId"]) for result in results)]
    run = {
        "tool": {"driver": {"name": "diffmend", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
