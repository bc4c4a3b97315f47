"""Replaces what the VAE and the text encoders return by signals, so that image and caption can be read off the denoiser's input.

The real encoders still run, so their crashes are the script's own. This changes classes for good: use it in a forked process.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Iterable, Sequence

import torch
from transformers import AutoTokenizer, PreTrainedModel

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer.data import TOKEN
from diffmend_plugins.tracer.rows import EMPTY

_LOUD = 1000.0  # drowns a shift of the latents, and offset noise
_STEP = 1 / 64  # between the signals of two captions; exact in bfloat16


def trace_images(vae: Any) -> None:
    """A latent becomes stripes of two values, whose ratio tells the image's grey. Scaling and packing keep the ratio.

    The noise is made equal to the latent, so every timestep keeps it too.
    """

    def encode(real: Any, model: Any, pixels: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        result = real(model, pixels, *args, **kwargs)
        like = result[0] if isinstance(result[0], torch.Tensor) else result[0].mean
        stripes = torch.full_like(like, _LOUD)
        level = pixels.float().flatten(1).mean(1).view(-1, *[1] * (like.ndim - 1))
        stripes[..., 1::2] = -_LOUD * (level + 2)
        traced: Any = stripes
        if like is not result[0]:
            traced = type(result[0])(torch.cat([stripes, torch.full_like(like, -30)], dim=1))
        return (traced,) if isinstance(result, tuple) else type(result)(traced)

    around(vae, "encode", encode)
    around(torch, "randn_like", lambda real, latents, **_: latents.clone())


def grey_of(latent: torch.Tensor) -> float | None:
    """Return a grey from 0 to 255, or None if this is no traced latent."""
    values = latent.detach().float().flatten()
    low, high = values[values < 0], values[values > 0]
    if not len(low) or len(low) != len(high) or any(part.std() > 0.01 * part.mean().abs() for part in (low, high)):
        return None
    return float((-low.mean() / high.mean() - 1) * 127.5)


class CaptionTracer:
    """Every output of a text encoder becomes one number for each text, which is negative where the text is padded."""

    def __init__(self, folder: Path, captions: Iterable[str], methods: Sequence[tuple[Any, str]]) -> None:
        """`methods` give embeddings too, beside the encoders of transformers."""
        tokenizers = [AutoTokenizer.from_pretrained(path) for path in sorted(folder.glob("tokenizer*"))]
        self._tokenizers = {len(tokenizer): tokenizer for tokenizer in tokenizers}
        self._captions = list(captions)
        self._texts = list(self._captions)
        self._signals = torch.empty(0, 0)  # for each token that was embedded last
        around(torch.nn.Embedding, "forward", self._embed)
        around(PreTrainedModel, "resize_token_embeddings", self._resize)
        for kind, name in [(PreTrainedModel, "__call__"), *methods]:
            around(kind, name, self._encode)

    def _encode(self, real: Any, encoder: Any, *args: Any, **kwargs: Any) -> Any:
        output = real(encoder, *args, **kwargs)
        return output if getattr(encoder, "main_input_name", "") == "pixel_values" else self._replace(output)

    def texts_in(self, embedding: torch.Tensor) -> set[str] | None:
        """Return None if it holds anything but signals and zeros."""
        numbers = (embedding.detach().float().abs().unique() / _STEP).tolist()
        if not all(number.is_integer() and number <= len(self._texts) for number in numbers):
            return None
        return {self._texts[int(number) - 1] for number in numbers if number}

    def _resize(self, real: Any, encoder: Any, *args: Any, **kwargs: Any) -> Any:
        """Textual inversion adds tokens. The tokenizer here lacks them, so they read as `TOKEN`."""
        tokenizer = self._tokenizers.get(encoder.get_input_embeddings().num_embeddings)
        embedding = real(encoder, *args, **kwargs)
        self._tokenizers.setdefault(embedding.num_embeddings, tokenizer)
        return embedding

    def _embed(self, real: Any, embedding: torch.nn.Embedding, tokens: torch.Tensor) -> Any:
        tokenizer = self._tokenizers.get(embedding.num_embeddings)
        if tokenizer is not None and tokens.ndim == 2:
            texts = tokenizer.batch_decode(tokens, skip_special_tokens=True)
            numbers = []
            for text, row in zip(texts, tokens):
                has_new_token = row.max() >= len(tokenizer)
                numbers.append(self._number(text + TOKEN if has_new_token else text))
            signs = torch.where(tokens == tokenizer.pad_token_id, -1, 1)
            self._signals = torch.tensor(numbers)[:, None] * signs.cpu() * _STEP
        return real(embedding, tokens)

    def _number(self, text: str) -> int:
        """A caption is known inside a template, and whatever the tokenizer did to its case and spaces."""
        found = [caption for caption in self._captions if _bare(caption) in _bare(text)]
        text = " | ".join(found) or (f"another text: {text.strip()[-40:]!r}" if text.strip() else EMPTY)
        if text not in self._texts:
            self._texts.append(text)
        return self._texts.index(text) + 1

    def _replace(self, output: Any) -> Any:
        if isinstance(output, dict):
            for key in list(output):
                output[key] = self._replace(output[key])
        elif isinstance(output, tuple):
            return tuple(map(self._replace, output))
        elif isinstance(output, torch.Tensor) and output.is_floating_point() and len(output) == len(self._signals):
            # Adding to a product with 0 keeps the graph, which a trained encoder needs.
            if output.ndim == 3 and output.shape[:2] == self._signals.shape:
                return output * 0 + self._signals[..., None].to(output)
            if output.ndim == 2:
                return output * 0 + self._signals[:, :1].abs().to(output)
        return output


def _bare(text: str) -> str:
    return re.sub(r"\s|</w>", "", text).lower()
