"""A tiny Stable Diffusion."""

from __future__ import annotations

from pathlib import Path

from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel

from diffmend_plugins.tiny.parts import save_index, tiny_vae
from diffmend_plugins.tiny.text import save_clip
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    save_clip(folder, layers=1)
    tiny_vae(3).save_pretrained(folder / "vae")
    DDPMScheduler(steps_offset=1, clip_sample=False).save_pretrained(folder / "scheduler")
    UNet2DConditionModel(
        sample_size=4,
        block_out_channels=(8, 16),
        layers_per_block=1,
        norm_num_groups=4,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        cross_attention_dim=16,
    ).save_pretrained(folder / "unet")
    absent = [None, None]
    save_index(
        folder,
        "StableDiffusionPipeline",
        safety_checker=absent,
        feature_extractor=absent,
        requires_safety_checker=False,
    )


MODEL = Model(
    save_pipeline,
    AutoencoderKL,
    UNet2DConditionModel,
    lambda given: Inputs(given["sample"], [given["encoder_hidden_states"]], given["timestep"]),
)
