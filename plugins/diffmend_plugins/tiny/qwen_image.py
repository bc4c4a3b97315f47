"""A tiny Qwen-Image."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterable

import torch
from diffusers import (
    AutoencoderKLQwenImage,
    FlowMatchEulerDiscreteScheduler,
    QwenImagePipeline,
    QwenImageTransformer2DModel,
)
from transformers import Qwen2_5_VLConfig, Qwen2_5_VLForConditionalGeneration, Qwen2Tokenizer

from diffmend_plugins.tiny.text import qwen_tokenizer

_SPECIAL = ["<|im_start|>", "<|im_end|>"]
# With these pieces, "sks stuffed animal" makes 9 tokens and "photo of a stuffed animal" 12, as in upstream's report.
_PIECES = ["sk", "pho", " a", " stuffed", " animal"]


def tiny_vae() -> Any:
    return AutoencoderKLQwenImage(
        base_dim=8,
        z_dim=4,
        dim_mult=[1, 2, 4],
        num_res_blocks=1,
        temperal_downsample=[False, True],
        latents_mean=[0.0] * 4,
        latents_std=[1.0] * 4,
    )


def tiny_text_encoder(tokens: int) -> Any:
    text = {"vocab_size": tokens, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e6}
    config = Qwen2_5_VLConfig(
        text_config={**text, "num_attention_heads": 2, "num_key_value_heads": 2, "rope_scaling": rope},
        vision_config={"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 16},
    )
    return Qwen2_5_VLForConditionalGeneration(config)


def save_pipeline(folder: Path) -> None:
    torch.manual_seed(0)
    bare = QwenImagePipeline(scheduler=None, vae=None, text_encoder=None, tokenizer=None, transformer=None)
    tokenizer = _tokenizer(bare.prompt_template_encode)
    # The pipeline cuts its template off by a fixed count of tokens.
    assert (
        len(tokenizer.encode(bare.prompt_template_encode.partition("{}")[0])) == bare.prompt_template_encode_start_idx
    )
    QwenImagePipeline(
        scheduler=FlowMatchEulerDiscreteScheduler(),
        vae=tiny_vae(),
        text_encoder=tiny_text_encoder(len(tokenizer)),
        tokenizer=tokenizer,
        transformer=QwenImageTransformer2DModel(
            in_channels=16,
            out_channels=4,
            num_layers=2,
            attention_head_dim=16,
            num_attention_heads=3,
            joint_attention_dim=16,
            axes_dims_rope=(8, 4, 4),
        ),
    ).save_pretrained(folder)


def _tokenizer(template: str) -> Any:
    """Byte-level, with the template's words and a few more as whole tokens."""
    for special in _SPECIAL:
        template = template.replace(special, "\n")
    trained = qwen_tokenizer({"<|endoftext|>": 0}, []).train_new_from_iterator(
        [template.replace("{}", ""), *_PIECES], 1000, show_progress=False
    )
    model = json.loads(trained.backend_tokenizer.to_str())["model"]
    tokenizer = qwen_tokenizer(model["vocab"], model["merges"], Qwen2Tokenizer)
    tokenizer.add_tokens(_SPECIAL, special_tokens=True)
    return tokenizer


def encode_alone(folder: Path, captions: Iterable[str], device: str = "cpu") -> dict[str, torch.Tensor]:
    """Each caption's embedding, [L, D], from a call of its own."""
    pipeline = QwenImagePipeline.from_pretrained(folder, vae=None, transformer=None)
    pipeline.text_encoder.to(device)
    with torch.no_grad():
        return {caption: pipeline.encode_prompt(caption)[0][0] for caption in captions}
