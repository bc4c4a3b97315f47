"""What the probe must know of a kind of model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence


class Inputs(NamedTuple):
    """What a denoiser was given. Each entry has a row for each image."""

    latents: Any
    texts: Sequence[Any]  # every embedding of the caption; `mask` belongs to the first
    noise_levels: Any  # sigma for flow matching, and the timestep for a UNet
    mask: Any = None
    sizes: Any = None  # the height and width of the original, then the top and left of its crop


@dataclass(frozen=True)
class Model:
    save: Callable[[Path], None]
    vae: Any
    denoiser: Any
    read: Callable[[Mapping[str, Any]], Inputs]  # from the denoiser's arguments, by name
    flags: Callable[[Path], Mapping[str, object]] = lambda folder: {"--max_sequence_length": 48}
    text_layers: Sequence[Any] = ()  # parts of a text encoder that the pipeline calls one by one
    save_wide: Callable[[Path], None] | None = None  # for scripts that tell text encoders apart by their real widths
    undecided: Sequence[str] = ()  # flags that older scripts lack, and then act as if they were on or off
