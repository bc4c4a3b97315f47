"""What the proofs of distillation and of the smaller families look at, in a forked process."""

import os
from pathlib import Path

import diffusers
import huggingface_hub
import timm
import transformers
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torchvision.transforms import functional

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.services import mock_the_hub
from diffmend_plugins.harness.spying import after, around


def rates(script, flags, scratch):
    """Of each step."""
    seen = []
    register_optimizer_step_pre_hook(lambda optimizer, *_: seen.append(optimizer.param_groups[0]["lr"]))
    generate_little()
    train(script, flags, scratch)
    return seen


def refusal(script, flags, scratch):
    try:
        train(script, flags, scratch)
    except ValueError as error:
        return str(error)
    return ""


def flips(script, flags, scratch):
    seen = []
    after(functional, "hflip", lambda *_: seen.append(True))
    rates(script, [*flags, "--max_train_steps", 6], scratch)
    return len(seen)


def told_lefts(script, flags, scratch):
    seen = set()

    def forward(real, unet, *args, **kwargs):
        seen.update(map(int, kwargs["added_cond_kwargs"]["time_ids"][:, 3]))
        return real(unet, *args, **kwargs)

    around(diffusers.UNet2DConditionModel, "forward", forward)
    rates(script, flags, scratch)
    return seen


def _strengths(unet):
    return [
        strength for layer in unet.modules() if isinstance(layer, LoraLayer) for strength in layer.scaling.values()
    ]


def layers_of_a_checkpoint(script, flags, scratch, base):
    """How many layers the first checkpoint's LoRA has, and the strength of each that a pipeline loads from it."""
    rates(script, flags, scratch)
    checkpoint = Path(flags[flags.index("--output_dir") + 1], "checkpoint-1")
    (file,) = checkpoint.rglob("pytorch_lora_weights.safetensors")
    pipeline = diffusers.DiffusionPipeline.from_pretrained(base)
    pipeline.load_lora_weights(file.parent)
    return len(load_file(file)) // 2, _strengths(pipeline.unet)


def fused_strengths(script, flags, scratch):
    seen = set()
    for kind in (diffusers.StableDiffusionPipeline, diffusers.StableDiffusionXLPipeline):
        after(kind, "fuse_lora", lambda _, pipeline: seen.update(_strengths(pipeline.unet)))
    rates(script, flags, scratch)
    return seen


def privacy(script, flags, scratch):
    asked = []

    def create(real, **options):
        asked.append(options.get("private"))
        return real(**options)

    mock_the_hub([], [])
    around(huggingface_hub, "create_repo", create)
    rates(script, flags, scratch)
    return asked[0]


def is_checkpointing(script, flags, scratch):
    seen = []
    after(diffusers.UNet2DConditionModel, "forward", lambda _, unet, *__: seen.append(unet.is_gradient_checkpointing))
    rates(script, flags, scratch)
    return seen[0]


def priors_in_validation(script, flags, scratch):
    """The folder of the pipeline that each prior which draws has come from."""
    seen = set()

    def note(_, pipeline, *__):
        folder = str(pipeline.prior.config._name_or_path)
        seen.add(os.path.dirname(folder) if os.path.basename(folder) == "prior" else folder)

    after(diffusers.KandinskyV22PriorPipeline, "_encode_prompt", note)
    rates(script, flags, scratch)
    return seen


def empty_prompts_of_one_image(script, flags, scratch):
    """How many rows have the empty text, where the run has one image in place of its table."""
    place = flags.index("--instance_data_dataset")
    flags[place : place + 2] = ["--instance_data_image", flags[place + 1] / "instance0.png"]
    seen = []

    def note(_, encoder, tokens):
        seen.extend(int(row[1]) == encoder.config.eos_token_id for row in tokens)

    after(transformers.CLIPTextModelWithProjection, "forward", note)
    rates(script, flags, scratch)
    return sum(seen[2:])  # the script encodes two texts before its first step


def turns(script, flags, scratch):
    """The optimizer of each step, by the order of their first steps."""
    numbers, seen = {}, []
    register_optimizer_step_pre_hook(lambda optimizer, *_: seen.append(numbers.setdefault(optimizer, len(numbers))))
    rates(script, flags, scratch)
    return seen


def mask_seeds(script, flags, scratch):
    seen = []

    def add_noise(real, *args, **kwargs):
        seen.append(kwargs["generator"].initial_seed())
        return real(*args, **kwargs)

    around(diffusers.BlockRefinementScheduler, "add_noise", add_noise)
    rates(script, flags, scratch)
    return seen


def validate_without_wrapper(script, flags, scratch):
    """It fails where the run would hang."""

    def check(real, pipeline, *args, **kwargs):
        assert not hasattr(pipeline.text_encoder, "module"), "one process calls the wrapper"
        return real(pipeline, *args, **kwargs)

    around(diffusers.AmusedPipeline, "__call__", check)
    train(script, flags, scratch)


def gradients_of_the_perceiver(script, flags, scratch):
    networks = []
    after(timm, "create_model", lambda network, *_: networks.append(network))
    rates(script, flags, scratch)
    return sum(weight.grad is not None for weight in networks[-1].parameters())
