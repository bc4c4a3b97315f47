"""The prior of a tiny Kandinsky 2.2, which denoises an image's CLIP embedding in place of a latent."""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace
from typing import Any, Mapping

import torch
from diffusers import PriorTransformer
from transformers import CLIPVisionModelWithProjection

from diffmend_plugins.audit.families.decoder import DECODER, OTHER, PRIOR, embedding_of, load
from diffmend_plugins.harness.spying import after, around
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


def _read(given: Mapping[str, Any]) -> Inputs:
    texts = [given["encoder_hidden_states"], given["proj_embedding"]]
    others = {"the mask of the caption": given["attention_mask"][-1]}
    return Inputs(given["hidden_states"], texts, given["timestep"], others=others)


def _fit_pipeline(pipeline: Any, base: Path, picture: Any) -> dict[str, Any]:
    """The embedding that it ends with counts as a latent to decode. Its scheduler cannot make just one step."""
    pipeline.vae = SimpleNamespace(encode=lambda _: [embedding_of(picture, pipeline)], decode=None)
    after(pipeline.prior, "post_process_latents", lambda embedding, *_: pipeline.vae.decode(embedding))
    return {"num_inference_steps": 2}


MODEL = Model(
    _save,
    Encoder,
    PriorTransformer,
    _read,
    flags=lambda folder: {PRIOR: folder, DECODER: folder / OTHER},
    load=load,
    fit_pipeline=_fit_pipeline,
    before_running=_show_embeddings,
)
