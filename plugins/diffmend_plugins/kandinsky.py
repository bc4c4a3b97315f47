"""Loads Kandinsky's two pipelines as one. Patches copy this into the scripts."""

from __future__ import annotations

from typing import Any

import diffusers
from diffusers import AutoPipelineForText2Image


def with_prior(prior_path: str) -> Any:
    """Return a `from_pretrained` that takes this prior, and not the one in the decoder's model card."""

    def from_pretrained(decoder_path: str, **parts: Any) -> Any:
        given = {name[len("prior_") :]: part for name, part in parts.items() if name.startswith("prior_")}
        prior = diffusers.DiffusionPipeline.from_pretrained(prior_path, torch_dtype=parts.get("torch_dtype"), **given)
        parts.update({f"prior_{name}": part for name, part in prior.components.items()})
        return AutoPipelineForText2Image.from_pretrained(decoder_path, **parts)

    return from_pretrained
