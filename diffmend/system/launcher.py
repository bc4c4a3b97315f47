"""Reads a command that starts a script, as python, torchrun or accelerate would. It runs nothing."""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NoReturn, Sequence

from diffmend.errors import UserError
from diffmend.system.secrets import without_values

_LAUNCHERS = {
    "torchrun": r"torchrun|torch\.distributed\.(run|launch)",
    "accelerate": r"accelerate(-launch|\.commands\.launch)?",
}
# None of these starts a second process, or stands in for a launcher.
_PLAIN = r"python[\d.]*|py|env|nohup|time|uv|run|-\w+|(?!WORLD_SIZE|ACCELERATE_)\w+=.*"


class Parser(ArgumentParser):
    """For a command line that is not diffmend's own."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{self.prog} would refuse this command: {without_values(message)}")


def script_at(words: Sequence[str]) -> int | None:
    return next((index for index, word in enumerate(words) if word.endswith(".py") and word[0] != "-"), None)


def split(command: str) -> list[str]:
    """A command that was pasted as one text, perhaps over several lines."""
    try:
        return shlex.split(re.sub(r"\\\r?\n", "", command))
    except ValueError as error:
        raise UserError(f"cannot read the command ({error}); check its quotes") from None


def parts_of(words: Sequence[str]) -> tuple[Sequence[str], list[str], Sequence[str]]:
    """The launcher, the script if it is named, and its flags."""
    words = split(words[0]) if len(words) == 1 else words
    at = None if not words or words[0].startswith("-") else script_at(words)
    if words and at is None and not words[0].startswith("-"):
        raise UserError("after -- come your script's flags, or the whole command, such as `python train.py --seed 1`")
    return ((), [], words) if at is None else (words[:at], [words[at]], words[at + 1 :])


def settings_of(words: Sequence[str]) -> dict[str, object]:
    """Of `launcher`, `ranks` and `mixed_precision`, those that the words before the script settle."""
    names = [word if "=" in word else re.sub(r"\.exe$", "", PurePath(word).name) for word in words]
    for launcher, pattern in _LAUNCHERS.items():
        for index, name in enumerate(names):
            if re.fullmatch(pattern, name):
                read = _of_torchrun if launcher == "torchrun" else _of_accelerate
                return {"launcher": launcher, **read(words[index + 1 :])}
    is_plain = all(re.fullmatch(_PLAIN, name) for name in names)
    return {"launcher": "python", "ranks": 1, "mixed_precision": "no"} if is_plain else {}


def _given(words: Sequence[str], *names: str, takes_prefixes: bool = False) -> dict[str, str]:
    parser = Parser(prog="the launcher", add_help=False, allow_abbrev=takes_prefixes)
    for name in names:
        parser.add_argument(f"--{name}")
    spelt = [re.sub(r"(?<=^--)[\w-]+", lambda flag: flag[0].replace("-", "_"), word) for word in words]
    return {name: value for name, value in vars(parser.parse_known_args(spelt)[0]).items() if value is not None}


def _of_torchrun(words: Sequence[str]) -> dict[str, object]:
    given = _given(words, "nproc_per_node", "nnodes", takes_prefixes=True)
    nodes, each = given.get("nnodes", "1"), given.get("nproc_per_node", "1")
    ranks = {"ranks": int(nodes) * int(each)} if nodes.isdecimal() and each.isdecimal() else {}
    return {"mixed_precision": "no", **ranks}


def _of_accelerate(words: Sequence[str]) -> dict[str, object]:
    """What it is not told, it takes from the configuration of the machine that trains, which need not be this one."""
    given = _given(words, "num_processes", "mixed_precision", "config_file")
    with suppress(KeyError, OSError):
        text = Path(given["config_file"]).expanduser().read_text("utf-8-sig", "replace")
        given = {**dict(re.findall(r"(?m)^(num_processes|mixed_precision): *['\"]?(\w+)", text)), **given}
    ranks = given.get("num_processes", "2" if {"--multi_gpu", "--multi-gpu"} & set(words) else "")  # or more
    found: dict[str, object] = {"ranks": int(ranks)} if ranks.isdecimal() else {}
    return {**found, **{name: given[name] for name in given.keys() & {"mixed_precision"}}}
