"""Runs SDXL's scripts and pipeline with autocast as it is on CUDA, and watches validation."""

import functools
import io
import json
import logging
import tarfile
from logging.handlers import BufferingHandler

import numpy
import torch
from diffusers import (
    AutoencoderKL,
    StableDiffusionXLAdapterPipeline,
    StableDiffusionXLControlNetPipeline,
    StableDiffusionXLInstructPix2PixPipeline,
    StableDiffusionXLPipeline,
)
from PIL import Image

from diffmend_plugins.audit.forked import run_example
from diffmend_plugins.harness.cpu import autocast_like_cuda
from diffmend_plugins.harness.spying import around
from diffmend_plugins.tiny.sdxl import SIZE, save_pipeline
from diffmend_plugins.vae import float32_validation
from diffmend_plugins.vae_selftest import known_picture

PIPELINES = (
    StableDiffusionXLPipeline,
    StableDiffusionXLAdapterPipeline,
    StableDiffusionXLControlNetPipeline,
    StableDiffusionXLInstructPix2PixPipeline,
)


def prepare(folder):
    """Two models, and one picture as a plain folder, as data sets, and as a webdataset shard."""
    import datasets

    save_pipeline(folder / "model")
    save_pipeline(folder / "wide", real_text_widths=True)
    picture = Image.fromarray(((known_picture(SIZE) + 1) * 127.5).byte().permute(1, 2, 0).numpy())
    (folder / "images").mkdir()
    picture.save(folder / "images/0.png")
    columns = dict.fromkeys(("image", "conditioning_image", "input_image", "edited_image"), (picture,) * 2)
    rows = datasets.Dataset.from_dict({**columns, "text": ["a", "b"], "edit_prompt": ["a", "b"]})
    rows.to_parquet(folder / "dataset/train.parquet")
    rows.select_columns(["image", "text"]).to_parquet(folder / "captioned/train.parquet")
    sizes = dict.fromkeys(("width", "height", "original_width", "original_height"), 1024)
    with tarfile.open(folder / "shard.tar", "w") as shard:
        files = {"png": (folder / "images/0.png").read_bytes(), "txt": b"a", "json": json.dumps(sizes).encode()}
        for row in range(200):  # so that a run of one step does not read to its end
            for suffix, data in files.items():
                entry = tarfile.TarInfo(f"{row}.{suffix}")
                entry.size = len(data)
                shard.addfile(entry, io.BytesIO(data))


def watch(model):
    """Returns a list that gains, for each validation image: it, the float32 decode of its latents, and the UNet's dtypes."""
    found = []
    with torch.random.fork_rng():
        vae = AutoencoderKL.from_pretrained(model / "vae")

    def watched(real):
        def call(pipeline, *args, **kwargs):
            steps, dtypes, step = [], set(), pipeline.scheduler.step

            @functools.wraps(step)
            def keep(*given, **options):
                steps.append(step(*given, **options))
                return steps[-1]

            pipeline.scheduler.step = keep
            hook = pipeline.unet.conv_in.register_forward_hook(lambda module, inputs, output: dtypes.add(output.dtype))
            output = real(pipeline, *args, **{**kwargs, "num_inference_steps": 2})
            hook.remove()
            del pipeline.scheduler.step
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                exact = vae.decode(steps[-1][0].cpu().float() / vae.config.scaling_factor).sample
            exact = ((exact.clamp(-1, 1) + 1) * 127.5).round().permute(0, 2, 3, 1)
            found.extend(
                (torch.from_numpy(numpy.array(image)), levels, dtypes) for image, levels in zip(output.images, exact)
            )
            return output

        return call

    for pipeline in PIPELINES:
        pipeline.__call__ = watched(pipeline.__call__)
    return found


def validate(script, flags, model, break_unet=False):
    """The watched images, and the warnings that were logged."""
    autocast_like_cuda()
    found, log = watch(model), BufferingHandler(10000)
    logging.getLogger("__main__").addHandler(log)
    if break_unet:
        around(
            StableDiffusionXLPipeline, "prepare_latents", lambda real, *args, **more: real(*args, **more) * torch.nan
        )
    run_example(script, flags)
    return found, [record.getMessage() for record in log.buffer if record.levelno == logging.WARNING]


def pipeline_under_autocast(model):
    """Without the plugin, and then with it."""
    autocast_like_cuda()
    found = watch(model)
    pipeline = StableDiffusionXLPipeline.from_pretrained(model, torch_dtype=torch.float16)
    with torch.autocast("cuda"):
        pipeline("a")
        with float32_validation(pipeline):
            pipeline("a")
    return found
