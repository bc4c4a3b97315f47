"""A tiny Qwen3-VL."""

from __future__ import annotations

from typing import Any

from transformers import Qwen3VLConfig, Qwen3VLModel

from diffmend_plugins.tiny.text import language_model


def tiny_config(**text_settings: Any) -> Any:
    text = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8}
    rope = {"rope_type": "default", "mrope_section": [2, 1, 1], "rope_theta": 1e4}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 16, "num_heads": 2}
    return Qwen3VLConfig(
        text_config={
            **text,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "rope_parameters": rope,
            **text_settings,
        },
        vision_config={**vision, "patch_size": 4, "num_position_embeddings": 16, "deepstack_visual_indexes": [0]},
        vision_start_token_id=10,
        vision_end_token_id=11,
        image_token_id=13,
        video_token_id=14,
    )


def text_encoder(layers: int) -> Any:
    return Qwen3VLModel(tiny_config(**language_model(layers)))
