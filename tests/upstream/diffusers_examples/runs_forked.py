"""What a run is given and what it saves, on any release from 0.20 on. It runs in a forked process."""

import os
import random
import sys
from contextlib import suppress
from functools import partial
from unittest.mock import Mock

import diffusers
import torch
import transformers
from accelerate import Accelerator, PartialState
from accelerate.optimizer import AcceleratedOptimizer
from torch.nn.utils import parameters_to_vector
from torchvision.transforms import RandomCrop

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.device import is_on_device
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.services import mock_the_hub
from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tracer.output import tensors_in


def saved(script, flags, scratch):
    """The tensors in the output, without its checkpoints."""
    generate_little()
    train(script, flags, scratch)
    if not PartialState().is_main_process:  # which may still be saving
        return {}
    output = dict(zip(flags, flags[1:]))["--output_dir"]  # the last one counts
    tensors = {name: tensor.clone() for name, tensor in tensors_in(output).items()}
    assert tensors, "nothing was saved"
    return tensors


def saved_like_transformers_4(script, flags, scratch):
    """`verify` may bring transformers 5, whose checkpointing has other defaults. It is then given the old ones."""

    def enable(real, model):
        real(model, {"use_reentrant": True})
        model.get_input_embeddings()._forward_hooks.clear()

    if not transformers.__version__.startswith("4."):
        around(transformers.PreTrainedModel, "gradient_checkpointing_enable", enable)
    return saved(script, flags, scratch)


def weights_around_steps(script, flags, scratch):
    """This rank's trained weights as one vector, before the first step, after it, before the second, and so on."""
    seen = []

    def step(real, optimizer):
        weights = optimizer.param_groups[0]["params"]
        seen.append(parameters_to_vector(weights).detach().cpu())
        real(optimizer)
        seen.append(parameters_to_vector(weights).detach().cpu())

    around(AcceleratedOptimizer, "step", step)
    # In 0.24, a second rank loads the output without waiting for the first to save it.
    diffusers.UNet2DConditionModel.load_attn_procs = lambda *_, **__: None
    generate_little()
    train(script, flags, scratch)
    return seen


def steps_and_saved_unet(script, flags, scratch):
    """The weights around each step, the saved ones, and whether each tensor of the average lay on the GPU."""
    places = []
    after(diffusers.EMAModel, "copy_to", lambda _, own, *__: places.extend(map(is_on_device, own.shadow_params)))
    steps = weights_around_steps(script, flags, scratch)
    unet = diffusers.UNet2DConditionModel.from_pretrained(flags[flags.index("--output_dir") + 1], subfolder="unet")
    return steps, parameters_to_vector(unet.parameters()).detach(), places


def first_pixels(script, flags, scratch):
    """What the VAE is first given. The run ends there."""
    seen = []

    def encode(_, vae, pixels):
        seen.append(pixels.cpu())
        sys.exit()

    around(diffusers.AutoencoderKL, "encode", encode)
    train(script, flags, scratch)
    return seen[0]


def first_step(script, flags, scratch):
    """What the VAE and the UNet are first given. The run ends there.

    A random crop starts at the third column where it has a choice, and each picture that may be flipped is.
    """
    seen = {}

    def forward(_, unet, latents, timesteps, *texts, **given):
        seen["latents"] = latents.detach().cpu()
        seen["texts"] = (texts[0] if texts else given["encoder_hidden_states"]).detach().cpu()
        if "added_cond_kwargs" in given:
            seen["sizes"] = given["added_cond_kwargs"]["time_ids"].tolist()
        sys.exit()

    random.random = lambda: 0.25
    RandomCrop.get_params = staticmethod(lambda image, size: (0, min(2, image.width - size[1]), *size))
    after(diffusers.AutoencoderKL, "encode", lambda _, vae, pixels: seen.setdefault("pixels", pixels.cpu()))
    around(diffusers.UNet2DConditionModel, "forward", forward)
    train(script, flags, scratch)
    return seen


def tracked_settings(script, flags, scratch):
    """What the script hands its trackers as the run's settings."""
    settings = {}
    around(Accelerator, "init_trackers", lambda real, accelerator, name, config: settings.update(config))
    train(script, flags, scratch)
    return settings


def saved_when_compiled(script, flags, scratch):
    """The models get torch.compile's wrapper, around code that is not compiled."""
    os.environ["ACCELERATE_DYNAMO_BACKEND"] = "eager"
    torch.compiler.set_stance("force_eager")
    return saved(script, flags, scratch)


def logged_to_two_trackers(script, flags, scratch):
    """How many sets of pictures each tracker gets, and the files that go to the Hub."""
    writers, uploaded = [Mock(), Mock()], []
    mock_the_hub(uploaded, cards=[])

    def init_trackers(_, accelerator, *arguments, **settings):
        accelerator.trackers = [Mock(writer=writer) for writer in writers]
        for tracker in accelerator.trackers:
            tracker.name = "tensorboard"

    around(Accelerator, "init_trackers", init_trackers)
    generate_little()
    train(script, flags, scratch)
    return [writer.add_images.call_count for writer in writers], uploaded


def dtypes_at_steps(script, flags, scratch):
    """The precision of a frozen weight of SD3 at the first two steps. The run ends there."""
    seen = []

    def forward(real, model, **inputs):
        seen.append(str(model.pos_embed.proj.weight.dtype))
        if len(seen) == 2:
            sys.exit()
        return real(model, **inputs)

    around(diffusers.SD3Transformer2DModel, "forward", forward)
    train(script, flags, scratch)
    return seen


def variants_of_pipelines(script, flags, scratch):
    """The variant and revision that each pipeline is asked for. Every part is then loaded from its default files."""
    seen = []

    def load(real, kind, *names, variant=None, **options):
        if issubclass(kind, diffusers.DiffusionPipeline):
            seen.append((variant, options.get("revision")))
        return real(kind, *names, **options)

    for base in (diffusers.DiffusionPipeline, diffusers.ModelMixin, transformers.PreTrainedModel):
        base.from_pretrained = classmethod(partial(load, base.from_pretrained.__func__))
    train(script, flags, scratch)
    return seen


class _Loaded(Exception):
    pass


def revisions_of_parts(script, flags, scratch):
    """The revision that the script asks for, for each scheduler or tokenizer that it loads by its folder's name.

    The run ends before its first step, in which some stock scripts crash.
    """
    seen = set()

    def load(real, kind, *names, **options):
        if options.get("subfolder"):
            seen.add((options["subfolder"], options.get("revision")))
        return real(kind, *names, **options)

    for base in (diffusers.SchedulerMixin, transformers.PreTrainedTokenizerBase):
        base.from_pretrained = classmethod(partial(load, base.from_pretrained.__func__))
    Accelerator.accumulate = Mock(side_effect=_Loaded)
    with suppress(_Loaded):
        train(script, [*flags, "--max_train_steps=1"], scratch)
    return seen
