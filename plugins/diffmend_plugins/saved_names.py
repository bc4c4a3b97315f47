"""Keeps what a LoRA's file or a checkpoint says the same across releases of transformers and peft. Patches copy this into the scripts.

From transformers 5.6 on, CLIP's plain text model has no level `text_model` in its names. Every released LoRA has it.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

import diffusers
from peft import LoraConfig
from safetensors import safe_open
from safetensors.torch import save_file


def with_clip_level(weights: dict[str, Any], has_level: bool) -> dict[str, Any]:
    """A LoRA's weights, with or without the level `text_model` in the names of its first text encoder."""
    start = "text_encoder.text_model." if has_level else "text_encoder."
    of_clip = re.compile(r"^text_encoder\.(text_model\.)?(?=encoder\.layers\.)")
    return {of_clip.sub(start, name): weight for name, weight in weights.items()}


def accept_other_clip_names(text_encoder: Any) -> None:
    """Let it load weights with or without the level `text_model`, which CLIP lost in transformers 5.6."""
    level = "text_model." if hasattr(text_encoder, "text_model") else ""

    def rename(weights: dict[str, Any], prefix: str, *_: Any) -> None:
        for name in list(weights):
            weights[re.sub(rf"^{prefix}(text_model\.)?", prefix + level, name)] = weights.pop(name)

    text_encoder._register_load_state_dict_pre_hook(rename)  # its public twin needs torch 2.5


def restore_clip_names(folder: str, **models: Any) -> None:
    """Give the saved LoRA the usual names, and the ranks without which diffusers cannot load them on new transformers."""
    file = os.path.join(folder, "pytorch_lora_weights.safetensors")
    with safe_open(file, "pt") as saved:
        names, metadata = saved.keys(), saved.metadata()
        weights = {name: saved.get_tensor(name).clone() for name in names}  # off the file that is overwritten
    settings = {}
    for part, model in models.items():
        config = getattr(model, "module", model).peft_config["default"]
        for name in ("r", "lora_alpha", "target_modules", "use_dora", "rank_pattern"):
            if hasattr(config, name):  # an old peft has no DoRA
                settings[f"{part}.{name}"] = getattr(config, name)
    metadata.setdefault("lora_adapter_metadata", json.dumps(settings, default=sorted))
    save_file(with_clip_level(weights, True), file, metadata)


def without_defaults(metadata: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each release of peft adds settings, and an older one refuses a LoRA that names any of them."""
    needed = ("r", "lora_alpha", "rank_pattern")  # diffusers before 0.40 fails without rank_pattern
    defaults = LoraConfig().to_dict()
    kept = {}
    for part, config in metadata.items():
        kept[part] = {name: value for name, value in config.items() if name in needed or value != defaults.get(name)}
    return kept


def lora_settings(model: Any, part: str = "transformer") -> dict[str, Any]:
    """Return the keywords with which `save_lora_weights` stores a LoRA's rank and alpha."""
    if not hasattr(diffusers.training_utils, "_collate_lora_metadata"):  # before 0.34, it has no place for them
        return {}
    return without_defaults(diffusers.training_utils._collate_lora_metadata({part: model}))
