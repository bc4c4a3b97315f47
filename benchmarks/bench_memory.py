"""Works out the GPU memory that each default fix adds, from the shapes of the released models, and prints a table.

Usage: PYTHONPATH=plugins python benchmarks/bench_memory.py

It needs no GPU and no weights. Models are built from fake CUDA tensors, which have a size and no values, and a pass
is measured by the storages that are alive at its peak. What a fix keeps is plain arithmetic. Neither counts cuDNN's
workspace or what the allocator holds in reserve. The list of fixes was made by reading their hunks.
"""

from __future__ import annotations

import weakref
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Callable, Iterator
from unittest.mock import patch

import torch
from diffusers import AutoencoderKL
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from diffmend_plugins.vae import keep_from_autocast

GIB, HALF, FULL = 2**30, 2, 4
CLIP_L_TABLE, CLIP_G_TABLE, T5_TABLE = 49408 * 768, 49408 * 1280, 32128 * 4096
CLIP_L_WEIGHTS = CLIP_L_TABLE + 12 * 12 * 768**2
T5_WEIGHTS = T5_TABLE + 24 * (4 * 4096**2 + 3 * 4096 * 10240)
LATENT_PIXELS = 128 * 128  # of an image of 1,024 pixels
MORE_CLASS_IMAGES = 100 - 5  # the default of --num_class_images, beside five instance images


class Peak(TorchDispatchMode):
    """The most bytes that the storages which were made inside the block held at one time."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.alive: dict[int, int] = {}
        self.most = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = {id(storage) for storage in storages_in([args, kwargs])}
        for storage in storages_in(result):
            if id(storage) not in given and id(storage) not in self.alive:
                self.alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.alive.pop, id(storage))
        self.most = max(self.most, sum(self.alive.values()))
        return result


def storages_in(values: Any) -> list[torch.UntypedStorage]:
    return [each.untyped_storage() for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


@contextmanager
def fake_gpu() -> Iterator[None]:
    """Attention keeps no matrix of scores, as with the fused kernels that a GPU uses."""
    fused = patch("torch.nn.functional.scaled_dot_product_attention", lambda query, *_, **__: query.clone())
    with FakeTensorMode(), torch.device("cuda"), torch.no_grad(), fused:
        yield


def sdxl_vae(dtype: torch.dtype) -> Any:
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    build: Any = AutoencoderKL
    torch.set_default_dtype(dtype)  # fake weights cannot be cast in place
    vae = build(**blocks, block_out_channels=[128, 256, 512, 512], layers_per_block=2, sample_size=1024)
    torch.set_default_dtype(torch.float32)
    return vae


def peak_of(run: Callable[[], object], has_autocast: bool = False) -> int:
    torch.set_autocast_enabled("cuda", has_autocast)  # `torch.autocast` does nothing without a real GPU
    with Peak() as peak:
        run()
    torch.set_autocast_enabled("cuda", False)
    return int(peak.most)


def validation_decode(images: int) -> int:
    """The pipeline has upcast the VAE in both runs. Autocast undoes that in the stock one."""
    with fake_gpu():
        pipeline = SimpleNamespace(vae=sdxl_vae(torch.float32))
        latents = torch.empty(images, 4, 128, 128)
        stock = peak_of(lambda: pipeline.vae.decode(latents), has_autocast=True)
        if images > 1:
            pipeline.vae.enable_slicing()
        keep_from_autocast(pipeline, latents.device)
        return peak_of(lambda: pipeline.vae.decode(latents), has_autocast=True) - stock


def vae_in_float32(method: str, shape: tuple[int, ...]) -> int:
    """Its weights and one pass, against half precision."""

    def total(dtype: torch.dtype) -> int:
        vae = sdxl_vae(dtype)
        weights: int = sum(weight.nbytes for weight in vae.parameters())
        return weights + peak_of(lambda: getattr(vae, method)(torch.empty(shape, dtype=dtype)))

    with fake_gpu():
        return total(torch.float32) - total(torch.float16)


def rows() -> list[tuple[str, str, int]]:
    with fake_gpu():
        vae_weights = sum(weight.numel() for weight in sdxl_vae(torch.float32).parameters())
    return [
        ("`table-dtype`", "the table, its gradient, two moments, the script's copy and Adam's temporary", 6 * CLIP_G_TABLE * (FULL - HALF)),
        ("`inversion-vae`", "in float16 alone: the VAE's weights", vae_weights * (FULL - HALF)),
        ("", "with one encode at 768 pixels, before the UNet runs", vae_in_float32("encode", (1, 3, 768, 768))),
        ("`token-dtype`", "the table's gradient, two moments and Adam's temporary; its copy in half precision goes", CLIP_L_TABLE * (4 * FULL - HALF)),
        ("`float32-validation`, `float32-validation-in-main`", "the decode of one validation image", validation_decode(1)),
        ("", "of four in the distillation scripts, which now come one at a time", validation_decode(4)),
        ("`class-images`", "with `--cache_latents`, 95 more class images in FLUX.2", MORE_CLASS_IMAGES * 32 * LATENT_PIXELS * HALF),
        ("`latent-cache`", "100 rows of Flux: it keeps two tensors a row, and stock five", 100 * (2 - 5) * 16 * LATENT_PIXELS * HALF),
        ("`prompt-rows`, `repeat-once`, `caption-cache`, `empty-prompts`", "one more copy of the prompts of 8 rows, of 512 tokens by 4,096", 8 * 512 * 4096 * HALF),
        ("`validation-tokens`", "with `--enable_t5_ti`, a second table while the last pipeline's grows", T5_TABLE * HALF),
        ("`encoder-device`", "T5, without which the stock run crashes", T5_WEIGHTS * HALF),
        ("`final-pipeline`", "without mixed precision, the last validation's text encoders in float32; the stock one crashes", (T5_WEIGHTS + CLIP_L_WEIGHTS) * (FULL - HALF)),
        ("`vae-float32` of `sdxl-highsigma`", "the VAE and one decode, against bfloat16", vae_in_float32("decode", (1, 4, 128, 128))),
        ("`null-rows` of `pyramid-flow`", "a copy of the text features of 8 rows", 8 * 128 * 4096 * HALF),
        ("`decode-latent` of `pyramid-flow`", "a copy of the latents of 10 seconds at 768p", 16 * 31 * 96 * 160 * HALF),
    ]  # fmt: skip


if __name__ == "__main__":
    print("| fix | what it adds | GiB |\n|---|---|---|")
    for fix, what, size in rows():
        print(f"| {fix} | {what} | {size / GIB:.2f} |")
