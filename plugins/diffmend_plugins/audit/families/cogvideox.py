"""A tiny CogVideoX with the conventions of the 5B model, and as its later generation those of 1.5."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import torch
from diffusers import AutoencoderKLCogVideoX, CogVideoXDDIMScheduler, CogVideoXTransformer3DModel

from diffmend_plugins.tiny.parts import save_index
from diffmend_plugins.tiny.text import save_t5
from diffmend_plugins.tracer.model import Inputs, Model

CHANNELS = 4


def save_pipeline(folder: Path, is_later: bool = False, from_image: bool = False) -> None:
    save_t5(folder)
    layout = {"block_out_channels": (4,) * 4, "layers_per_block": 1, "norm_num_groups": 2, "latent_channels": CHANNELS}
    vae = AutoencoderKLCogVideoX(**layout, scaling_factor=0.7, **{"invert_scale_latents": True} if is_later else {})
    vae.save_pretrained(folder / "vae")
    schedule = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    CogVideoXDDIMScheduler(**schedule, snr_shift_scale=1.0, clip_sample=False).save_pretrained(folder / "scheduler")
    later = {"patch_size_t": 2, "ofs_embed_dim": 4 if from_image else None} if is_later else {}
    transformer = CogVideoXTransformer3DModel(
        num_attention_heads=2,
        attention_head_dim=16,
        in_channels=2 * CHANNELS if from_image else CHANNELS,
        out_channels=CHANNELS,
        time_embed_dim=4,
        text_embed_dim=32,
        num_layers=1,
        use_rotary_positional_embeddings=True,
        **later,
    )
    # The scripts load it in one half precision or the other, by its folder's name. So it must be exact in both.
    transformer.to(torch.bfloat16).half().float().save_pretrained(folder / "transformer")
    save_index(folder, "CogVideoXImageToVideoPipeline" if from_image else "CogVideoXPipeline")


def read(given: Mapping[str, Any]) -> Inputs:
    """The frames come before the channels, of which those of a first frame follow the noisy ones."""
    latents = given["hidden_states"]
    others = {"the position embeddings": torch.stack(given["image_rotary_emb"])}
    if latents.shape[2] > CHANNELS:
        others["the first frame's latent"] = latents[0, :, CHANNELS:]
    if given.get("ofs") is not None:
        others["ofs"] = given["ofs"]
    return Inputs(latents[:, :, :CHANNELS], [given["encoder_hidden_states"]], given["timestep"], others=others)


MODEL = Model(
    save_pipeline,
    AutoencoderKLCogVideoX,
    CogVideoXTransformer3DModel,
    read,
    flags=lambda folder: {},
    save_later=lambda folder: save_pipeline(folder, is_later=True),
    frame_rate=8,
)
