"""Notes whether training starts from the base model's weights. It changes a class for good: use it in a forked process."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from diffmend_plugins.harness.spying import after
from diffmend_plugins.tracer.model import Model


def changes_at_start(model: Model, folder: Path) -> list[str]:
    """A list that the first training step fills with the denoiser's weights that are not those in the folder."""
    changed: list[str] = []
    files = [file for file in folder.glob("*/*.safetensors") if file.parent.name in ("unet", "transformer", "prior")]

    def look(_: object, denoiser: Any, *__: Any) -> None:
        while files and torch.is_grad_enabled():
            saved = load_file(files.pop())
            for name, weight in denoiser.named_parameters():
                base = saved.get(name.replace(".base_layer", ""))
                if (
                    base is not None
                    and not hasattr(weight, "full_tensor")
                    and not _is_like(weight.detach().cpu(), base)
                ):
                    changed.append(name)

    after(model.denoiser, "forward", look)
    return changed


def _is_like(weight: torch.Tensor, base: torch.Tensor) -> bool:
    """In half precision too. A layer that takes more inputs than before has zeros for those."""
    widened = torch.zeros(weight.shape)
    widened[tuple(map(slice, base.shape))] = base
    return torch.allclose(weight.float(), widened, rtol=0.01, atol=1e-6)
