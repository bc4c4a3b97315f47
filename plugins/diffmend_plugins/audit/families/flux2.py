"""A tiny FLUX.2."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from diffusers import AutoencoderKLFlux2, Flux2Pipeline, Flux2Transformer2DModel
from transformers import Mistral3Config, Mistral3ForConditionalGeneration, PixtralImageProcessor, PixtralProcessor

from diffmend_plugins.tiny.parts import save_flow_pipeline, tiny_vae
from diffmend_plugins.tiny.text import chat_tokenizer, language_model
from diffmend_plugins.tracer.model import Inputs, Model

LAYERS = 31  # the pipeline reads the text encoder's layers 10, 20 and 30


def image_parts() -> dict[str, Any]:
    transformer = Flux2Transformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=48,
        timestep_guidance_channels=16,
        axes_dims_rope=(4, 4, 4, 4),
    )
    return {"vae": tiny_vae(3, AutoencoderKLFlux2, latent_channels=4), "transformer": transformer}


def save_pipeline(folder: Path) -> None:
    vision = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "head_dim": 8,
    }
    config = Mistral3Config(text_config=language_model(LAYERS), vision_config=vision)
    tokenizer = chat_tokenizer()
    save_flow_pipeline(
        folder,
        Flux2Pipeline.__name__,
        tokenizer=PixtralProcessor(PixtralImageProcessor(), tokenizer, chat_template=tokenizer.chat_template),
        text_encoder=Mistral3ForConditionalGeneration(config),
        **image_parts(),
    )


def read(given: Mapping[str, Any]) -> Inputs:
    return Inputs(given["hidden_states"], [given["encoder_hidden_states"]], given["timestep"])


MODEL = Model(save_pipeline, AutoencoderKLFlux2, Flux2Transformer2DModel, read)
