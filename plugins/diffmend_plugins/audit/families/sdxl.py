"""SDXL. Its tiny model serves the proofs of validation too."""

from __future__ import annotations

from diffusers import AutoencoderKL, UNet2DConditionModel

from diffmend_plugins.tiny.sdxl import save_pipeline
from diffmend_plugins.tracer.model import Inputs, Model

MODEL = Model(
    lambda folder: save_pipeline(folder, text_layers=2),  # the last layer of the first encoder is not used
    AutoencoderKL,
    UNet2DConditionModel,
    lambda given: Inputs(
        given["sample"],
        [given["encoder_hidden_states"], given["added_cond_kwargs"]["text_embeds"]],
        given["timestep"],
        sizes=given["added_cond_kwargs"]["time_ids"],
    ),
)
