"""The real ModelValidator, with a denoiser that knows the picture."""

import logging
import sys
import types
from importlib import import_module
from logging.handlers import BufferingHandler

import torch
from diffusers import AutoencoderKL
from transformers import CLIPTextModel, CLIPTokenizer

from diffmend_plugins.tiny.sdxl import tiny_vae
from diffmend_plugins.tiny.text import save_clip
from diffmend_plugins.vae_selftest import known_picture, psnr

# The validator loads its VAE by this name, which a folder of the same name stands in for.
VAE = "stabilityai/stable-diffusion-xl-base-1.0/vae"
FACTOR = 0.18215  # what the script encodes with


def prepare(folder):
    """Trains a tiny VAE on the picture, so that a round trip means something."""
    torch.manual_seed(0)
    save_clip(folder)
    vae = tiny_vae(blocks=1, mid_block_add_attention=False, scaling_factor=0.13025)
    picture, optimizer = known_picture(64)[None], torch.optim.Adam(vae.parameters(), 5e-3)
    for _ in range(80):
        optimizer.zero_grad()
        latents = vae.encode(picture).latent_dist.mode()
        loss = (vae.decode(latents).sample - picture).square().mean() + 0.01 * (FACTOR * latents.std() - 0.8).square()
        loss.backward()
        optimizer.step()
    vae.save_pretrained(folder / VAE)


class Ideal(torch.nn.Module):
    """Predicts the training target exactly, for one known set of clean latents."""

    def __init__(self, clean):
        super().__init__()
        self.clean = clean
        self.inputs = []

    def forward(self, noisy, sigma, **conditions):
        self.inputs.append((noisy, sigma))
        sigma = sigma.double().view(-1, 1, 1, 1)
        alpha, noise = (1 + sigma**2) ** -0.5, (noisy.double() - self.clean) / sigma
        return types.SimpleNamespace(sample=(alpha * noise - (1 - alpha) * self.clean).to(noisy.dtype))


class Bench:
    def __init__(self, tree):
        sys.path.insert(0, str(tree))
        sys.modules["wandb"] = types.ModuleType("wandb")  # imported at the top, and unused here
        sys.modules["wandb"].__spec__ = logging.__spec__
        self.script = import_module("HighSigma")
        self.log = BufferingHandler(1000)
        self.script.logger.addHandler(self.log)
        self.script.logger.setLevel(logging.INFO)
        self.picture, self.vae = known_picture(64).cuda(), AutoencoderKL.from_pretrained(VAE).cuda()
        torch.set_grad_enabled(False)
        self.clean = FACTOR * self.vae.encode(self.picture[None]).latent_dist.mode()
        self.round_trip = self.vae.decode(self.clean / FACTOR).sample[0]
        self.model = Ideal(self.clean)
        tokenizer, encoder = (
            CLIPTokenizer.from_pretrained("tokenizer"),
            CLIPTextModel.from_pretrained("text_encoder").cuda(),
        )
        self.validator = self.script.ModelValidator(
            self.model, self.vae, tokenizer, tokenizer, encoder, encoder, "cuda"
        )
        torch.manual_seed(0)

    @property
    def messages(self):
        return [(record.levelname, record.getMessage()) for record in self.log.buffer]


def generate(tree, method, *arguments):
    bench = Bench(tree)
    image = getattr(bench.validator, method)("a landscape", *arguments)[0]
    assert not [message for level, message in bench.messages if level == "ERROR"], bench.messages
    return {
        "dtype": image.dtype,
        "peak": float(image.abs().max()),
        "finite": bool(image.isfinite().all()),
        "psnr": psnr(image, bench.picture),
        "round_trip": psnr(bench.round_trip, bench.picture),
        "inputs": bench.model.inputs,
        "clean": bench.clean,
        "training_sigmas": bench.script.get_sigmas(),
        "messages": bench.messages,
    }


def saved(tree, broken=False):
    """What `save_validation_images` makes of known latents, the float32 round trip, and the log."""
    bench, images = Bench(tree), []
    real = bench.script.save_image_grid
    bench.script.save_image_grid = lambda grid, *args, **kwargs: (images.extend(grid), real(grid, *args, **kwargs))
    bench.validator.save_validation_images({"known": bench.clean.bfloat16() * (torch.nan if broken else 1)}, "images")
    return images, bench.vae.decode(bench.clean.bfloat16().float() / FACTOR).sample[0], bench.messages


def training(tree):
    """At each of training's sigmas: the real loss of the ideal denoiser, and that of one that predicts zeros."""
    bench = Bench(tree)

    def zeros(noisy, *args, **kwargs):
        return types.SimpleNamespace(sample=torch.zeros_like(noisy))

    loss = bench.script.training_loss_v_prediction
    return [
        [
            loss(model, bench.clean, sigma[None].cuda(), torch.ones(1).cuda(), {})[0].item()
            for sigma in bench.script.get_sigmas()
        ]
        for model in (bench.model, zeros)
    ]
