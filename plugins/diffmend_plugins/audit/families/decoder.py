"""The decoder of a tiny Kandinsky 2.2, which is told an image's embedding in place of a caption."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from diffusers import AutoPipelineForText2Image, DiffusionPipeline, UNet2DConditionModel, VQModel

from diffmend_plugins.harness.cpu import autocast_like_cuda, normalise_like_cuda
from diffmend_plugins.harness.joining import join_like_cuda
from diffmend_plugins.tiny.kandinsky import save_decoder, save_prior
from diffmend_plugins.tracer.model import Inputs, Model

__all__ = ["MODEL", "AutoPipelineForText2Image"]  # which imports every pipeline, so the fork server is to do that once

DECODER, PRIOR = "--pretrained_decoder_model_name_or_path", "--pretrained_prior_model_name_or_path"
OTHER = "adapter"  # the folder of the other pipeline, under a name that the index passes over


def _save(folder: Path) -> None:
    save_prior(folder / OTHER)
    save_decoder(folder, folder / OTHER)


def _cast_like_cuda() -> None:
    """Validation asks for the autocast of "cuda" by that name, in any precision."""
    autocast_like_cuda()
    normalise_like_cuda()
    join_like_cuda()


def load(output: Path, base: Path) -> Any:
    if (output / "model_index.json").exists():
        return DiffusionPipeline.from_pretrained(output)
    pipeline = DiffusionPipeline.from_pretrained(base)
    model = pipeline.components.get("unet") or pipeline.prior
    model.load_lora_adapter(output, prefix=None, weight_name="pytorch_lora_weights.safetensors")
    return pipeline


def _read(given: Mapping[str, Any]) -> Inputs:
    """Under guidance, the last row is the one that is told of the picture."""
    others = {"the image's embedding": given["added_cond_kwargs"]["image_embeds"][-1]}
    return Inputs(given["sample"], [], given["timestep"], others=others)


def embedding_of(picture: Any, prior: Any) -> Any:
    """`prior` is that pipeline."""
    return prior.image_encoder(prior.image_processor(picture, return_tensors="pt").pixel_values).image_embeds.detach()


def _fit_pipeline(pipeline: Any, base: Path, picture: Any) -> dict[str, Any]:
    pipeline.vae = pipeline.movq
    embedding = embedding_of(picture, DiffusionPipeline.from_pretrained(base / OTHER))
    return {"image_embeds": embedding, "negative_image_embeds": 0 * embedding}


MODEL = Model(
    _save,
    VQModel,
    UNet2DConditionModel,
    _read,
    flags=lambda folder: {DECODER: folder, PRIOR: folder / OTHER},
    load=load,
    fit_pipeline=_fit_pipeline,
    before_running=_cast_like_cuda,
)
