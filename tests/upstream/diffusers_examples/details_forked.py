"""What some proofs watch for a hunk that no scenario of `audit` reaches. It runs in a forked process."""

import io
import sys
from types import SimpleNamespace

import diffusers
import requests
import torch
from accelerate.data_loader import DataLoaderShard
from PIL import Image
from transformers import CLIPTextModelWithProjection

from diffmend_plugins.audit.forked import digests_in, train
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.spying import after, around


def pixel_values(script, flags, scratch):
    """The values in all rows of all batches."""
    seen, iterate = set(), DataLoaderShard.__iter__

    def watched(loader):
        for batch in iterate(loader):
            seen.update(batch["pixel_values"].unique().tolist())
            yield batch

    DataLoaderShard.__iter__ = watched
    train(script, flags, scratch)
    return seen


def saved_weights(script, flags, scratch):
    """Their digests, by file and name."""
    generate_little()
    train(script, flags, scratch)
    return digests_in(flags[flags.index("--output_dir") + 1])


def first_validation(script, flags, scratch, pipeline_name):
    """What the pipeline is called with. The run ends there."""
    seen = {}

    def call(_, pipeline, *__, **given):
        seen["vae"] = str(pipeline.vae.config.get("_name_or_path"))
        seen["has_own_generator"] = given.get("generator") not in (None, torch.default_generator)
        seen["embedding"] = type(given.get("prompt_embeds")).__name__
        sys.exit()

    around(getattr(diffusers, pipeline_name), "__call__", call)
    train(script, flags, scratch)
    return seen


def first_remote_validation(script, flags, scratch, width):
    """A stand-in answers for the remote text encoder."""
    answer = io.BytesIO()
    torch.save(torch.ones(1, 4, width), answer)
    requests.post = lambda *_, **__: SimpleNamespace(status_code=200, content=answer.getvalue())
    diffusers.DiffusionPipeline.enable_model_cpu_offload = lambda _: None  # which needs a real GPU
    return first_validation(script, flags, scratch, "Flux2Pipeline")


def trained_in_second_encoder(script, flags, scratch):
    encoders = []
    after(CLIPTextModelWithProjection, "__init__", lambda _, encoder, *__: encoders.append(encoder))
    train(script, flags, scratch)
    return [name for name, weight in encoders[0].named_parameters() if weight.requires_grad]


def saved_without_masks(script, flags, scratch):
    """As later releases of the pipeline do, give no mask for a prompt that has no padding."""
    around(
        diffusers.QwenImagePipeline, "encode_prompt", lambda real, *args, **kwargs: (real(*args, **kwargs)[0], None)
    )
    return saved_weights(script, flags, scratch)


def grey_from_an_address(script, flags, scratch):
    """The grey at the bottom of the picture that validation downloads. The run ends there."""
    seen, content = [], flags[flags.index("--val_image_url_or_path") + 1].read_bytes()

    def call(*_, image, **__):
        seen.append(image.getpixel((0, image.height - 1))[0])
        sys.exit()

    requests.get = lambda *_, **__: SimpleNamespace(raw=io.BytesIO(content))
    around(diffusers.StableDiffusionXLInstructPix2PixPipeline, "__call__", call)
    train(script, [*flags, "--val_image_url_or_path=https://example.invalid/picture.png"], scratch)
    return seen[0]


def instructions_of_validation(script, flags, scratch):
    """What Sana's pipeline is given as its instruction, at each call."""
    seen = []

    def call(*_, complex_human_instruction, **__):
        seen.append(complex_human_instruction)
        return SimpleNamespace(images=[Image.new("RGB", (8, 8))])

    around(diffusers.SanaPipeline, "__call__", call)
    train(script, flags, scratch)
    return seen
