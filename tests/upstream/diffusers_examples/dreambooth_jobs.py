"""What the DreamBooth proofs watch beyond what `audit` does. It runs in a forked process."""

from contextlib import contextmanager
from importlib import import_module

import torch
from diffusers import StableDiffusionXLPipeline, UNet2DConditionModel, training_utils

from diffmend_plugins.audit.jobs import train
from diffmend_plugins.harness.spying import around
from diffmend_plugins.tiny.sdxl import save_pipeline


def watch_encodes(vae_class):
    """A list that says, for each call of the VAE's `encode`, whether `offload_models` held the VAE on the device."""
    held, found = [], []

    @contextmanager
    def offload(real, *modules, **options):
        with real(*modules, **options):
            held.extend(modules)
            yield
            held.clear()

    def encode(real, vae, pixels):
        found.append(any(module is vae for module in held))
        return real(vae, pixels)

    around(training_utils, "offload_models", offload)
    around(vae_class, "encode", encode)
    return found


def encodes(script, flags, scratch, module):
    found = watch_encodes(import_module(module).MODEL.vae)
    train(script, flags, scratch)
    return found


def deeper_sdxl(folder):
    """With one layer, a text encoder has none to skip."""
    save_pipeline(folder, text_layers=3)


def skipped_layers(script, flags, scratch, model, prompts):
    """For each row of the first step, the `clip_skip` with which the pipeline encodes its prompt like that."""
    pipeline = StableDiffusionXLPipeline.from_pretrained(model)
    for tokenizer in (pipeline.tokenizer, pipeline.tokenizer_2):  # the advanced scripts leave these tokens out
        tokenizer.backend_tokenizer.post_processor = None
    with torch.no_grad():
        known = [{skip: pipeline.encode_prompt(prompt, clip_skip=skip)[0][0] for skip in (0, 1)} for prompt in prompts]
    seen = []

    def forward(real, unet, sample, timesteps, embeds, **more):
        seen.append(embeds)
        return real(unet, sample, timesteps, embeds, **more)

    around(UNet2DConditionModel, "forward", forward)
    train(script, flags, scratch)
    return [[skip for skip, right in own.items() if torch.equal(right, row)] for own, row in zip(known, seen[0])]
