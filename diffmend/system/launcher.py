"""Reads a training command: which words are the launcher, which is the script, and how many processes would start.

It knows `python`, `torchrun` and `accelerate launch`, and it runs nothing. A setting that the command does not settle is
left out of the answer, so that `scan` says "may" in place of guessing.
"""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple, NoReturn, Sequence

from diffmend.errors import UserError
from diffmend.system.secrets import without_values

_TORCHRUN = r"torchrun|torch\.distributed\.(run|launch)"
_ACCELERATE = r"accelerate(-launch|\.commands\.launch)?"
# None of these starts a second process, or stands in for a launcher.
_PLAIN = r"python[\d.]*|py|env|nohup|time|uv|run|-\w+|(?!WORLD_SIZE|ACCELERATE_)\w+=.*"


class Command(NamedTuple):
    launcher: Sequence[str]  # the words before the script
    script: str | None
    flags: Sequence[str]


class Parser(ArgumentParser):
    """A parser for a command line that is not diffmend's own."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{self.prog} would refuse this command: {without_values(message)}")


def script_at(words: Sequence[str]) -> int | None:
    for index, word in enumerate(words):
        if word.endswith(".py") and not word.startswith("-"):
            return index
    return None


def program_name(word: str) -> str:
    """Return the name of a program without its folder and without Windows' `.exe`."""
    return re.sub(r"\.exe$", "", PurePath(word).name)


def split(command: str) -> list[str]:
    """Split a command that was pasted as one text, perhaps over several lines."""
    try:
        return shlex.split(re.sub(r"\\\r?\n", "", command))
    except ValueError as error:
        raise UserError(f"cannot read the command ({error}); check its quotes") from None


def parts_of(words: Sequence[str]) -> Command:
    """The words are a whole command, or only a script's flags."""
    if len(words) == 1:
        words = split(words[0])
    if not words or words[0].startswith("-"):
        return Command((), None, words)
    at = script_at(words)
    if at is None:
        raise UserError("after -- come your script's flags, or the whole command, such as `python train.py --seed 1`")
    return Command(words[:at], words[at], words[at + 1 :])


def settings_of(words: Sequence[str]) -> dict[str, object]:
    """Return those of `launcher`, `ranks` and `mixed_precision` that the words before the script settle."""
    names = [word if "=" in word else program_name(word) for word in words]
    for index, name in enumerate(names):
        if re.fullmatch(_TORCHRUN, name):
            return _of_torchrun(words[index + 1 :])
    for index, name in enumerate(names):
        if re.fullmatch(_ACCELERATE, name):
            return _of_accelerate(words[index + 1 :])
    if all(re.fullmatch(_PLAIN, name) for name in names):
        return {"launcher": "python", "ranks": 1, "mixed_precision": "no"}
    return {}


def _given(words: Sequence[str], *names: str, takes_prefixes: bool = False) -> dict[str, str]:
    """Return the values of the named options. Both launchers take hyphens in place of underscores."""
    parser = Parser(prog="the launcher", add_help=False, allow_abbrev=takes_prefixes)
    for name in names:
        parser.add_argument(f"--{name}")
    respelt = [re.sub(r"(?<=^--)[\w-]+", lambda flag: flag[0].replace("-", "_"), word) for word in words]
    options, _ = parser.parse_known_args(respelt)
    return {name: value for name, value in vars(options).items() if value is not None}


def _of_torchrun(words: Sequence[str]) -> dict[str, object]:
    settings: dict[str, object] = {"launcher": "torchrun", "mixed_precision": "no"}
    given = _given(words, "nproc_per_node", "nnodes", takes_prefixes=True)
    nodes, per_node = given.get("nnodes", "1"), given.get("nproc_per_node", "1")
    if nodes.isdecimal() and per_node.isdecimal():
        settings["ranks"] = int(nodes) * int(per_node)
    return settings


def _of_accelerate(words: Sequence[str]) -> dict[str, object]:
    """What accelerate is not told, it takes from the machine that trains. That need not be this one, so it is unknown."""
    given = _given(words, "num_processes", "mixed_precision", "config_file")
    if "config_file" in given:
        with suppress(OSError):
            text = Path(given["config_file"]).expanduser().read_text("utf-8-sig", "replace")
            configured = dict(re.findall(r"(?m)^(num_processes|mixed_precision): *['\"]?(\w+)", text))
            given = {**configured, **given}
    if "--multi_gpu" in words or "--multi-gpu" in words:
        given.setdefault("num_processes", "2")  # or more
    settings: dict[str, object] = {"launcher": "accelerate"}
    if given.get("num_processes", "").isdecimal():
        settings["ranks"] = int(given["num_processes"])
    if "mixed_precision" in given:
        settings["mixed_precision"] = given["mixed_precision"]
    return settings
