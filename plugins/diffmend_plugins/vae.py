"""Decoding in float32, and telling why a validation image is broken.

Patches copy these functions into upstream's scripts, so they must run on Python 3.8 and torch 2.1.
"""

from __future__ import annotations

import copy
import logging
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import torch


def describe_tensor(tensor: torch.Tensor) -> str:
    """Shape, dtype, range and mean of the finite values, and the count of the others."""
    finite = tensor.detach().float()
    bad = finite.numel() - int(finite.isfinite().sum())
    finite = finite[finite.isfinite()] if bad else finite
    low, high, mean = (finite.min(), finite.max(), finite.mean()) if finite.numel() else (float("nan"),) * 3
    return f"shape {tuple(tensor.shape)}, {tensor.dtype}, range [{low:.3g}, {high:.3g}], mean {mean:.3g}, {bad} non-finite"


def image_health(image: torch.Tensor) -> str:
    """Say whether one image in [-1, 1], [C, H, W] or [C, T, H, W], is "non-finite", "blank" or "ok"."""
    image = image.detach().float()
    if not image.isfinite().all():
        return "non-finite"
    if image.flatten(-2).std(-1, unbiased=False).max() < 0.01:
        return "blank"
    return "ok"


def report_decode(latents: torch.Tensor, images: torch.Tensor, first: int = 0) -> None:
    """Log both sides of a decode, and warn of each image that looks broken."""
    log = logging.getLogger(__name__)
    if log.isEnabledFor(logging.INFO):
        log.info(f"Before the VAE decode: {describe_tensor(latents)}. After it: {describe_tensor(images)}.")
    causes = {
        "non-finite": "the denoiser diverged if the latents are non-finite too, and else the VAE overflowed",
        "blank": "the latents may have collapsed, or their scale may be wrong",
    }
    for index, (latent, image) in enumerate(zip(latents, images), first):
        health = image_health(image)
        if health != "ok":
            log.warning(f"BROKEN IMAGE {index} is {health}: {causes[health]}. Its latents: {describe_tensor(latent)}.")


def execution_device(vae: Any) -> torch.device:
    """Where the VAE computes. Under CPU offload, that is not where its weights lie."""
    devices = (getattr(getattr(module, "_hf_hook", None), "execution_device", None) for module in vae.modules())
    return torch.device(next((each for each in devices if each is not None), next(vae.parameters()).device))


@contextmanager
def vae_in_float32(vae: Any) -> Iterator[None]:
    """Within the block the VAE is float32, without autocast or gradients. Afterwards it has its own values back."""

    def tensors() -> dict[str, torch.Tensor]:
        return {
            name: each for name, each in (*vae.named_parameters(), *vae.named_buffers()) if each.is_floating_point()
        }

    saved = {name: tensor.data for name, tensor in tensors().items()}
    try:
        for tensor in tensors().values():
            tensor.data = tensor.data.float()
        with torch.no_grad(), torch.autocast(execution_device(vae).type, enabled=False):
            yield
    finally:
        for name, tensor in tensors().items():  # an offloading hook may have moved or replaced them
            old = saved.get(name, tensor.data)
            tensor.data = old if old.device == tensor.device else tensor.data.to(old.dtype)


