"""A tiny aMUSEd, which predicts masked codes of a picture."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any, Mapping

import torch
from diffusers import AmusedPipeline, AmusedScheduler, UVit2DModel, VQModel
from transformers import CLIPTextModelWithProjection

from diffmend_plugins.tiny.parts import save_index, tiny_vae
from diffmend_plugins.tiny.text import save_clip
from diffmend_plugins.tracer.encoders import Encoder, Quantized
from diffmend_plugins.tracer.model import Inputs, Model

_WIDTH, _CODES = 16, 8
_QUANTIZED = Quantized()


def _save(folder: Path) -> None:
    save_clip(folder, width=_WIDTH, projected=True)
    tiny_vae(3, VQModel, num_vq_embeddings=_CODES, lookup_from_codebook=True).save_pretrained(folder / "vqvae")
    AmusedScheduler(mask_token_id=_CODES).save_pretrained(folder / "scheduler")
    widths = "hidden_size cond_embed_dim encoder_hidden_size in_channels block_out_channels intermediate_size"
    counts = "num_res_blocks block_num_heads num_hidden_layers num_attention_heads"
    UVit2DModel(
        **dict.fromkeys(widths.split(), _WIDTH),
        **dict.fromkeys(counts.split(), 1),
        micro_cond_encode_dim=2,
        micro_cond_embed_dim=10,
        vocab_size=_CODES + 1,
        codebook_size=_CODES,
        sample_size=8,
    ).save_pretrained(folder / "transformer")
    save_index(folder, "AmusedPipeline")


def _read(given: Mapping[str, Any]) -> Inputs:
    texts = [given["encoder_hidden_states"], given["pooled_text_emb"]]
    return Inputs(_QUANTIZED.last(len(given["input_ids"])), texts, torch.zeros(1))


def _load(output: Path, base: Path) -> Any:
    pipeline = AmusedPipeline.from_pretrained(base)
    if (output / "config.json").exists():
        pipeline.transformer = UVit2DModel.from_pretrained(output)
    if (output / "text_encoder").is_dir():
        pipeline.text_encoder = CLIPTextModelWithProjection.from_pretrained(output / "text_encoder")
    if (output / "pytorch_lora_weights.safetensors").exists():
        loader = import_module("diffusers.loaders").AmusedLoraLoaderMixin  # which releases up to 0.29 lack
        weights, alphas, metadata = loader.lora_state_dict(output, return_lora_metadata=True)
        for part in {name.partition(".")[0] for name in weights}:
            getattr(loader, f"load_lora_into_{part}")(weights, alphas, getattr(pipeline, part), metadata=metadata)
    return pipeline


MODEL = Model(_save, Encoder, UVit2DModel, _read, load=_load, before_running=_QUANTIZED.watch, has_squared_error=False)
