"""Loads a checkpoint's LoRA into the layers that are being trained. Patches copy this into the scripts.

It serves aMUSEd, and diffusers up to 0.25, whose own loaders make new layers that the optimizer does not hold.
"""

from __future__ import annotations

from typing import Any, Mapping


def lora_place(name: str) -> tuple[str, ...]:
    """The part of a LoRA weight's name that is the same in a file and in a model, with peft and without."""
    for old, new in {"lora_A": "down", "lora_B": "up", "to_out.0": "to_out", "_lora.": "."}.items():
        name = name.replace(old, new)
    wrappers = ("unet", "module", "_orig_mod", "processor", "lora", "lora_layer", "lora_linear_layer")
    return tuple(word for word in name.split(".") if word not in (*wrappers, "default", "weight"))


def copy_lora_into(saved: Mapping[str, Any], **models: Any) -> None:
    """Each model's keyword is its prefix in the file. A model that is not trained is None."""
    for prefix, model in models.items():
        if model is None:
            continue
        names = {lora_place(name): name for name in model.state_dict()}
        weights = {}
        for key, weight in saved.items():
            owner, _, name = key.partition(".")
            if owner == prefix:
                weights[names[lora_place(name)]] = weight
        model.load_state_dict(weights, strict=False)
