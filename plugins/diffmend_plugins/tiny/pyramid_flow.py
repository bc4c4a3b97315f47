"""Tiny Pyramid-Flow checkpoints. The model classes are upstream's, so a checkout must be on the import path."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from diffmend_plugins.tiny.text import save_clip, save_t5

MODEL_NAMES = ("pyramid_flux", "pyramid_mmdit")
TEXT_WIDTH, POOLED_WIDTH = 32, 16


def tiny_vae(channels: int = 16) -> Any:
    sizes = {"block_out_channels": (8,) * 4, "norm_num_groups": 4, "layers_per_block": (1,) * 4}
    sizes = {f"{half}_{name}": value for half in ("encoder", "decoder") for name, value in sizes.items()}
    model = import_module("video_vae").CausalVideoVAE
    return model(encoder_out_channels=channels, decoder_in_channels=channels, **sizes).eval()


def narrow_the_perceptual_network() -> None:
    """Gives VGG 8 channels wherever the VAE's loss reads none, and no classifier. Call it in a forked process only."""
    models = import_module("torchvision.models")
    layers = [8, 64, "M", 8, 128, "M", 8, 8, 256, "M", 8, 8, 512, "M", 8, 8, 512]
    vars(models).update(vgg16=lambda **_: SimpleNamespace(features=models.vgg.make_layers(layers)))


def save_vae_and_loss(vae_folder: Path, lpips_file: Path) -> None:
    """Writes what the VAE's trainer expects as `--model_path` and `--lpips_ckpt`. Call it in a forked process only."""
    narrow_the_perceptual_network()
    torch.manual_seed(0)
    tiny_vae(channels=4).save_pretrained(vae_folder)
    lpips = import_module("video_vae.modeling_lpips").LPIPS
    lpips.load_from_pretrained = lambda _: None
    weights = lpips().state_dict()
    torch.save({name: each.abs() if "lin" in name else each for name, each in weights.items()}, lpips_file)


def save_checkpoint(folder: Path, model_name: str, heads: int = 1) -> None:
    """Writes what `--model_path` expects."""
    torch.manual_seed(0)
    # Upstream fixes the rotary axes, and with them the size of a head.
    sizes = {"attention_head_dim": 64, "num_attention_heads": heads, "use_flash_attn": False}
    sizes.update(joint_attention_dim=TEXT_WIDTH, pooled_projection_dim=POOLED_WIDTH)
    if model_name == "pyramid_flux":
        save_clip(folder, width=POOLED_WIDTH)
        save_t5(folder, "_2", width=TEXT_WIDTH)
        dit = import_module("pyramid_dit.flux_modules").PyramidFluxTransformer(
            num_layers=1, num_single_layers=1, **sizes
        )
    else:
        save_clip(folder, width=POOLED_WIDTH // 2, projected=True)
        save_clip(folder, "_2", width=POOLED_WIDTH // 2, projected=True)
        save_t5(folder, "_3", width=TEXT_WIDTH)
        model = import_module("pyramid_dit.mmdit_modules").PyramidDiffusionMMDiT
        dit = model(num_layers=2, caption_projection_dim=64 * heads, pos_embed_type="sincos", **sizes)
    # Upstream starts its gates at zero, where the text has no effect on any gradient.
    for parameter in dit.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    dit.save_pretrained(folder / "diffusion_transformer_384p")
    tiny_vae().save_pretrained(folder / "causal_video_vae")
