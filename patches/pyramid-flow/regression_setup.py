"""The set-up that the regression tests share.

`diffmend pr` writes the definitions that a test imports from here into that test, so each pull request stands alone.
The tests run from the root of a Pyramid-Flow checkout, on a CPU. Only the text encoder and LPIPS are stand-ins.
"""

import json
import os
import runpy
import sys
import zlib
from contextlib import ExitStack
from unittest import mock

import cv2
import numpy
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState
from pyramid_dit import PyramidDiTForVideoGeneration
from pyramid_dit.flux_modules import PyramidFluxTransformer
from torch.nn.parallel import DistributedDataParallel
from video_vae import CausalVideoVAE

TRAINER = os.path.abspath("train/train_pyramid_flow.py")
TEXT_EXTRACTOR = os.path.abspath("tools/extract_text_features.py")
VAE_TRAINER = os.path.abspath("train/train_video_vae.py")
SIZES = {"attention_head_dim": 64, "joint_attention_dim": 8, "pooled_projection_dim": 8, "use_flash_attn": False}


class TextEncoder(torch.nn.Module):
    """Stands in for T5 and CLIP. Each caption has random features of its own."""

    def __init__(self, *args, **kwargs):
        super().__init__()

    def forward(self, captions, device):
        generators = [torch.Generator().manual_seed(zlib.crc32(caption.encode())) for caption in captions]
        tokens = torch.stack([torch.randn(4, 8, generator=generator) for generator in generators])
        return tokens, torch.ones(len(captions), 4, dtype=torch.long), tokens[:, 0]


def save_model(folder, heads=1):
    torch.manual_seed(0)
    dit = PyramidFluxTransformer(num_layers=1, num_single_layers=1, num_attention_heads=heads, **SIZES)
    for weight in dit.parameters():  # the gates start at zero, where the input would have no effect
        torch.nn.init.normal_(weight, std=0.05)
    dit.save_pretrained(folder / "diffusion_transformer_384p")


def tiny_vae():
    sizes = {}
    for half in ("encoder", "decoder"):
        sizes[f"{half}_block_out_channels"] = (8, 8, 8, 8)
        sizes[f"{half}_layers_per_block"] = (1, 1, 1, 1)
        sizes[f"{half}_norm_num_groups"] = 4
    return CausalVideoVAE(encoder_out_channels=16, decoder_in_channels=16, **sizes).eval()


def load_runner(folder, **options):
    """Returns the saved model as the trainer would build it, for training from text features."""
    options.update(model_name="pyramid_flux", model_variant="diffusion_transformer_384p", sample_ratios=[1, 2, 1])
    options.update(load_text_encoder=False, load_vae=False, use_mixed_training=True)
    return PyramidDiTForVideoGeneration(str(folder), max_temporal_length=2, **options)


