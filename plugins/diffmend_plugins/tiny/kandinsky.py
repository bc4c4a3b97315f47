"""A tiny Kandinsky 2.2, whose prior and decoder are two pipelines in two folders."""

from __future__ import annotations

from pathlib import Path

import torch
from diffusers import DDPMScheduler, PriorTransformer, UnCLIPScheduler, UNet2DConditionModel, VQModel
from transformers import CLIPImageProcessor, CLIPVisionConfig, CLIPVisionModelWithProjection

from diffmend_plugins.tiny.parts import save_index, tiny_vae
from diffmend_plugins.tiny.text import save_clip

_WIDTH, _SIZE = 16, 32


def save_prior(folder: Path) -> None:
    save_clip(folder, width=_WIDTH, layers=1, projected=True)
    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "projection_dim", "patch_size"), _WIDTH)
    vision = CLIPVisionConfig(**sizes, image_size=_SIZE, num_hidden_layers=1, num_attention_heads=1)
    CLIPVisionModelWithProjection(vision).save_pretrained(folder / "image_encoder")
    prior = PriorTransformer(num_attention_heads=1, attention_head_dim=_WIDTH, num_layers=1, embedding_dim=_WIDTH)
    with torch.no_grad():
        prior.clip_mean.fill_(0.1)
        prior.clip_std.fill_(2)
    prior.save_pretrained(folder / "prior")
    UnCLIPScheduler(prediction_type="sample").save_pretrained(folder / "scheduler")
    save_index(folder, "KandinskyV22PriorPipeline", image_processor=["transformers", "CLIPImageProcessor"])
    halves = [0.5] * 3  # so that its pixels go from -1 to 1, as a VAE's do
    processor = CLIPImageProcessor(size=_SIZE, crop_size=_SIZE, image_mean=halves, image_std=halves)
    processor.save_pretrained(folder / "image_processor")


def save_decoder(folder: Path, prior: Path) -> None:
    """Its model card names the prior, which is how `AutoPipelineForText2Image` finds that."""
    tiny_vae(3, VQModel, latent_channels=4, num_vq_embeddings=8).save_pretrained(folder / "movq")
    DDPMScheduler(clip_sample=False).save_pretrained(folder / "scheduler")
    UNet2DConditionModel(
        out_channels=8,
        block_out_channels=(8, 16),
        layers_per_block=1,
        norm_num_groups=4,
        down_block_types=("ResnetDownsampleBlock2D", "SimpleCrossAttnDownBlock2D"),
        mid_block_type="UNetMidBlock2DSimpleCrossAttn",
        up_block_types=("SimpleCrossAttnUpBlock2D", "ResnetUpsampleBlock2D"),
        attention_head_dim=8,
        addition_embed_type="image",
        encoder_hid_dim_type="image_proj",
        encoder_hid_dim=_WIDTH,
        cross_attention_dim=_WIDTH,
    ).save_pretrained(folder / "unet")
    save_index(folder, "KandinskyV22Pipeline")
    (folder / "README.md").write_text(f"---\nprior:\n- {prior}\n---\n")
