"""A tiny Stable Diffusion as a teacher, whose student is a whole UNet or a LoRA, and reads shards."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from diffusers import DiffusionPipeline, UNet2DConditionModel

from diffmend_plugins.audit.families import sd
from diffmend_plugins.harness.streams import repeat_streams


def load(output: Path, base: Path) -> Any:
    if (output / "unet").is_dir():
        return DiffusionPipeline.from_pretrained(base, unet=UNet2DConditionModel.from_pretrained(output / "unet"))
    pipeline = DiffusionPipeline.from_pretrained(base)
    pipeline.load_lora_weights(output / "unet_lora")
    return pipeline


MODEL = replace(sd.MODEL, load=load, before_running=repeat_streams)
