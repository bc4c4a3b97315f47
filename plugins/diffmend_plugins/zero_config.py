"""Makes DeepSpeed's config and a script's flags agree. Patches copy this into the scripts."""

from __future__ import annotations

from typing import Any


def align_deepspeed_config(config: dict[str, Any], args: Any) -> None:
    """DeepSpeed clips and accumulates by its config alone. A flag that is not at its default of 1 overrules that."""
    if getattr(args, "max_grad_norm", 1) != 1:
        config["gradient_clipping"] = args.max_grad_norm
    if args.gradient_accumulation_steps == 1 and config.get("gradient_accumulation_steps", "auto") != "auto":
        args.gradient_accumulation_steps = config["gradient_accumulation_steps"]  # the script counts its steps by it
    config["gradient_accumulation_steps"] = args.gradient_accumulation_steps
