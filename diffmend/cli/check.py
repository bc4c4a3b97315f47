"""Looks through your data before you train.
Run it where you would run the trainer. Your training command may follow --. All other arguments go to the target's own
check; with --target, --help lists them.

example:
  diffmend check --target diffusers -- accelerate launch train.py --instance_data_dir dog --instance_prompt "a sks dog"
  diffmend check --target pyramid-flow --model_path MODEL --anno_file clips.jsonl
"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Sequence

from diffmend.cli import shared
from diffmend.cli.tools import run_tool
from diffmend.errors import UserError
from diffmend.scan import parsed_flags
from diffmend.syntax.source import Source, decode
from diffmend.system.launcher import parts_of

SHARED = "python"


def run(args: Namespace) -> int:
    words = args.words
    command = args.typed[args.typed.index("--") + 1 :] if "--" in args.typed else []
    _, script, flags = parts_of(command)
    if script:
        own = words[: len(words) - len(command)]
        words = [*own, *_as_flags(shared.path(script[0]), flags, own)]
    return run_tool("check", args.target, args.patches, args.python, words)


def _as_flags(script: Path, flags: Sequence[str], own: Sequence[str]) -> list[str]:
    """`--script`, and the value that each of its flags gets, by default too. A flag that `own` names is left to that."""
    if not script.is_file():
        raise UserError(f"there is no script {script}; run check in the folder where you would run your command")
    values = parsed_flags(Source(str(script), decode(str(script), script.read_bytes())[0]), flags)
    named = tuple(word.partition("=")[0] for word in own if word.startswith("--"))
    words = [f"--script={script}"]
    for name, value in values.items():
        if value is not None and value is not False and not f"--{name}".startswith(named):
            words.append(f"--{name}" if value is True else f"--{name}={value}")
    return words
