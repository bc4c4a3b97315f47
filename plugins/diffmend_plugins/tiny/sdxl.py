"""A tiny SDXL whose VAE, like the real one, overflows float16."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from diffusers import EulerDiscreteScheduler, T2IAdapter, UNet2DConditionModel

from diffmend_plugins.tiny.parts import save_index, tiny_vae
from diffmend_plugins.tiny.text import save_clip

__all__ = ["SIZE", "make_overflow", "save_pipeline", "tiny_vae"]

SIZE = 64
_CHANNELS = (8, 16)


def make_overflow(vae: Any) -> Any:
    """Scales a convolution on each side until float16 overflows. It feeds a GroupNorm, so float32 does not notice."""
    with torch.no_grad():
        for half in (vae.encoder, vae.decoder):
            convolution = half.mid_block.resnets[0].conv1
            scale = 60000 / max(weight.abs().max() for weight in convolution.parameters())
            for weight in convolution.parameters():
                weight.mul_(scale)
    return vae.half().float()  # so that a script that loads it in float16 loses nothing


def save_pipeline(folder: Path, real_text_widths: bool = False, text_layers: int = 1) -> None:
    """Also writes a T2I-Adapter that fits, to `adapter`. Some scripts fix the text widths at 2048 and 1280."""
    torch.manual_seed(0)
    first, second = (768, 1280) if real_text_widths else (16, 16)
    save_clip(folder, width=first, layers=text_layers)
    save_clip(folder, "_2", width=second, layers=text_layers, projected=True)
    make_overflow(tiny_vae(scaling_factor=0.13025)).save_pretrained(folder / "vae")
    EulerDiscreteScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear").save_pretrained(
        folder / "scheduler"
    )
    UNet2DConditionModel(
        sample_size=SIZE // 8,
        block_out_channels=_CHANNELS,
        layers_per_block=1,
        norm_num_groups=4,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        use_linear_projection=True,
        cross_attention_dim=first + second,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=6 * 8 + second,
    ).save_pretrained(folder / "unet")
    with suppress(ValueError):  # diffusers 0.20 has no adapter for SDXL
        T2IAdapter(
            channels=_CHANNELS, num_res_blocks=1, downscale_factor=16, adapter_type="full_adapter_xl"
        ).save_pretrained(folder / "adapter")
    save_index(folder, "StableDiffusionXLPipeline")
