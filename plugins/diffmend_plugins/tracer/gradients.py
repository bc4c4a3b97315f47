"""Notes each trained weight's gradient, so that ranks can be compared. It watches for good: use it in a forked process."""

from __future__ import annotations

import os
from typing import Any

from torch.optim.optimizer import register_optimizer_step_pre_hook

from diffmend_plugins.tracer.aside import aside
from diffmend_plugins.tracer.owners import NO_MODEL, Owners
from diffmend_plugins.tracer.recorder import digest


def gradients_at_steps() -> list[dict[str, str]]:
    """A list that a run on several ranks fills: for each step, a digest of each gradient by the name of its weight."""
    steps: list[dict[str, str]] = []
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return steps
    owners = Owners()

    @aside()
    def note(optimizer: Any, *_: Any) -> None:
        steps.append({})
        for group in optimizer.param_groups:
            for weight in group["params"]:
                owner, name = owners.of(weight)
                steps[-1][name if owner == NO_MODEL else f"{owner}'s {name}"] = (
                    "" if weight.grad is None else digest(weight.grad)
                )

    register_optimizer_step_pre_hook(note)
    return steps
