"""Refuses an order that cannot be carried out. It imports no library, so that a missing one gets its message."""

from __future__ import annotations

import sys
from importlib.util import find_spec
from typing import Any, Mapping, Sequence

from diffmend_plugins.harness.forkserver import ask_for_gpu
from diffmend_plugins.harness.worker import Refusal


def check_environment(order: Mapping[str, Any], libraries: Sequence[str]) -> None:
    missing = ", ".join(name for name in libraries if find_spec(name) is None)
    if missing:
        raise Refusal(f"{sys.executable} lacks {missing}; name your training environment's Python with --python")
    if order["on_gpu"] and not ask_for_gpu():
        raise Refusal(f"the torch of {sys.executable} finds no CUDA GPU; leave --gpu out, or use --pretend-gpu")


def chosen_among(known: Mapping[str, str], order: Mapping[str, Any]) -> dict[str, str]:
    """`known` says what each scenario is, by its name."""
    for name in set(order["scenarios"]).difference(known):
        raise Refusal(f"there is no scenario '{name}'; there are {', '.join(known)}")
    return {name: about for name, about in known.items() if name in (order["scenarios"] or known)}
