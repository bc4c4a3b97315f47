"""Keeps the tokens and passwords of a command line out of what diffmend prints, since people pass errors and logs on."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

MASK = "***"
# `--placeholder_token` and `--caption_key` name ordinary words, which a report must still be able to say.
_NAME = re.compile(r"(^|hub_|hf_|face_|auth_|access_|api_)token$|(api|access|secret|wandb)_?key$|secret$|password$")
# `--flag value`, `--flag=value` or `NAME=value`. It only looks ahead, so that one match does not hide the next.
_SETTING = re.compile(r"""(?=(?:^|\s)(?:--([\w-]+)(?:=|[\s\\]+)|(\w+)=)["']?([^\s"'-][^\s"']*))""")
_DEFAULT = re.compile(r"""\$\{(\w+):?[-=]["']?([^\s"'}]+)""")  # `${NAME:-value}` in a shell script
_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_HUB_TOKEN = re.compile(r"hf_[A-Za-z0-9]{30,}")


def secrets_in(words: Sequence[str]) -> set[str]:
    """Return the values of flags and variables that hold a secret. A word may be a whole command in quotes."""
    command = " ".join(words)
    secrets = set(_IN_URL.findall(command))
    for flag, variable, value in _SETTING.findall(command):
        name = (flag or variable).lower().replace("-", "_")
        is_abbreviation = bool(flag) and "hub_token".startswith(name)
        if is_abbreviation or _NAME.search(name):
            secrets.add(value)
    for variable, value in _DEFAULT.findall(command):
        if _NAME.search(variable.lower()):
            secrets.add(value)
    return secrets


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
    return _HUB_TOKEN.sub(MASK, text)


def without_values(message: str) -> str:
    """Return argparse's message without the value of a flag that it could not make out. Any such flag may hold a secret."""
    message = re.sub(r"(?s)^(ambiguous option: [^=\s]+)=.*( could match )", r"\1\2", message)
    return re.sub(r"(?s)ignored explicit argument .*", "it takes no value", message)
