"""What `scan` says of a training command, on the stock tree and on the patched one."""

import json
import subprocess

import pytest

from tests.engine.project import diffmend
from tests.upstream.pyramid_flow.vae_workspace import VAE_ENTRY
from tests.upstream.pyramid_flow.workspace import ENTRY

pytestmark = pytest.mark.target("pyramid-flow")
SOUND = "--load_text_encoder --clip_grad 1 --output_dir out"
BY_COMMAND = {"all-positions", "flash-attention", "ignored-flags", "load-ema", "own-positions", "warm-up-rate"}


def scanned(folder, monkeypatch, *command, launch=None):
    monkeypatch.chdir(folder)
    words = [launch] if launch else ["--", *command]
    scripts = json.loads(diffmend("scan", "--json", *words).out)["scripts"]
    return {each["patch"]: each["certain"] for script in scripts for each in script["findings"]}


@pytest.mark.parametrize(
    ("ranks", "flags", "faults"),
    [
        (8, "--use_temporal_pyramid", ""),
        (4, "--use_temporal_pyramid", "all-positions"),
        (8, "--use_temporal_pyramid --max_frames 12", "all-positions"),
        (2, "--use_sequence_parallel --sp_group_size 2", "all-to-all own-positions"),
        (8, "--use_flash_attn", ""),
        (8, "--use_flash_attn --use_temporal_pyramid", "flash-attention"),
        (8, "--use_flash_attn --model_name pyramid_mmdit", "flash-attention"),
        (8, "--warmup_lr 0 --ema_update --load_ema_model a.bin", "warm-up-rate load-ema moving-average average-dtype"),
        (8, "--start_epoch 3", "ignored-flags"),
        (8, "--no_pin_mem", "ignored-flags"),
        (8, "--lr_scheduler linear --load_vae", "schedule-help load-vae latents-past-vae"),
    ],
)
def test_a_command_meets_just_the_faults_of_its_flags(trees, monkeypatch, ranks, flags, faults):
    command = ["torchrun", "--nproc_per_node", str(ranks), ENTRY, "--use_fsdp", *SOUND.split(), *flags.split()]
    found = scanned(trees.stock, monkeypatch, *command)
    assert {name for name, is_certain in found.items() if is_certain or name in BY_COMMAND} == set(faults.split())


@pytest.mark.parametrize(
    ("launch", "possible"), [("train_pyramid_flow.sh", True), ("train_pyramid_flow_without_ar.sh", False)]
)
def test_upstreams_own_commands(trees, monkeypatch, launch, possible):
    recorder = 'torchrun() { printf "%s\\n" torchrun "$@"; }; source "$0"'
    command = subprocess.check_output(["bash", "-c", recorder, trees.stock / "scripts" / launch], text=True).split()
    found = scanned(trees.stock, monkeypatch, *command)
    assert (any(found.values()), "same-clips" in found, "data-position" in found) == (False, possible, True)
    assert scanned(trees.patched, monkeypatch, *command) == {}
    for folder in (trees.stock, trees.stock / "scripts"):
        assert scanned(folder, monkeypatch, launch=trees.stock / "scripts" / launch) == found


def test_a_folder_has_a_verdict_for_each_of_upstreams_launch_scripts(trees, monkeypatch):
    monkeypatch.chdir(trees.stock)
    found = json.loads(diffmend("scan", "--json").out)
    judged = [(command["file"], command["unresolved"]) for command in found["commands"]]
    names = ["extract_text_feature", "extract_vae_latent", "train_causal_video_vae", "train_causal_video_vae"]
    names += ["train_pyramid_flow", "train_pyramid_flow_without_ar"]
    assert judged == [(f"scripts/{name}.sh", []) for name in names]


@pytest.mark.parametrize(
    ("ranks", "flags", "faults"),
    [
        (8, "", ""),
        (8, "--disc_start 0 --opt_betas 0.9 0.95", "no-discriminator vae-betas"),
        (1, "--add_discriminator --disc_start 0", ""),
        (8, "--add_discriminator", "discriminator-log late-discriminator shared-discriminator"),
        (1, "--use_image_video_mixed_training", "mixed-ranks"),
        (8, "--max_frames 24 --perceptual_weight 0", "vae-frames pixel-loss"),
        (8, "--model_dtype fp32 --ema_update --warmup_epochs 1", "dtype-choices ignored-flags vae-warm-up"),
        (8, "--resume run/checkpoint.pth", "vae-position"),
    ],
)
def test_a_command_of_the_vae_meets_just_the_faults_of_its_flags(trees, monkeypatch, ranks, flags, faults):
    sound = "--max_frames 17 --disc_start 9 --warmup_epochs 0"
    command = ["torchrun", "--nproc_per_node", str(ranks), VAE_ENTRY, *sound.split(), *flags.split()]
    found = scanned(trees.stock, monkeypatch, *command)
    assert {name for name, is_certain in found.items() if is_certain} == set(faults.split())
    accepted = [word.replace("fp32", "fp16") for word in command]
    assert scanned(trees.patched, monkeypatch, *accepted) == {}