def in_float32(vae: Any, method: Callable[..., Any]) -> Callable[..., Any]:
    """Make the VAE's `encode` or `decode` work in float32."""

    def call(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        with vae_in_float32(vae):
            return method(tensor.float(), *args, **kwargs)

    return call


@contextmanager
def replaced_methods(vae: Any, **methods: Callable[..., Any]) -> Iterator[None]:
    own = {name: vars(vae)[name] for name in methods if name in vars(vae)}
    vars(vae).update(methods)
    try:
        yield
    finally:
        for name in methods:
            del vars(vae)[name]
        vars(vae).update(own)


def with_report(decode: Callable[..., Any]) -> Callable[..., Any]:
    """Make a VAE's `decode` report broken images."""

    def checked_decode(latents: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        output = decode(latents, *args, **kwargs)
        report_decode(latents, output[0])
        return output

    return checked_decode


def reporting_decodes(vae: Any) -> Any:
    """Within the block the VAE reports broken images."""
    return replaced_methods(vae, decode=with_report(vae.decode))


def keep_from_autocast(pipeline: Any, device: Any, method: str = "decode", layer: str = "post_quant_conv") -> None:
    """Autocast would run this method of the VAE in float16, where it overflows. Older torch has none on MPS."""
    if pipeline.vae.config.get("force_upcast") and (device.type != "mps" or torch.__version__ >= "2.5"):
        vae, pipeline.vae = pipeline.vae, copy.copy(pipeline.vae)  # training's VAE keeps its own method
        real = vars(pipeline.vae).setdefault(f"plain_{method}", getattr(vae, method))  # so that wrappers never nest
        first, off = next((getattr(vae, layer, None) or vae).parameters()), torch.autocast(device.type, enabled=False)
        setattr(pipeline.vae, method, off(lambda x, *args, **kwargs: real(x.to(first.dtype), *args, **kwargs)))


def float32_validation(pipeline: Any) -> Any:
    """Within the block the pipeline's VAE works in float32, even under autocast, and broken images are reported."""
    vae = pipeline.vae
    return replaced_methods(vae, encode=in_float32(vae, vae.encode), decode=with_report(in_float32(vae, vae.decode)))


def validation_with(pipeline: Any, other_vae: Any) -> Any:
    """Like `float32_validation`, but another VAE of the same latent space decodes, such as an fp16-safe or a tiny one."""
    vae = pipeline.vae

    def decode(latents: torch.Tensor, return_dict: bool = True, **_: Any) -> Any:
        from diffusers.models.autoencoders.vae import DecoderOutput

        check_latents(other_vae, latents)
        # The pipeline has unscaled the latents for its own VAE. The other may have its own scale.
        factor, offset = latent_unscaling(vae, latents)
        images = decode_float32(other_vae, (latents.float() - offset) / factor, strict=False)
        return DecoderOutput(images) if return_dict else (images,)

    return replaced_methods(vae, encode=in_float32(vae, vae.encode), decode=decode)


def check_latents(vae: Any, latents: torch.Tensor) -> None:
    channels = vae.config.get("latent_channels") or vae.config.get("z_dim")
    is_video = any(isinstance(module, torch.nn.Conv3d) for module in vae.modules())
    axes = ["B", str(channels or "C"), "T", "H", "W"] if is_video else ["B", str(channels or "C"), "H", "W"]
    if latents.ndim != len(axes) or latents.shape[1] != (channels or latents.shape[1]) or not latents.numel():
        wanted = f"[{', '.join(axes)}]"
        raise ValueError(f"{type(vae).__name__} takes unpacked latents {wanted}, but got {list(latents.shape)}.")


def latent_unscaling(vae: Any, latents: torch.Tensor, scaling_factor: float | None = None) -> tuple[Any, Any]:
    """The factor and the offset that turn the denoiser's latents into the VAE's."""

    def per_channel(name: str, default: float) -> torch.Tensor:
        value = dict(vae.named_buffers()).get(name, vae.config.get(name))
        value = torch.as_tensor(default if value is None else value, dtype=torch.float32, device=latents.device)
        return value.reshape(1, -1, *[1] * (latents.ndim - 2))

    factor = per_channel("latents_std", 1.0) / (scaling_factor or vae.config.get("scaling_factor") or 1.0)
    return factor, per_channel("latents_mean", 0.0) + per_channel("shift_factor", 0.0)


def decode_float32(
    vae: Any, latents: torch.Tensor, *, scaling_factor: float | None = None, strict: bool = True
) -> torch.Tensor:
    """Decode scaled latents to float32 pixels in [-1, 1], on the device where the VAE computes.

    `scaling_factor` overrides the VAE's own. NaN or infinity raises a ValueError, or without `strict` is warned of.
    """
    check_latents(vae, latents)
    factor, offset = latent_unscaling(vae, latents, scaling_factor)
    pixels = None
    with vae_in_float32(vae):
        # One at a time, so that the decoder's activations do not grow with the batch.
        for index, latent in enumerate(latents.split(1)):
            if strict and not latent.isfinite().all():
                raise ValueError(f"Latents {index} are non-finite before the decode: {describe_tensor(latent)}.")
            image = vae.decode((latent.float() * factor + offset).to(execution_device(vae)), return_dict=False)[0]
            if strict and not image.isfinite().all():
                raise ValueError(f"Image {index} is non-finite after the decode in float32: {describe_tensor(image)}.")
            report_decode(latent, image, index)
            if pixels is None:
                pixels = image.new_empty(len(latents), *image.shape[1:])
            pixels[index] = image[0].nan_to_num(-1.0).clamp(-1, 1)
    return pixels  # type: ignore[return-value]
