"""Each flag of the trainer does what its help says, or says that it is ignored."""

import re

import pytest
import torch
from safetensors.torch import load_file

from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow import watching
from tests.upstream.pyramid_flow.workspace import ENTRY, FLAGS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
ONE_STEP = ["--iters_per_epoch", 1]


def parser_of(clips):
    return clips.server.run(watching.flags_of, ENTRY, folder=clips.tree)[0]


@pytest.mark.fails_on_stock("AssertionError", "^nothing reads .*global_step.*start_epoch")
def test_each_flag_is_read_or_said_to_be_ignored(clips):
    """The help names just the flags that runs on videos and images never read, and a run warns of those that it gets."""

    def read_by(*flags):
        flags = [*clips.common_flags, *FLAGS.split(), *ONE_STEP, "--output_dir", clips.output / flags[1], *flags]
        return clips.server.run(watching.flags_read, ENTRY, flags, clips.null, folder=clips.tree, ranks=2)[0]

    flags = "--task t2v --use_fsdp --ema_update --lr_scheduler cosine --sync_video_input"
    read = read_by(*flags.split())
    clips.annotate(clips.image_rows(16))
    read |= read_by("--task", "t2i", "--load_text_encoder", "--load_vae")
    read |= {"sp_group_size", "warmup_lr", "load_ema_model"}  # each has a proof of its own
    helps, epilog = parser_of(clips)
    named = set(re.findall(r"--(\w+)", epilog or "")) - {"no_pin_mem"}
    assert named == helps.keys() - read, f"nothing reads {', '.join(sorted(helps.keys() - read - named))}"

    flags = ["--task", "t2i", "--load_text_encoder", "--load_vae", *ONE_STEP, "--start_epoch", 1, "--no_pin_mem"]
    (seen,) = clips.run(*flags)
    assert re.findall(r"WARNING: (\S+) is ignored", seen.output) == ["--start_epoch", "--no_pin_mem"]


@pytest.mark.fails_on_stock("AssertionError", r"^constant_with_warmup started at 1e-06")
def test_the_warm_up_starts_at_its_rate(clips):
    """With either schedule, the rate rises from --warmup_lr to --lr."""
    for name in ("constant_with_warmup", "cosine"):
        clips.run(*ONE_STEP, "--epochs", 3, "--warmup_steps", 3, "--warmup_lr", 2e-4, "--lr_scheduler", name)
        rates = clips.log_of("lr")
        assert rates == pytest.approx([2e-4, 6e-4, 1e-3]), f"{name} started at {rates[0]}"


@pytest.mark.fails_on_stock("AttributeError", "no attribute 'momentum'", at="create_optimizer")
def test_each_optimizer_makes_a_step(clips):
    """Those with a momentum have 0.9, and Adam keeps its betas."""
    settings = {"sgd": ("momentum", 0.9), "rmsprop": ("momentum", 0.9), "adadelta": ("rho", 0.9)}
    for name, (key, right) in {**settings, "adam": ("betas", (0.5, 0.999))}.items():
        clips.run(*ONE_STEP, "--epochs", 1, "--opt", name, "--opt_beta1", 0.5)
        (file,) = clips.output.glob("checkpoint-*/optimizer.bin")
        saved = torch.load(file, weights_only=False)
        assert saved["state"]
        assert {group[key] for group in saved["param_groups"]} == {right}


@pytest.mark.fails_on_stock("NotImplementedError", "scheduler linear", at="main")
def test_each_schedule_of_the_help_runs(clips):
    """Both run, and --warmup_steps counts steps, as its help says."""
    helps, _ = parser_of(clips)
    names = re.findall(r'"(\w+)"', helps["lr_scheduler"])
    for name in names:
        clips.run(*ONE_STEP, "--epochs", 2, "--warmup_steps", 2, "--lr_scheduler", name)
        assert clips.log_of("lr")[1] == pytest.approx(1e-3)
    assert sorted(names) == ["constant_with_warmup", "cosine"]
    assert helps["warmup_steps"].startswith("The steps")


@pytest.mark.fails_on_stock("AssertionError", "^the file was not loaded")
def test_the_average_starts_from_its_file(clips):
    """With a decay of 1, the average that is saved is the file's. Without --ema_update, the flag is refused."""
    weights = load_file(clips.model / "diffusion_transformer_384p" / "diffusion_pytorch_model.safetensors")
    average = {name: (each + 1).bfloat16().float() for name, each in weights.items()}
    torch.save(average, clips.folder / "average.bin")
    flags = [*ONE_STEP, "--load_ema_model", clips.folder / "average.bin"]
    clips.run(*flags, "--ema_update", "--ema_decay", 1)
    saved = {name: each.float() for name, each in clips.averaged(1).items()}
    assert differing(saved, average) == [], "the file was not loaded"
    assert "needs --ema_update" in failure_of(lambda: clips.run(*flags), "SystemExit").message


@pytest.mark.fails_on_stock("AssertionError", "flash attention does not support temporal causal", at="__init__")
def test_mmdit_trains_with_flash_attention(clips):
    """On clips of one frame, where the mask makes no difference, the gradients are those without flash attention."""
    clips.model_name = "pyramid_mmdit"
    clips.make_model()
    flags = [*ONE_STEP, "--load_text_encoder", "--max_frames", 1]
    flash, plain = (
        clips.run(*flags, *more, without=["use_temporal_pyramid"], float32=True, gradients=True)[0].steps[0].gradients
        for more in (["--use_flash_attn"], [])
    )
    assert (flash - plain).norm() < 1e-5 * plain.norm()


@pytest.mark.fails_on_stock("AssertionError", "^it ended with status 0")
def test_a_lost_causal_mask_is_refused(clips):
    """With the temporal pyramid, the run stops before its first step and names the flag to leave out."""
    failure = failure_of(lambda: clips.run(*ONE_STEP, "--load_text_encoder", "--use_flash_attn"), "SystemExit")
    assert "Leave --use_flash_attn out" in failure.message
    assert not list(clips.output.glob("checkpoint-*"))
