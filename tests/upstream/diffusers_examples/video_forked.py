"""What the proofs of the video scripts watch beyond what `audit` does. It runs in a forked process."""

import sys
from importlib import import_module

import diffusers
import torch
from accelerate import Accelerator

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.services import mock_the_hub
from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tracer.data import FRAME_GREY


def _strengths_in(pipeline):
    layers = [layer for layer in pipeline.transformer.modules() if hasattr(layer, "lora_A")]
    return {strength for layer in layers for strength in layer.scaling.values()}


def first_frames(script, flags, scratch):
    """The numbers of the frames that the VAE is first given. The run ends there."""
    seen = []

    def encode(_, vae, pixels):
        seen.extend(((pixels.float().mean((0, 1, 3, 4)) + 1) * 127.5 / FRAME_GREY).round().int().tolist())
        sys.exit()

    for vae in (diffusers.AutoencoderKLCogVideoX, diffusers.AutoencoderKLWan):
        around(vae, "encode", encode)
    train(script, flags, scratch)
    return seen


def strengths_of_a_checkpoint(script, flags, scratch, module, base):
    folders = []
    after(Accelerator, "save_state", lambda _, __, folder: folders.append(folder))
    train(script, flags, scratch)
    load = import_module(module).MODEL.load
    if load:
        return _strengths_in(load(folders[0], base))
    pipeline = diffusers.DiffusionPipeline.from_pretrained(base)
    pipeline.load_lora_weights(folders[0])
    return _strengths_in(pipeline)


def strengths_in_validation(script, flags, scratch):
    """For each video that is drawn."""
    seen = []
    for kind in (diffusers.CogVideoXPipeline, diffusers.CogVideoXImageToVideoPipeline):
        after(kind, "decode_latents", lambda _, pipeline, __: seen.append(_strengths_in(pipeline)))
    generate_little()
    train(script, flags, scratch)
    return seen


def card_and_upload(script, flags, scratch):
    uploaded = []
    mock_the_hub(uploaded, cards=[])
    generate_little()
    train(script, flags, scratch)
    return (flags[flags.index("--output_dir") + 1] / "README.md").read_text("utf-8"), uploaded


def given_frames(script, flags, scratch):
    """For the first row of each step, which latent frames are given, and their noise levels."""
    seen = []

    def forward(real, model, **given):
        seen.append((given["condition_mask"][0, 0, :, 0, 0].tolist(), given["timestep"][0].flatten().tolist()))
        return real(model, **given)

    around(diffusers.CosmosTransformer3DModel, "forward", forward)
    Accelerator.init_trackers = lambda *_, **__: None  # of which TensorBoard would stop the stock script earlier
    train(script, flags, scratch)
    return seen


def odds_in_tensorboard(script, flags, scratch):
    """As TensorBoard's own writer was given them. The run ends once it has taken them."""
    settings = {}
    writer = import_module("torch.utils.tensorboard").SummaryWriter
    after(writer, "add_hparams", lambda _, __, given, *___: (settings.update(given), sys.exit()))
    train(script, flags, scratch)
    return settings["conditional_frames_probs"]


def first_loss(script, flags, scratch):
    """At timestep 0, and without autocast. That would widen the model's output, which DeepSpeed does not."""
    losses = []

    def prepare(real, accelerator, model, *others):
        accelerator.native_amp = False
        return real(accelerator, model, *others)

    around(torch, "randint", lambda real, *args, **kwargs: real(*args, **kwargs) * 0)
    around(Accelerator, "prepare", prepare)
    around(Accelerator, "backward", lambda _, __, loss: (losses.append(loss.item()), sys.exit()))
    train(script, flags, scratch)
    return losses[0]
