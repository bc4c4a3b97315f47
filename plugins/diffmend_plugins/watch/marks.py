"""The marks that a traced tensor carries as a whole: what noise, what latent and what prediction it is made of."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

from torch import Tensor

from diffmend_plugins.watch.models import sample_of
from diffmend_plugins.watch.places import Place, here, is_within

_DRAWS = ("randn", "randn_like", "normal")
_SCALING = ("mul", "rmul", "imul", "div", "truediv", "itruediv", "true_divide")
_SHIFTING = ("sub", "isub", "add", "radd", "iadd")
_OF_THE_FIRST = ("to", "type_as", "expand_as", "view_as", "reshape_as")
_MOST_MARKS = 64  # a sampler's loop adds a draw in each round


class Draw:
    """One draw of Gaussian noise."""

    def __init__(self, noise: Tensor) -> None:
        self.place: Place = here()
        self.size = noise.numel()
        self.sample = sample_of(noise).clone()


class Prediction(NamedTuple):
    """The output of a model that is being trained."""


class Latent(NamedTuple):
    """A VAE's output, with the scale and the shift of its config that have yet to be applied."""

    scale: float
    shift: float
    place: Place

    @classmethod
    def of(cls, vae: Any) -> Latent:
        config = getattr(vae, "config", None)
        if getattr(config, "latents_std", None) is not None:  # it has a scale for each channel
            config = None
        if hasattr(config, "num_vq_embeddings"):  # Kandinsky and aMUSEd leave the default factor of theirs unused
            config = None
        scale, shift = (getattr(config, name, None) for name in ("scaling_factor", "shift_factor"))
        return cls(scale if isinstance(scale, float) else 1.0, shift if isinstance(shift, float) else 0.0, here())

    def after(self, name: str, number: float | None) -> Latent:
        """`number` is None for an operand with a value for each channel, which may hold anything."""
        factor = 1 / self.scale if "div" in name else self.scale
        if name in _SCALING and (number is None or _is_near(number, factor)):
            return self._replace(scale=1.0)
        shifts = (self.shift, self.shift * self.scale)
        if name in _SHIFTING and (number is None or any(_is_near(abs(number), abs(each)) for each in shifts)):
            return self._replace(shift=0.0)
        return self


def _is_near(first: float, second: float) -> bool:
    return abs(first - second) <= 0.01 * abs(second)  # a factor may be rounded to bfloat16


def marks_after(name: str, args: Any, marks: list[frozenset[Any]], result: Tensor) -> frozenset[Any]:
    """`marks` are those of the operation's tensors."""
    if name in _DRAWS:
        is_a_vaes = is_within("sample", depth=12)  # it is a part of the latent, and a cache keeps it
        return frozenset() if is_a_vaes or not result.numel() else frozenset([Draw(result)])
    if name.endswith("_like") or name.startswith("new_"):
        return frozenset()
    joined = frozenset().union(*(marks[:1] if name in _OF_THE_FIRST else marks))
    if len(joined) > _MOST_MARKS:
        return frozenset()
    if name in (*_SCALING, *_SHIFTING) and any(isinstance(mark, Latent) for mark in joined):
        for operand in args[:2]:
            with suppress(TypeError):
                number = _constant(operand, result)
                joined = frozenset(mark.after(name, number) if isinstance(mark, Latent) else mark for mark in joined)
    return joined


def _constant(operand: Any, result: Tensor) -> float | None:
    """Raise TypeError for an operand that may differ from row to row, such as the noise or its share."""
    if not isinstance(operand, Tensor) or operand.numel() == 1:
        return float(operand.detach() if isinstance(operand, Tensor) else operand)
    is_by_channel = operand.numel() < result.numel() and (operand.dim() < result.dim() or len(operand) == 1)
    if not is_by_channel:
        raise TypeError
    return None
