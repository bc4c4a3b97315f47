"""Gives the functions that settle facts the flags of one command, and the files that those flags name."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping, NamedTuple


class Unsettled(Exception):
    """What is here does not answer the question."""


class LocalRun(NamedTuple):
    values: Mapping[str, object]  # as `values_of` gives them
    code: str  # the script, as `Source.code` gives it
    folder: Path | None  # in which the command starts, if that is known

    def flag(self, name: str) -> Any:
        """Return a flag's value, or None for a flag that the script does not have."""
        value = self.values.get(name)
        is_unknown = name not in self.values and (f".{name}" in self.code or f"--{name}" in self.code)
        if is_unknown or "$" in str(value):
            raise Unsettled
        return value

    def path(self, name: str) -> Path:
        """Return the path that a flag names, whether or not it exists."""
        value = self.flag(name)
        if not value or not (self.folder or os.path.isabs(value)):
            raise Unsettled
        return Path(self.folder or "", value)
