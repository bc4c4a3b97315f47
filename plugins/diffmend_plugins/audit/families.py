"""Which tiny model a script needs, and what the probe must know of it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

# A class that only scripts of one family name, and that family's module in `tiny`. The first that is found counts.
_MARKS = {
    "Flux2KleinPipeline": "flux2_klein",
    "Flux2Transformer2DModel": "flux2",
    "FluxTransformer2DModel": "flux",
    "HiDreamImageTransformer2DModel": "hidream",
    "Ideogram4Transformer2DModel": "ideogram4",
    "Krea2Transformer2DModel": "krea2",
    "Lumina2Transformer2DModel": "lumina2",
    "QwenImageTransformer2DModel": "qwen_image",
    "SanaTransformer2DModel": "sana",
    "SD3Transformer2DModel": "sd3",
    "ZImageTransformer2DModel": "z_image",
    "StableDiffusionXLPipeline": "sdxl",
    "UNet2DConditionModel": "sd",
}


class Inputs(NamedTuple):
    """What a denoiser was given. Each entry has a row for each image."""

    latents: Any
    texts: Sequence[Any]  # every embedding of the caption; `mask` belongs to the first
    noise_levels: Any  # sigma for flow matching, and the timestep for a UNet
    mask: Any = None


@dataclass(frozen=True)
class Model:
    save: Callable[[Path], None]
    vae: Any
    denoiser: Any
    read: Callable[[Mapping[str, Any]], Inputs]  # from the denoiser's arguments, by name
    flags: Callable[[Path], Mapping[str, object]] = lambda folder: {"--max_sequence_length": 48}
    text_layers: Sequence[Any] = ()  # parts of a text encoder that the pipeline calls one by one


def module_for(script_text: str) -> str | None:
    """The module whose `MODEL` fits the script."""
    words = set(re.findall(r"\w+", re.sub(r"#.*", "", script_text)))
    return next((f"diffmend_plugins.tiny.{name}" for mark, name in _MARKS.items() if mark in words), None)
