"""Prints what `rebase` has made, and what is left to the user."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from diffmend.cli import output, shared
from diffmend.errors import counted, quoted
from diffmend.patchfile import Target
from diffmend.rebase import Version
from diffmend.scan import Finding, FlagChanges
from diffmend.syntax.source import decode


@dataclass
class Result:
    old_file: Path
    new_file: Path
    target: Target
    path: str  # upstream's
    origin: Version
    pinned: Version
    conflicts: list[int]  # their lines
    fixed: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # those that are left
    flags: FlagChanges = field(init=False)

    @property
    def text(self) -> str:
        return decode(self.new_file.name, self.new_file.read_bytes())[0]

    @property
    def needs(self) -> str:
        """The release of upstream that the script asks for, or else that of the pin."""
        call = self.target.version_check
        asked = call and re.search(rf"(?m)^{re.escape(call)}\(\"(.*)\"\)", self.pinned.text)
        return (
            f"{self.target.name} {asked[1]} or later" if asked else f"{self.target.name} at the pin {self.pinned.name}"
        )


def show(result: Result, args: Namespace) -> None:
    commands = _next_commands(result, shared.catalog_options(args))
    if args.json:
        output.document(_fields(result, commands))
        return
    new = result.new_file
    output.say(f"{result.old_file}: a copy of {result.path}, nearest to {result.origin.name}")
    rest = counted(len(result.conflicts), "conflict") if result.conflicts else f"{len(result.fixed)} of our fixes"
    output.say(f"Wrote {new}: {result.pinned.name} with your edits, and {rest}.")
    for line in result.conflicts:
        output.say(f"{new}:{line}: conflict", coloured=" conflict")
    for each in result.findings:
        output.say(f"{new}:{each.line}: {each.label}: {each.message} [{each.patch}]", coloured=f" {each.label}:")
    output.say(f"\nIt needs {result.needs}.")
    _show_flags(result.flags)
    opening = "Settle what stands between the markers. Then apply the fixes, and" if result.conflicts else "Next,"
    output.say(f"\n{opening} try it:\n" + "\n".join(f"  {command}" for command in commands))


def _show_flags(flags: FlagChanges) -> None:
    if flags.removed:
        output.say(f"Flags that are gone: {', '.join(flags.removed)}")
    if flags.added:
        output.say(f"New flags: {', '.join(flags.added)}")
    for flag, (old, new) in flags.defaults.items():
        output.say(f"The default of {flag} was {old!r}, and is {new!r}.")


def _next_commands(result: Result, options: str) -> list[str]:
    target, file = result.target, quoted(result.new_file)
    where = f"--target {target.name} --file {file} --as {result.path}"
    commands = [f"apply {where}"] if result.conflicts else []
    commands.append(f"audit {where}" if target.audits(result.path) else f"verify {where}")
    return [f"{output.program()} {command}{options}" for command in commands]


def _fields(result: Result, commands: list[str]) -> dict[str, object]:
    flags = result.flags
    defaults = {flag: {"old": old, "new": new} for flag, (old, new) in flags.defaults.items()}
    return {
        "file": result.old_file.as_posix(),
        "written": result.new_file.as_posix(),
        "target": result.target.name,
        "origin": result.path,
        "from": result.origin.name,
        "onto": result.pinned.name,
        "conflicts": result.conflicts,
        "fixed": result.fixed,
        "findings": [finding.fields for finding in result.findings],
        "needs": result.needs,
        "flags": {"removed": flags.removed, "added": flags.added, "defaults": defaults},
        "next": commands,
    }
