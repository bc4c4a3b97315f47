"""Splits a training command into its launcher, its script and the script's flags. It runs nothing."""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentParser
from pathlib import Path, PurePath
from typing import Collection, NamedTuple, NoReturn, Sequence

from diffmend.errors import UserError
from diffmend.system.secrets import without_values

DEFAULT_CONFIGURATION = "default_config.yaml"  # accelerate's


class Command(NamedTuple):
    launcher: Sequence[str]  # the words before the script
    script: str | None
    flags: Sequence[str]
    folder: Path | None = Path()  # in which it starts; None where that is not known
    rewritten: Collection[
        str
    ] = ()  # the names of files that its launch file may write, so that the disk does not tell


class Parser(ArgumentParser):
    """A parser for a command line that is not diffmend's own."""

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{self.prog} would refuse this command: {without_values(message)}")


def script_at(words: Sequence[str]) -> int | None:
    for index, word in enumerate(words):
        if word.endswith(".py") and not word.startswith("-") and not re.match(r"\w+=", word):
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
        raise UserError(
            "after -- come your script's flags, or the whole command, such as `python train.py --seed 1`; "
            "only `scan` reads a launch file"
        )
    return Command(words[:at], words[at], words[at + 1 :])
