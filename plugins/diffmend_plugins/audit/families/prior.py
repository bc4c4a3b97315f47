"""The prior of a tiny Kandinsky 2.2, which denoises an image's CLIP embedding in place of a latent."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from diffusers import PriorTransformer
from transformers import CLIPVisionModelWithProjection

from diffmend_plugins.audit.families.decoder import DECODER, OTHER, PRIOR, load
from diffmend_plugins.harness.spying import around
from diffmend_plugins.tiny.kandinsky import save_decoder, save_prior
from diffmend_plugins.tracer.encoders import Encoder
from diffmend_plugins.tracer.model import Inputs, Model


def _save(folder: Path) -> None:
    save_prior(folder)
    save_decoder(folder / OTHER, folder)


def _show_embeddings() -> None:
    def embed(real: Any, encoder: Any, pixels: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        output = real(encoder, pixels, *args, **kwargs)
        (output.image_embeds,) = Encoder().encode(pixels, output.image_embeds)
        return output

    around(CLIPVisionModelWithProjection, "forward", embed)


MODEL = Model(
    _save,
    Encoder,
    PriorTransformer,
    lambda given: Inputs(
        given["hidden_states"], [given["encoder_hidden_states"], given["proj_embedding"]], given["timestep"]
    ),
    flags=lambda folder: {PRIOR: folder, DECODER: folder / OTHER},
    load=load,
    before_running=_show_embeddings,
)
