"""`diffmend check` runs the target's tool that looks through the user's data.

Where a training command follows `--`, the tool gets the values that the script's own parser would give its flags.
"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Sequence

from diffmend.cli import commands
from diffmend.cli.tools import run_tool
from diffmend.errors import UserError
from diffmend.scan import parsed_flags
from diffmend.syntax.source import Source, decode
from diffmend.system.launcher import parts_of


def run(args: Namespace) -> int:
    command = parts_of(args.words)
    words = args.words
    if command.script:
        words = _as_flags(commands.path(command.script), command.flags, args.tool_arguments)
    return run_tool(args, [*args.tool_arguments, *words])


def _as_flags(script: Path, flags: Sequence[str], given: Sequence[str]) -> list[str]:
    """Return `--script`, and every flag of the script with its value. A flag that is `given` to the tool itself wins."""
    if not script.is_file():
        raise UserError(f"there is no script {script}; run check in the folder where you would run your command")
    text, _ = decode(str(script), script.read_bytes())
    given_flags = tuple(word.partition("=")[0] for word in given if word.startswith("--"))
    words = [f"--script={script}"]
    for name, value in parsed_flags(Source(str(script), text), flags).items():
        if value is None or value is False or f"--{name}".startswith(given_flags):
            continue
        words.append(f"--{name}" if value is True else f"--{name}={value}")
    return words
