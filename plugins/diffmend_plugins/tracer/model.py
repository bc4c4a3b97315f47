"""Describes a family's tiny model to the observers: its classes, and where its denoiser takes image and caption."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence


class Inputs(NamedTuple):
    """What a denoiser was given. Each entry has a row for each image."""

    latents: Any
    texts: Sequence[Any]  # every embedding of the caption; `mask` belongs to the first
    noise_levels: Any  # sigma for flow matching, and the timestep for a UNet
    mask: Any = None
    sizes: Any = None  # the height and width of the original, then the top and left of its crop
    others: Mapping[str, Any] = {}  # what else a pipeline must give as training does, by its name and without rows
    noised_parts: Any = None  # of each latent, where the loss is a mean over the rest too
    noise_shares: Any = None  # in each latent, where those are not the levels that the model is told
    has_masked_border: bool = False  # the loss leaves it out, and adds up the channels of an instance image

    @property
    def first_noise_level(self) -> float:
        """The true one of the first row."""
        levels = self.noise_levels if self.noise_shares is None else self.noise_shares
        return float(levels.flatten()[0])


class Guide(NamedTuple):
    """A second model, such as a ControlNet, that takes the source image and steers the denoiser."""

    kind: Any
    read: Callable[[Mapping[str, Any]], Inputs]  # whose `latents` are the source images
    takes_pixels: bool = False  # from 0 to 1


@dataclass(frozen=True)
class Model:
    save: Callable[[Path], None]
    vae: Any
    denoiser: Any
    read: Callable[[Mapping[str, Any]], Inputs]  # from the denoiser's arguments, by name
    flags: Callable[[Path], Mapping[str, object]] = lambda folder: {"--max_sequence_length": 48}
    text_methods: Sequence[
        tuple[Any, str]
    ] = ()  # by class and name, what gives embeddings beside a whole text encoder
    save_later: Callable[[Path], None] | None = None  # a later generation, with other conventions
    save_wide: Callable[[Path], None] | None = None  # for scripts that tell text encoders apart by their real widths
    undecided: Sequence[str] = ()  # flags that older scripts lack, and then act as if they were on or off
    guide: Guide | None = None
    source_axis: int = 0  # without a guide, the source is the second half of a row's latents along this axis
    load: Callable[[Path, Path], Any] | None = None  # the pipeline for an output and its base, unless it is theirs
    source_argument: str = "image"  # of that pipeline
    # Gives a pipeline without a `vae` one. Returns the arguments, beyond a prompt, with which it draws the given picture.
    fit_pipeline: Callable[[Any, Path, Any], Mapping[str, Any]] = lambda pipeline, base, picture: {}
    known_by: Any = None  # the class that its scripts name, if that is not the denoiser
    frame_rate: int = 0  # at which its videos play
    has_squared_error: bool = True  # without one, neither a row's weight nor its target can be read off the loss
    before_running: Callable[[], None] = lambda: None  # stands in for what would keep its scripts from repeating
    before_comparing: Callable[[], None] = (
        lambda: None
    )  # stops what a script does on purpose and its pipeline does not


@lru_cache(maxsize=None)
def arguments_of(kind: Any) -> Callable[..., Mapping[str, Any]]:
    """Names the arguments of a call of its `forward`. The first to ask must do so before that is wrapped."""
    signature = inspect.signature(kind.forward)

    def named(*args: Any, **kwargs: Any) -> Mapping[str, Any]:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        return given.arguments

    return named