def write_rows(folder, rows):
    (folder / "clips.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(folder / "clips.jsonl")


def write_clips(folder, count=16, frames=2):
    """Writes latents and their annotation file, which it returns. The text features are left to the extractor."""
    generator = torch.Generator().manual_seed(0)
    rows = []
    for number in range(count):
        latent, features = f"{folder}/latent{number}.pt", f"{folder}/text{number}.pt"
        torch.save(0.5 * torch.randn(1, 16, frames, 48, 80, generator=generator), latent)
        rows.append({"text": f"kite {number}", "latent": latent, "text_fea": features})
    return write_rows(folder, rows)


def run_script(script, flags):
    # The scripts replace `print`, which this puts back.
    with mock.patch.object(sys, "argv", [script, *flags.split()]), mock.patch("builtins.print", print):
        runpy.run_path(script, run_name="__main__")


def reset_accelerate():
    """It keeps the settings of the first run in a process."""
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()


def new_accelerator(**options):
    reset_accelerate()
    return Accelerator(cpu=True, **options)


def as_one_rank(args, **options):
    """Stands in for `init_distributed_mode`, whose process group would need a GPU."""
    vars(args).update(rank=0, world_size=1, distributed=True)


def train(folder, flags, encoder="--load_text_encoder"):
    """Runs the trainer as a single rank, on what `save_model` and `write_clips` wrote. Each epoch is one step."""
    usual = f"""
        --model_path {folder} --anno_file {folder}/clips.jsonl --output_dir {folder}/out {encoder} --num_workers 0
        --use_temporal_pyramid --max_frames 2 --video_sync_group 1 --epochs 1 --iters_per_epoch 1 --warmup_epochs 0
        --save_ckpt_freq 1
        """
    reset_accelerate()
    on_the_cpu = mock.patch.dict(os.environ, ACCELERATE_USE_CPU="true")  # where `TextEncoder` leaves its features
    with on_the_cpu, mock.patch("trainer_misc.init_distributed_mode", as_one_rank):
        with mock.patch(f"{PyramidDiTForVideoGeneration.__module__}.FluxTextEncoderWithMask", TextEncoder):
            run_script(TRAINER, f"{usual} {flags}")


def same_weights(first_checkpoint, second_checkpoint):
    first, second = (torch.load(folder / "pytorch_model.bin") for folder in (first_checkpoint, second_checkpoint))
    return all(first[name].equal(second[name]) for name in first)


def extract_text(flags):
    with mock.patch("trainer_misc.init_distributed_mode", as_one_rank), mock.patch("torch.distributed.barrier"):
        with mock.patch("pyramid_dit.FluxTextEncoderWithMask", TextEncoder):
            run_script(TEXT_EXTRACTOR, flags)


class PerceptualLoss(torch.nn.Module):
    """Stands in for LPIPS, which needs VGG's weights."""

    def __init__(self, **options):
        super().__init__()

    def forward(self, first, second):
        return (first - second).abs().mean((1, 2, 3), keepdim=True)


def save_vae_and_clips(folder):
    """Each clip is one grey, and clips.jsonl names its picture too."""
    tiny_vae().save_pretrained(folder / "vae")
    rows = [{"video": f"{folder}/{number}.avi", "image": f"{folder}/{number}.png"} for number in range(8)]
    for number, row in enumerate(rows):
        picture = numpy.full((16, 16, 3), 30 * number, numpy.uint8)
        cv2.imwrite(row["image"], picture)
        video = cv2.VideoWriter(row["video"], cv2.VideoWriter_fourcc(*"MJPG"), 24, (16, 16))
        video.write(picture)
        video.release()
    write_rows(folder, rows)


def train_vae(folder, flags="", rank=0, ranks=1):
    """Runs the VAE's trainer on what `save_vae_and_clips` wrote, and returns its model. Each epoch is one step."""
    models = []

    def start_group(args):
        vars(args).update(distributed=True, gpu=None)
        torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=ranks)

    def on_the_cpu(model, device_ids, **options):
        models.append(model)
        return DistributedDataParallel(model, **options)

    usual = f"""
        --model_path {folder}/vae --video_anno {folder}/clips.jsonl --image_anno {folder}/clips.jsonl
        --output_dir {folder}/out --device cpu --num_workers 0 --batch_size 1 --resolution 48 --max_frames 1
        --epochs 1 --iters_per_epoch 1 --warmup_epochs 0 --disc_start 100
        """
    stand_ins = {
        "trainer_misc.init_distributed_mode": start_group,
        "trainer_misc.utils.MetricLogger.synchronize_between_processes": mock.Mock(),
        "torch.cuda.synchronize": mock.Mock(),
        "torch.nn.parallel.DistributedDataParallel": on_the_cpu,
        "video_vae.modeling_loss.LPIPS": PerceptualLoss,
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(name, stand_in))
        stack.callback(torch.distributed.destroy_process_group)
        run_script(VAE_TRAINER, f"{usual} {flags}")
    return models[0]


def vae_log(folder, name):
    return [json.loads(line)[f"train_{name}"] for line in (folder / "log.txt").read_text().splitlines()]
