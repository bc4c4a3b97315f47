"""The sampler for models that HighSigma.py trains."""

from __future__ import annotations

import torch


def euler_step(latents: torch.Tensor, prediction: torch.Tensor, sigmas: torch.Tensor, index: int) -> torch.Tensor:
    """Step from sigmas[index] to the next sigma, or from the last one to the clean latents.

    Training feeds the model x = x0 + sigma * noise, unscaled, with the target alpha * noise - (1 - alpha) * x0.
    That is not the textbook v, so x0 is solved for from those two equations.
    """
    sigma = sigmas[index]
    alpha = (1 + sigma**2).rsqrt()
    clean = (alpha * latents - sigma * prediction.float()) / (alpha + sigma * (1 - alpha))
    next_sigma = sigmas[index + 1] if index + 1 < len(sigmas) else 0.0
    return torch.lerp(clean, latents, next_sigma / sigma)
