"""Finds the Python script that a command starts.

The fixes reach Python through its environment. Wherever they might not arrive, the stock script would run without a
word, so a command is refused unless its script can be seen and nothing on the way drops that environment.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import UserError
from diffmend.launches import NotUnderstood, read_text, simple_commands
from diffmend.system.launcher import program_name

_PYTHON = r"python[\d.]*|py"
_LAUNCHERS = rf"{_PYTHON}|torchrun|accelerate|accelerate-launch|deepspeed"
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
# These start their command with another environment, or on another machine.
_ISOLATING = ("sudo", "su", "ssh", "docker", "podman", "singularity", "apptainer", "kubectl", "sbatch", "tmux")
# In a shell script, these neither start Python nor change the folder or the environment.
_HARMLESS = (
    "set",
    "echo",
    "printf",
    "mkdir",
    "date",
    "sleep",
    "tee",
    "wait",
    "ulimit",
    "nvidia-smi",
    "pwd",
    "dirname",
)
_ASSIGNMENT = re.compile(r"\w+=")
_ADVICE = "put `run` before the Python command itself, as in `run --target NAME -- python train.py`, or use apply"


class Script(NamedTuple):
    path: str  # as the command spells it
    at: int | None  # its place in the command, unless a shell script or `-m` names it


def script_of(words: Sequence[str]) -> Script:
    shell_script = _shell_script(words)
    if shell_script:
        return Script(_started_by(shell_script), None)
    return _named_in(words)


def is_python(word: str) -> bool:
    return bool(re.fullmatch(_PYTHON, program_name(word)))


def is_launcher(word: str) -> bool:
    return bool(re.fullmatch(_LAUNCHERS, program_name(word)))


def _named_in(words: Sequence[str]) -> Script:
    for at, word in enumerate(words):
        before = words[:at]
        if word.endswith(".py") and not word.startswith("-") and not _ASSIGNMENT.match(word):
            _refuse_to_lose_the_fixes(before)
            return Script(word, at)
        module = word.replace(".", "/") + ".py"
        if {"-m", "--module"}.intersection(before) and os.path.isfile(module):
            _refuse_to_lose_the_fixes(before)
            return Script(module, None)
    program = program_name(re.split(r"[=\s]", words[0])[0])
    raise UserError(f"cannot see which Python script this `{program}` command starts; {_ADVICE}")


def _refuse_to_lose_the_fixes(launcher: Sequence[str]) -> None:
    """`launcher` holds the words before the script."""
    for at, word in enumerate(launcher):
        program, following = program_name(word), launcher[at + 1 :]
        if _overwrites_path(word):
            raise UserError("that PYTHONPATH would drop the fixes; set it before diffmend, which adds to it")
        if is_python(word) and any(re.fullmatch(r"-[a-zA-Z]*[IES][a-zA-Z]*", flag) for flag in _flags(following)):
            raise UserError("with -I, -E or -S, Python would ignore the fixes; leave that flag out")
        is_elsewhere = program in _ISOLATING or (program == "env" and _flags(following))
        keeps_some = word.startswith("--export") and "ALL" not in " ".join(launcher[at : at + 2])  # Slurm's
        if is_elsewhere or keeps_some or program in _SHELLS or _is_shell_script(word):
            raise UserError(f"`{word.partition('=')[0]}` may start Python without the fixes; {_ADVICE}")


def _flags(words: Sequence[str]) -> list[str]:
    """Return the flags that a program gets before its first other word. Python's -X and -W take a value."""
    flags: list[str] = []
    for before, word in zip(["", *words], words):
        if word.startswith("-"):
            flags.append(word)
        elif before not in ("-X", "-W"):
            break
    return flags


def _overwrites_path(word: str) -> bool:
    return word.startswith("PYTHONPATH=") and not re.search(r"\$\{?PYTHONPATH\b", word)


def _shell_script(words: Sequence[str]) -> Path | None:
    if program_name(words[0]) in _SHELLS and len(words) > 1 and os.path.isfile(words[1]):
        return Path(words[1])
    return Path(words[0]) if _is_shell_script(words[0]) else None


def _is_shell_script(word: str) -> bool:
    """pyenv's and pip's own launchers may be shell scripts too, but they keep the environment."""
    if is_launcher(word) or not os.path.isfile(word):
        return False
    with open(word, "rb") as file:
        return word.endswith(".sh") or bool(re.match(rb"#!.*sh\b", file.readline(200)))


def _started_by(shell_script: Path) -> str:
    """Only a plain list of commands is read: after `cd`, `source` or `if`, there is no telling what runs."""
    scripts = set()
    for words in _commands_in(shell_script):
        if any(map(_overwrites_path, words)):
            raise UserError(f"{shell_script} overwrites PYTHONPATH, which carries the fixes; in that file, {_ADVICE}")
        command = [word for word in words if word not in ("export", "exec") and not _ASSIGNMENT.match(word)]
        if not command or command[0] in _HARMLESS:
            continue
        if not is_launcher(command[0]):
            raise UserError(f"cannot tell what `{command[0]}` does in {shell_script}; in that file, {_ADVICE}")
        scripts.add(_named_in(command).path)
    if len(scripts) != 1 or any("$" in path for path in scripts):
        raise UserError(f"{shell_script} does not name exactly one Python script; in that file, {_ADVICE}")
    return scripts.pop()


def _commands_in(shell_script: Path) -> list[list[str]]:
    try:
        return list(simple_commands(read_text(shell_script)))
    except NotUnderstood as error:
        raise UserError(f"cannot read {shell_script} ({error}); in that file, {_ADVICE}") from None
