"""A tiny FLUX.2 klein."""

from __future__ import annotations

from pathlib import Path

from diffusers import AutoencoderKLFlux2, Flux2KleinPipeline, Flux2Transformer2DModel
from transformers import Qwen3Config, Qwen3ForCausalLM

from diffmend_plugins.audit.families.flux2 import LAYERS, image_parts, read
from diffmend_plugins.tiny.parts import save_flow_pipeline
from diffmend_plugins.tiny.text import chat_tokenizer, language_model
from diffmend_plugins.tracer.model import Model


def save_pipeline(folder: Path) -> None:
    encoder = Qwen3ForCausalLM(Qwen3Config(**language_model(LAYERS)))
    save_flow_pipeline(
        folder, Flux2KleinPipeline.__name__, tokenizer=chat_tokenizer(), text_encoder=encoder, **image_parts()
    )


MODEL = Model(save_pipeline, AutoencoderKLFlux2, Flux2Transformer2DModel, read)
