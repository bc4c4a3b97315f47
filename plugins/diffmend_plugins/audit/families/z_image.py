"""A tiny Z-Image."""

from __future__ import annotations

from pathlib import Path

import torch
from diffusers import AutoencoderKL, ZImagePipeline, ZImageTransformer2DModel
from transformers import Qwen3Config, Qwen3Model

from diffmend_plugins.tiny.parts import save_flow_pipeline, shifted_vae
from diffmend_plugins.tiny.text import chat_tokenizer, language_model
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    transformer = ZImageTransformer2DModel(
        in_channels=4,
        dim=32,
        n_layers=1,
        n_refiner_layers=1,
        n_heads=2,
        n_kv_heads=2,
        cap_feat_dim=16,
        axes_dims=[8, 4, 4],
        axes_lens=[256, 32, 32],
    )
    for token in (transformer.x_pad_token, transformer.cap_pad_token):  # some releases leave them uninitialised
        torch.nn.init.normal_(token)
    save_flow_pipeline(
        folder,
        ZImagePipeline.__name__,
        tokenizer=chat_tokenizer(),
        text_encoder=Qwen3Model(Qwen3Config(**language_model())),
        vae=shifted_vae(),
        transformer=transformer,
    )


MODEL = Model(
    save_pipeline,
    AutoencoderKL,
    ZImageTransformer2DModel,
    # The model pairs the two lists up, and ignores captions that are left over.
    lambda given: Inputs(given["x"], [given["cap_feats"][: len(given["x"])]], 1 - given["t"]),
)
