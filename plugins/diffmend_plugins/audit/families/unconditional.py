"""A tiny UNet that denoises pixels, without a text or a VAE. It is trained from scratch, so its folder has no weights."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from diffusers import DDPMScheduler, UNet2DModel

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer.encoders import Encoder
from diffmend_plugins.tracer.model import Inputs, Model


def _save(folder: Path) -> None:
    DDPMScheduler().save_pretrained(folder / "scheduler")  # the one that the script builds by default
    blocks = {"down_block_types": ("DownBlock2D",) * 2, "up_block_types": ("UpBlock2D",) * 2}
    UNet2DModel(
        sample_size=32, block_out_channels=(8, 8), layers_per_block=1, norm_num_groups=4, **blocks
    ).save_config(folder / "unet")


def _show_pixels_and_noise() -> None:
    """Pass them through the calls at which other scripts have theirs observed. Neither changes a value."""

    def add_noise(real: Any, scheduler: Any, pixels: torch.Tensor, noise: torch.Tensor, timesteps: Any) -> Any:
        (encoded,) = Encoder().encode(pixels, pixels)
        return real(scheduler, encoded, noise if encoded is pixels else torch.randn_like(encoded), timesteps)

    def draw(real: Any, *args: Any, **kwargs: Any) -> Any:
        is_noise = args and isinstance(args[0], torch.Size) and "generator" not in kwargs
        return torch.randn_like(torch.zeros(*args, **kwargs)) if is_noise else real(*args, **kwargs)

    around(DDPMScheduler, "add_noise", add_noise)
    around(torch, "randn", draw)
    vars(import_module("diffusers.utils.import_utils"))["_tensorboard_available"] = True  # tensorboardX will do


MODEL = Model(
    _save,
    Encoder,
    UNet2DModel,
    lambda given: Inputs(given["sample"], [], given["timestep"]),
    flags=lambda folder: {"--model_config_name_or_path": folder / "unet"},
    before_running=_show_pixels_and_noise,
)
