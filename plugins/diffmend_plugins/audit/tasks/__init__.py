"""A task knows one kind of script: how it is told of its data, and which scenarios suit it.

Each module serves the upstream scripts that have its name in theirs, and has:

- `SCENARIOS`, by name;
- `stand_ins`, which gives a user's own command tracer data in place of its real data;
- perhaps `OWN`, with the scenarios of one script alone, by that script's name. None takes a shared one away.

`dreambooth`, `tabular` and `clips` have the three tasks that many scripts share. Most other modules take one of them,
and add their own flags and scenarios, such as their README's commands.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Mapping, Protocol

from diffmend_plugins.tracer.data import TracerData


class StandIns(Protocol):
    """Takes the values of a script's flags. Returns tracer data like the user's, and the flags that lead to it."""

    def __call__(
        self, folder: Path, values: Mapping[str, Any], ranks: int
    ) -> tuple[TracerData, Mapping[str, object]]: ...


def given_among(flags: Mapping[str, object], values: Mapping[str, Any]) -> dict[str, object]:
    """Return those of the flags that the user's command turns on."""
    return {flag: value for flag, value in flags.items() if values.get(flag) not in (None, 0, "0")}


def images_for_full_batches(batch: int, ranks: int) -> int:
    """Return the least number of images, from 4 on, that fills a batch on every rank at every step."""
    return math.ceil(4 / (batch * ranks)) * batch * ranks
