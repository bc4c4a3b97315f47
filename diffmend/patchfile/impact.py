"""Says how much a fault matters: the impacts that a patch may state, their order in reports, and what each calls for."""

from __future__ import annotations

from typing import NamedTuple


class Impact(NamedTuple):
    meaning: str
    advice: str  # it completes "If your run meets it, ..."
    once_mended: str = ""  # what is left to say of a run from before the fix, if its model is affected


_USABLE = "the model is usable, but is not the one that was asked for."
IMPACTS = {
    "model": Impact("it trains on the wrong thing", "mend the script and train again.", "train again."),
    "recipe": Impact("a setting does not do what was asked", _USABLE, _USABLE),
    "crash": Impact("the run stops", "mend the script before you start the run."),
    "preview": Impact("only validation pictures or logs are wrong", "the model is sound."),
    "cost": Impact("it costs only time or memory", "the model is sound."),
}
# The worst first. A user's own patch may state no impact, and then goes by its severity.
LABELS = ("model", "silent", "recipe", "crash", "preview", "cost", "", "guard")
