"""Pretrains a small SDXL and a small Stable Diffusion 3 on the shapes, until they draw what their captions say.

These loops are our own and share nothing with upstream's scripts. The text encoders learn along with the denoiser.
"""

from __future__ import annotations

import random
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

import torch
from diffusers import (
    AutoencoderKL,
    DDPMScheduler,
    DiffusionPipeline,
    EulerDiscreteScheduler,
    SD3ControlNetModel,
    SD3Transformer2DModel,
    UNet2DConditionModel,
)
from torch.nn.functional import mse_loss
from torchvision.transforms.functional import to_tensor

from diffmend_plugins.tiny.parts import save_flow_pipeline, save_index, tiny_vae
from diffmend_plugins.tiny.text import save_clip, save_t5
from harm.shapes import ALL, KNOWN, SHAPES, SIZE, Figure, draw

T5_TOKENS = 16
_WIDTH, _BATCH = 32, 32
_CAPTIONS = ["", *SHAPES, *dict.fromkeys(figure.caption for figure in KNOWN)]


def save_vae(folder: Path) -> None:
    """Its shift and scale are the mean and the spread of its latents, as those of the released VAEs are."""
    _seed()
    vae = tiny_vae(3, block_out_channels=[16, 32, 32], sample_size=SIZE, mid_block_add_attention=False)
    pixels = _pixels(ALL)

    def loss() -> torch.Tensor:
        batch = pixels[torch.randint(len(pixels), (8,))]
        posterior = vae.encode(batch).latent_dist
        error: torch.Tensor = mse_loss(vae.decode(posterior.sample()).sample, batch) + 1e-6 * posterior.kl().mean()
        return error

    _fit([vae], loss, steps=1000, rate=2e-3)
    with torch.no_grad():
        latents = vae.encode(pixels).latent_dist.mode()
    vae.register_to_config(shift_factor=latents.mean().item(), scaling_factor=1 / latents.std().item())
    vae.save_pretrained(folder)


def save_sdxl(folder: Path, vae_folder: Path) -> None:
    _seed()
    save_clip(folder, width=_WIDTH)
    save_clip(folder, "_2", width=_WIDTH, projected=True)
    AutoencoderKL.from_pretrained(vae_folder, shift_factor=None).save_pretrained(folder / "vae")
    betas = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
    EulerDiscreteScheduler(**betas).save_pretrained(folder / "scheduler")
    UNet2DConditionModel(
        sample_size=SIZE // 4,
        block_out_channels=(32, 48),
        layers_per_block=1,
        norm_num_groups=8,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=2,
        use_linear_projection=True,
        cross_attention_dim=2 * _WIDTH,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=6 * 8 + _WIDTH,
    ).save_pretrained(folder / "unet")
    save_index(folder, "StableDiffusionXLPipeline")

    pipeline = DiffusionPipeline.from_pretrained(folder)
    scheduler = DDPMScheduler(**betas)
    latents = _latents(pipeline.vae)
    sizes = torch.tensor([[SIZE, SIZE, 0, 0, SIZE, SIZE]] * _BATCH)

    def loss() -> torch.Tensor:
        pictures, captions = _batch()
        text, _, pooled, _ = pipeline.encode_prompt(_CAPTIONS, do_classifier_free_guidance=False)
        has_text = (captions > 0).float()[:, None]  # SDXL's pipelines give zeros for an empty negative prompt
        noise, timesteps = torch.randn_like(latents[pictures]), torch.randint(1000, (_BATCH,))
        output = pipeline.unet(
            scheduler.add_noise(latents[pictures], noise, timesteps),
            timesteps,
            text[captions] * has_text[:, None],
            added_cond_kwargs={"text_embeds": pooled[captions] * has_text, "time_ids": sizes},
        )
        return mse_loss(output.sample, noise)

    _fit([pipeline.unet, pipeline.text_encoder, pipeline.text_encoder_2], loss, steps=2000, rate=2e-3)
    pipeline.save_pretrained(folder)


def save_sd3(folder: Path, vae_folder: Path) -> None:
    """Also writes an untrained ControlNet to `adapter`, since the one that the script would make has 12 blocks."""
    _seed()
    for suffix in ("", "_2"):
        save_clip(folder, suffix, width=_WIDTH, projected=True)
    save_t5(folder, "_3", width=2 * _WIDTH)
    transformer = SD3Transformer2DModel(
        sample_size=SIZE // 4,
        in_channels=4,
        out_channels=4,
        num_layers=2,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=2 * _WIDTH,
        caption_projection_dim=64,
        pooled_projection_dim=2 * _WIDTH,
        pos_embed_max_size=4,
    )
    vae = AutoencoderKL.from_pretrained(vae_folder)
    save_flow_pipeline(folder, "StableDiffusion3Pipeline", vae=vae, transformer=transformer)

    pipeline = DiffusionPipeline.from_pretrained(folder)
    latents = _latents(vae)

    def loss() -> torch.Tensor:
        pictures, captions = _batch()
        text, _, pooled, _ = pipeline.encode_prompt(
            _CAPTIONS, None, None, do_classifier_free_guidance=False, max_sequence_length=T5_TOKENS
        )
        clean = latents[pictures]
        noise, sigmas = torch.randn_like(clean), torch.rand(_BATCH)
        noisy = torch.lerp(clean, noise, sigmas[:, None, None, None])
        output = pipeline.transformer(noisy, text[captions], pooled[captions], 1000 * sigmas)
        return mse_loss(output.sample, noise - clean)

    encoders = [pipeline.text_encoder, pipeline.text_encoder_2, pipeline.text_encoder_3]
    _fit([pipeline.transformer, *encoders], loss, steps=3500, rate=2e-3)
    pipeline.save_pretrained(folder)
    SD3ControlNetModel.from_transformer(pipeline.transformer, 1, 0).save_pretrained(folder / "adapter")


def _seed() -> None:
    random.seed(0)
    torch.manual_seed(0)


def _pixels(figures: Iterable[Figure]) -> torch.Tensor:
    return torch.stack([2 * to_tensor(draw(figure)) - 1 for figure in figures])


@torch.no_grad()
def _latents(vae: Any) -> torch.Tensor:
    latents: torch.Tensor = vae.encode(_pixels(KNOWN)).latent_dist.mode()
    return (latents - (vae.config.shift_factor or 0)) * float(vae.config.scaling_factor)


def _batch() -> tuple[torch.Tensor, torch.Tensor]:
    """Returns rows of `KNOWN` and of `_CAPTIONS`. Some captions name only the shape, and some are empty."""
    figures = random.choices(KNOWN, k=_BATCH)
    captions = [random.choices([figure.caption, figure.shape, ""], [7, 2, 1])[0] for figure in figures]
    return torch.tensor([*map(KNOWN.index, figures)]), torch.tensor([*map(_CAPTIONS.index, captions)])


def _fit(models: Sequence[torch.nn.Module], loss: Callable[[], torch.Tensor], *, steps: int, rate: float) -> None:
    weights = list(torch.nn.ModuleList(models).parameters())
    optimizer = torch.optim.AdamW(weights, rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps, pct_start=0.1, cycle_momentum=False)
    for _ in range(steps):
        loss().backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
