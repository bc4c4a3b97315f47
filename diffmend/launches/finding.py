"""Picks the commands that start a Python script, and finds that script on this machine.

A launch file does not say in which folder it is started. Its own folder is tried first, then the current one, and then
those above it. It may also name paths of another machine, and then the longest end of the path that exists here counts.
"""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Collection, NamedTuple, Sequence

from diffmend.launches.lexer import NotUnderstood
from diffmend.launches.notebooks import follow_notebook
from diffmend.launches.shell import Call, Place, Shell, is_shell_script
from diffmend.launches.variables import ARGUMENTS
from diffmend.system.launcher import DEFAULT_CONFIGURATION, Command, program_name, script_at
from diffmend.system.secrets import secrets_in

_LAUNCHERS = re.compile(r"python[\d.]*|py|torchrun|accelerate(-launch)?|deepspeed|srun|mpirun|horovodrun|uv|\$.*")
_ONLY_TALKING = ("echo", "printf", "which", "type", "pip", "pip3", "conda", "pkill", "pgrep", "grep", "cat")
_OPERATORS = ("&&", "||", ";", "|", "&")
_UNRESOLVED = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*]|\(\.\.\.\))")
_SUGGESTS_TRAINING = re.compile(r"(?i)train|tune|accelerate|torchrun|deepspeed|\.backward\(")
_STARTS_PYTHON = re.compile(r"\b(python[\d.]*|torchrun|accelerate|deepspeed)\s")
_STARTS_SHELL_SCRIPT = re.compile(r"\b(bash|sh|sbatch) \S+\.(sh|sbatch|slurm)\b")
_FOLDERS_ABOVE = 2


class Launch(NamedTuple):
    """One command that starts a Python script, or something in a launch file that could not be followed."""

    place: Place
    command: Command | None
    script: Path | None  # the file on this machine
    problem: str = ""  # why there is no such file, or no command
    secrets: Collection[str] = ()  # the tokens and passwords of its launch file
    notes: Sequence[str] = ()  # what was assumed in reading that file
    may_train: bool = True  # false where nothing in the text suggests training

    @classmethod
    def of_problem(cls, file: Path, problem: str) -> Launch:
        return cls(Place(file, 0), None, None, problem)

    @property
    def unresolved(self) -> list[str]:
        """The variables whose values the text does not give."""
        if not self.command:
            return []
        words = [word for word in self.command.launcher if not re.match(r"\w+=", word)]
        return list(dict.fromkeys(_UNRESOLVED.findall(" ".join([*words, *self.command.flags]))))


def is_launch_file(file: Path) -> bool:
    return file.suffix.lower() == ".ipynb" or is_shell_script(file)


def launches_in(file: Path) -> list[Launch]:
    own_folder = file.absolute().parent
    folders = list(dict.fromkeys([own_folder, Path.cwd(), *list(own_folder.parents)[:_FOLDERS_ABOVE]]))
    attempts = []
    for folder in folders:
        attempts.append(_launches_from(file, folder, guesses=[]))
        if all(launch.script or not launch.command for launch in attempts[-1]):
            return attempts[-1]
    best = max(range(len(folders)), key=lambda at: len([launch for launch in attempts[at] if launch.script]))
    return _launches_from(file, folders[best], guesses=folders)


def typed_launches(words: Sequence[str]) -> list[Launch]:
    """`words` follow `scan --`. The user's shell has split them already, unless they were pasted as one text."""
    if len(words) == 1 and not os.path.isfile(words[0]):
        text = words[0].replace("\r\n", "\n")
    else:
        text = " ".join(word if word in _OPERATORS else _quoted(word) for word in words)
    shell, place = Shell(Path()), Place(None, 1)
    shell.variables.forget([ARGUMENTS])
    try:
        shell.follow_text(text, place)
    except (NotUnderstood, RecursionError) as error:
        shell.calls.append(Call(place, [], "", _reason(error)))
    return _launches_of(shell, guesses=[Path.cwd()])


def _quoted(word: str) -> str:
    """An assignment is one only while its name stands outside the quotes."""
    name = re.match(r"\w+=", word)
    return name[0] + shlex.quote(word[name.end() :]) if name else shlex.quote(word)


def _launches_from(file: Path, folder: Path, guesses: Sequence[Path]) -> list[Launch]:
    shell = Shell(folder)
    try:
        if file.suffix.lower() == ".ipynb":
            follow_notebook(file, shell)
        else:
            shell.start(file)
    except (NotUnderstood, RecursionError) as error:
        shell.calls.append(Call(Place(file, 0), [], "", _reason(error)))
    return _launches_of(shell, guesses)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, NotUnderstood) else "its blocks or calls are nested too deeply"


