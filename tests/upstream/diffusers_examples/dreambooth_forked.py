"""What the DreamBooth proofs watch beyond what `audit` does. It runs in a forked process."""

import os
import time
from pathlib import Path

import torch
from accelerate import Accelerator, PartialState
from accelerate.data_loader import DataLoaderShard
from diffusers import StableDiffusionXLPipeline, UNet2DConditionModel
from PIL import Image
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.data.dataloader import _BaseDataLoaderIter

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.costs import watch_costs
from diffmend_plugins.harness.cpu import autocast_like_cuda, normalise_like_cuda
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tiny.sdxl import save_pipeline
from diffmend_plugins.tracer.recorder import digest


def deeper_sdxl(folder):
    """With one layer, a text encoder has none to skip."""
    save_pipeline(folder, text_layers=3)


def skipped_layers(script, flags, scratch, model, prompts):
    """For each row of the first step, the `clip_skip` with which the pipeline encodes its prompt like that."""
    pipeline = StableDiffusionXLPipeline.from_pretrained(model).to(PartialState().device)
    if "add_special_tokens = True\n" not in Path(script).read_text():  # without `special-tokens`
        for tokenizer in (pipeline.tokenizer, pipeline.tokenizer_2):
            tokenizer.backend_tokenizer.post_processor = None
    with torch.no_grad():
        known = [{skip: pipeline.encode_prompt(prompt, clip_skip=skip)[0][0] for skip in (0, 1)} for prompt in prompts]
    seen = []

    def forward(real, unet, sample, timesteps, embeds, **more):
        seen.append(embeds.cpu())
        return real(unet, sample, timesteps, embeds, **more)

    around(UNet2DConditionModel, "forward", forward)
    train(script, flags, scratch)
    return [[skip for skip, right in own.items() if torch.equal(right.cpu(), row)] for own, row in zip(known, seen[0])]


def generating_ranks(script, flags, scratch, signals, slow_at):
    """The second rank stalls until the first waits for it, or fails. Returns this rank's class images and steps."""
    seen = {"images": [], "steps": 0}
    is_slow, wanted = os.environ["RANK"] == "1", int(flags[flags.index("--num_class_images") + 1])

    def signal(name):
        if not is_slow:
            (signals / name).touch()

    def stall(stage, *names):
        while is_slow and stage == slow_at and not any((signals / name).exists() for name in names):
            time.sleep(0.02)

    def wait(real, accelerator):
        signal("waits after saving" if (signals / "saved").exists() else "waits")
        real(accelerator)

    def save(real, image, *args, **kwargs):
        stall("saving", "waits after saving")
        real(image, *args, **kwargs)
        signal("saved")

    def load(_, loader, dataset):
        if hasattr(dataset, "class_images_path"):
            paths = [
                each[0] if isinstance(each, tuple) else each for each in dataset.class_images_path
            ]  # or with prompts
            seen["images"] = sorted(path.name for path in paths)
            assert len(seen["images"]) >= wanted, f"a rank lists {len(seen['images'])} of {wanted} class images"

    after(Accelerator, "__init__", lambda *_: stall("counting", "waits", "waits after saving"))
    around(Accelerator, "wait_for_everyone", wait)
    around(Image.Image, "save", save)
    generate_little()
    after(torch.utils.data.DataLoader, "__init__", load)
    after(Accelerator, "backward", lambda *_: seen.update(steps=seen["steps"] + 1))
    train(script, flags, scratch)
    return seen


def costs(script, flags, scratch):
    found = watch_costs()
    train(script, flags, scratch)
    return found


def train_with_lists_for_tuples(script, flags, scratch):
    """As `pin_memory` hands a batch over in torch 2.1."""

    def as_lists(value):
        if isinstance(value, dict):
            return {key: as_lists(each) for key, each in value.items()}
        return [as_lists(each) for each in value] if isinstance(value, (list, tuple)) else value

    around(_BaseDataLoaderIter, "__next__", lambda real, batches: as_lists(real(batches)))
    train(script, flags, scratch)


def batches(script, flags, scratch):
    """The first row of pixels and the first caption of each batch that is trained on."""
    seen, iterate = [], DataLoaderShard.__iter__

    def watched(loader):
        for batch in iterate(loader):
            seen.append((batch["pixel_values"][0].flatten()[:16].tolist(), batch.get("prompts", [None])[0]))
            yield batch

    DataLoaderShard.__iter__ = watched
    train(script, flags, scratch)
    return seen


def moving_groups(script, flags, scratch):
    """For each step of the optimizer, the groups whose weights it changes."""
    before, moved = [], []

    def digests(optimizer):
        return [digest(*group["params"]) for group in optimizer.param_groups]

    def compare(optimizer, *_):
        moved.append([group for group, now in enumerate(digests(optimizer)) if now != before[-1][group]])

    register_optimizer_step_pre_hook(lambda optimizer, *_: before.append(digests(optimizer)))
    register_optimizer_step_post_hook(compare)
    if "--mixed_precision=fp16" in flags:
        autocast_like_cuda()
        normalise_like_cuda()
    train(script, flags, scratch)
    return moved
