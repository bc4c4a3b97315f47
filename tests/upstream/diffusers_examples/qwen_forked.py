"""What runs in a forked process, with the diffusers of one tree."""

import math

import torch
from accelerate import Accelerator
from diffusers import QwenImagePipeline, QwenImageTransformer2DModel

from diffmend_plugins.audit.families.qwen_image import MODEL
from diffmend_plugins.audit.forked import run_example
from diffmend_plugins.harness.spying import around
from diffmend_plugins.prompts import concat_prompt_embeds
from diffmend_plugins.tiny.qwen_image import encode_alone, save_pipeline
from diffmend_plugins.tracer.probe import Probe

__all__ = ["save_pipeline"]


def train(script, flags, model=None, data=None):
    run_example(script, flags)


def trace(script, flags, model, data):
    probe = Probe(MODEL, model, data)
    train(script, flags)
    return probe.trace


def gradient_errors(script, flags, model, data):
    """For each step, how far the script's gradient is from that of the batch's rows taken alone, relative to its size."""
    embeddings = encode_alone(model, set(data.expected.values()))
    scheme, prior_weight = (flags[flags.index(name) + 1] for name in ("--weighting_scheme", "--prior_loss_weight"))
    last, errors = {}, []

    def noise(real, latents):
        last.update(latents=latents, noise=real(latents))
        return last["noise"]

    def forward(real, denoiser, **inputs):
        last.update(denoiser=denoiser, inputs=inputs, alone=real)
        return real(denoiser, **inputs)

    def row_loss(row, caption):
        inputs = last["inputs"]
        prediction = last["alone"](
            last["denoiser"],
            hidden_states=inputs["hidden_states"][row, None],
            encoder_hidden_states=embeddings[caption][None].cuda(),
            timestep=inputs["timestep"][row, None],
            img_shapes=inputs["img_shapes"][:1],
        ).sample
        target = (last["noise"] - last["latents"])[row, None]
        sigma = inputs["timestep"][row].double().item()
        weight = {"sigma_sqrt": sigma**-2, "cosmap": 2 / (math.pi * (sigma**2 + (1 - sigma) ** 2))}.get(scheme, 1)
        return (
            weight * (QwenImagePipeline._unpack_latents(prediction, data.size, data.size, 4) - target).square().mean()
        )

    def backward(real, accelerator, loss):
        half = len(last["latents"]) // 2
        instance = sum(row_loss(row, data.instance_prompt) for row in range(half)) / half
        prior = sum(row_loss(half + row, data.class_prompt) for row in range(half)) / half
        trained = [weight for weight in last["denoiser"].parameters() if weight.requires_grad]
        expected = torch.autograd.grad(instance + prior_weight * prior, trained)
        real(accelerator, loss)
        wanted, found = (
            torch.cat([each.flatten() for each in side]) for side in (expected, [weight.grad for weight in trained])
        )
        errors.append(((found - wanted).norm() / wanted.norm()).item())

    around(torch, "randn_like", noise)
    around(QwenImageTransformer2DModel, "forward", forward)
    around(Accelerator, "backward", backward)
    train(script, flags)
    return errors


def validations(script, flags, model, data):
    """For each image that validation makes, whether it was asked for with the embedding of "Z"."""
    (expected,) = encode_alone(model, ["Z"], "cuda").values()
    found = []

    def generate(real, pipeline, **inputs):
        found.append(torch.equal(inputs["prompt_embeds"][0].cpu(), expected.cpu()))
        return real(pipeline, **inputs, height=16, width=16, num_inference_steps=2)  # the script has no flag for these

    around(QwenImagePipeline, "__call__", generate)
    train(script, flags)
    return found


def generate_small(script, flags, model, data):
    small = {"height": 16, "width": 16, "num_inference_steps": 1}
    around(QwenImagePipeline, "__call__", lambda real, *args: real(*args, **small))
    train(script, flags)


def lora_changes_the_output(model, output):
    pipeline = QwenImagePipeline.from_pretrained(model)

    def latents():
        options = {"height": 16, "width": 16, "num_inference_steps": 1, "output_type": "latent"}
        return pipeline("sks", generator=torch.Generator().manual_seed(0), **options).images

    before = latents()
    pipeline.load_lora_weights(output, weight_name="pytorch_lora_weights.safetensors")
    return bool(latents().isfinite().all()) and not torch.equal(before, latents())


def joined(model, prompts, part):
    """Joins what the real pipeline returns for each prompt: one part with `torch.cat`, or both with the plugin."""
    pipeline = QwenImagePipeline.from_pretrained(model)
    with torch.no_grad():
        pairs = [pipeline.encode_prompt(prompt) for prompt in prompts]
        if part is not None:
            return torch.cat([pair[part] for pair in pairs])
        return concat_prompt_embeds(*pairs), pipeline.encode_prompt(prompts)