def _launches_of(shell: Shell, guesses: Sequence[Path]) -> list[Launch]:
    secrets = secrets_in(shell.texts)
    launches: dict[object, Launch] = {}  # a function or a branch may give the same command again
    rewritten = _rewritten(shell)
    for call in shell.calls:
        secrets |= secrets_in(call.words)
        launch = Launch(call.place, None, None, call.problem) if call.problem else _launch_of(call, guesses)
        if launch and launch.command:
            launch = launch._replace(command=launch.command._replace(rewritten=rewritten))
        if launch:
            launches.setdefault((call.place, call.folder, call.problem, *call.words), launch)
    may_train = any(map(_SUGGESTS_TRAINING.search, shell.texts)) or not shell.texts
    hidden = frozenset(secret for secret in secrets if not secret.startswith("$"))
    return [launch._replace(secrets=hidden, notes=shell.notes, may_train=may_train) for launch in launches.values()]


def _rewritten(shell: Shell) -> frozenset[str]:
    """Return the names of the files that some line may write.

    A program may write any file that it is given. A launcher only reads those that stand before its script.
    """
    paths = list(shell.written)
    for call in shell.calls:
        words = [word for word in call.words if not re.match(r"\w+=", word)]
        if not words or program_name(words[0]) in _ONLY_TALKING:
            continue
        if program_name(words[0]) == "accelerate" and words[1:2] == ["config"]:
            paths += [DEFAULT_CONFIGURATION, *words]
        else:
            paths += words[script_at(words) or 0 :]
    return frozenset(re.split(r"[/=]", path)[-1] for path in paths)


def _launch_of(call: Call, guesses: Sequence[Path]) -> Launch | None:
    words = _with_module_as_script(call)
    at = script_at(words)
    programs = [program_name(word) for word in words[:at] if not re.match(r"\w+=", word)]
    if programs and programs[0] in _ONLY_TALKING and "run" not in programs[1:2]:
        return None
    is_launched = any(map(_LAUNCHERS.fullmatch, programs))
    if programs and _hands_on_a_command(words if at is None else words[: at + 1]):
        return Launch(call.place, None, None, f"it hands a command to `{programs[0]}`; give that command to scan --")
    if at is None:
        if is_launched and _may_hide_a_script(programs):
            return Launch(call.place, None, None, "it is not clear which script this command starts; write it out")
        return None
    has_flags = any(word.startswith("--") for word in words[at + 1 :])
    if programs and call.place.file and not (is_launched or has_flags):  # such as `cp` or `wget`
        return None
    script, folder = _located(words[at], call.folder, guesses if call.place.file else [])
    command = Command(words[:at], words[at], words[at + 1 :], folder)
    problem = "" if script else f"there is no file or folder {words[at]}; check the path, or fetch the script first"
    return Launch(call.place, command, script, problem)


def _with_module_as_script(call: Call) -> list[str]:
    """Turn `python -m pkg.train` into `python pkg/train.py`, if that file is here."""
    words = call.words
    for at, word in enumerate(words[:-1]):
        if word.endswith(".py"):
            break
        file = words[at + 1].replace(".", "/") + ".py"
        if word in ("-m", "--module") and os.path.isfile(os.path.join(call.folder, file)):
            return [*words[:at], file, *words[at + 2 :]]
    return words


def _hands_on_a_command(words: Sequence[str]) -> bool:
    """The likes of `ssh` and `tmux` take a command as text, or start a shell script, where it cannot be followed."""
    arguments = [word for word in words if not re.match(r"\w+=", word)]
    is_quoted = any(_STARTS_PYTHON.search(word) and re.search(r"\.py\b|\$", word) for word in arguments)
    return is_quoted or bool(_STARTS_SHELL_SCRIPT.search(" ".join(arguments)))


def _may_hide_a_script(words: Sequence[str]) -> bool:
    """A launcher always starts some script. Python does so where a variable follows it, or a module that trains."""
    text = " ".join(words)
    is_launcher = re.search(r"\b(torchrun|accelerate launch|torch\.distributed)\b|^deepspeed ", text)
    return bool(is_launcher or re.search(r"^\$|\bpython[\d.]*( -u)? (\$|-m \S*train)", text))


def _located(name: str, folder: str, guesses: Sequence[Path]) -> tuple[Path | None, Path | None]:
    """Return the script, and the folder in which its command starts."""
    path = Path(os.path.normpath(os.path.join(folder, os.path.expanduser(name))))
    if os.path.isfile(path):
        return path, Path(folder) if os.path.isdir(folder) else None
    for start in range(1, len(path.parts)):
        for guess in guesses:
            file = guess.joinpath(*path.parts[start:])
            if os.path.isfile(file):
                return file, None
    return None, None
