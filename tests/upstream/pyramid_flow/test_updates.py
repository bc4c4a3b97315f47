"""Which updates the real entry script makes, and what it logs about them."""

from argparse import Namespace
from itertools import product

import pytest
import torch
from safetensors.torch import load_file

from diffmend_plugins.pyramid_flow.flags import covering_sync_group
from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow import forked
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
STEP_BY_STEP = ["--iters_per_epoch", 1, "--save_ckpt_freq", 1]


@pytest.mark.fails_on_stock("AssertionError", "^the spike in micro-batch 0 was applied")
def test_a_spike_is_skipped_in_any_micro_batch(clips):
    """The weights stay as they were, and the next step is the same wherever the spike was."""
    initial = load_file(clips.model / "diffusion_transformer_384p" / "diffusion_pytorch_model.safetensors")
    afterwards = []
    for spike in (0, 1):
        clips.run(*STEP_BY_STEP, "--epochs", 2, "--gradient_accumulation_steps", 2, spikes=[spike])
        assert differing(clips.weights(1), initial) == [], f"the spike in micro-batch {spike} was applied"
        afterwards.append(clips.weights(2))
    assert differing(*afterwards) == []
    assert differing(afterwards[0], initial) != []


@pytest.mark.fails_on_stock("AssertionError", r"^a loss of \d+ was logged as 0.001")
def test_the_log_has_the_real_loss(clips):
    """The tracker and log.txt have the mean over ranks and micro-batches."""
    ranks = clips.run(*STEP_BY_STEP, "--epochs", 2, "--gradient_accumulation_steps", 2, spikes=[1], ranks=2)
    real = torch.tensor([rank.losses for rank in ranks]).reshape(2, 2, 2).mean((0, 2)).tolist()
    logged = [entry["train_loss"] for entry in ranks[0].logged]
    assert logged == pytest.approx(real), f"a loss of {real[0]:.0f} was logged as {logged[0]}"
    assert clips.log_of("loss") == pytest.approx(real)


@pytest.mark.fails_on_stock("KeyError", "skipped")
def test_the_log_has_each_skip(clips):
    """The tracker and log.txt have `skipped` for that step alone."""
    (seen,) = clips.run(*STEP_BY_STEP, "--epochs", 2, "--gradient_accumulation_steps", 2, spikes=[1])
    assert [entry["skipped"] for entry in seen.logged] == clips.log_of("skipped") == [1, 0]


@pytest.mark.fails_on_stock("RuntimeError", r"unscale_\(\) has already been called", at="train_one_epoch_with_fsdp")
def test_fp16_goes_on_after_a_skip(clips):
    """With fp16's gradient scaler, the step after a skipped one is made."""
    (seen,) = clips.run(*STEP_BY_STEP, "--epochs", 2, "--model_dtype", "fp16", spikes=[0], fp16=True)
    assert [entry["train_loss"] > 2 for entry in seen.logged] == [True, False]
    assert differing(clips.weights(1), clips.weights(2)) != []


@pytest.mark.fails_on_stock("TypeError", "not 'NoneType'", at="train_one_epoch_with_fsdp")
def test_without_clip_grad_nothing_is_clipped(clips):
    """The weights are those of a limit that is never reached, and the norm is still logged."""
    clips.run(without=["clip_grad"])
    weights, norms = clips.weights(), clips.log_of("grad_norm")
    clips.run("--clip_grad", 1e9)
    assert differing(weights, clips.weights()) == []
    assert norms == clips.log_of("grad_norm")


def test_a_limit_still_clips_and_zero_is_none(patched_clips):
    weights = []
    for limit in (1e9, 0, 0.01, -1):
        patched_clips.run("--clip_grad", limit)
        weights.append(patched_clips.weights())
    assert differing(weights[0], weights[1]) == differing(weights[0], weights[3]) == []
    assert differing(weights[0], weights[2]) != []


@pytest.mark.fails_on_stock("AssertionError", "^2 of 16 positions were trained")
def test_every_temporal_position_is_trained(clips):
    """One rank with the default group trains each of 16 positions once in 16 steps, in every stage."""
    torch.save(torch.zeros(1, 16, 16, 48, 80, dtype=torch.bfloat16), clips.latent(0))
    clips.annotate(clips.rows()[:1] * 4)
    (seen,) = clips.run("--iters_per_epoch", 16, without=["max_frames", "video_sync_group"])
    for stage in zip(*seen.positions):
        assert sorted(stage) == list(range(1, 17)), f"{len(set(stage))} of 16 positions were trained"
    assert "Using --video_sync_group 1" in seen.output


def test_the_group_changes_just_where_positions_would_be_left_out(trees, server):
    given = list(product((1, 2, 3, 4, 6, 8, 12, 16), (1, 3, 4, 8, 16), (1, 2, 6, 12, 16, 31)))
    chosen = [
        (
            ranks,
            covering_sync_group(Namespace(video_sync_group=group, max_frames=frames, frame_per_unit=1), ranks),
            frames,
        )
        for ranks, group, frames in given
    ]
    cases = sorted({*chosen, *(case for case in given if case[1] <= case[2])})  # the others divide by zero
    (reached,) = server.run(forked.for_each, forked.positions_trained, cases, folder=trees.stock)
    covering = {case for case, stages in zip(cases, reached) if stages == [list(range(1, case[2] + 1))] * 3}
    assert set(chosen) <= covering
    assert [old == new for old, new in zip(given, chosen)] == [case in covering for case in given]


@pytest.mark.fails_on_stock("AssertionError", "^$", at="constant_scheduler")
def test_a_long_warm_up_is_refused(clips):
    """With either schedule, the error has both lengths and the flag."""
    for name in ("constant_with_warmup", "cosine"):
        failure = failure_of(lambda name=name: clips.run("--warmup_steps", 1000, "--lr_scheduler", name), "ValueError")
        assert "1000 steps, but the run only 4. Lower --warmup_steps" in failure.message


@pytest.mark.fails_on_stock("AssertionError", "^$", at="cosine_scheduler")
def test_cosine_warms_up_by_steps_alone(clips):
    """With --warmup_epochs 0, the rate rises over --warmup_steps and then follows the cosine."""
    flags = ["--lr_scheduler", "cosine", "--warmup_epochs", 0, "--warmup_steps", 3, "--min_lr", 0, "--warmup_lr", 0]
    clips.run("--iters_per_epoch", 1, "--epochs", 5, *flags)
    assert clips.log_of("lr") == pytest.approx([0, 5e-4, 1e-3, 1e-3, 5e-4])


@pytest.mark.fails_on_stock("AssertionError", "^the average has not followed")
def test_the_average_follows_the_weights(clips):
    """At the default decay, its first update takes it as far towards the weights as 100 steps are to, in float32."""
    first = load_file(clips.model / "diffusion_transformer_384p" / "diffusion_pytorch_model.safetensors")
    clips.run("--iters_per_epoch", 1, "--ema_update", "--lr", 1e-2, "--warmup_epochs", 0, "--warmup_steps", 0)
    trained, average = clips.weights(1), clips.averaged(1)
    assert max((trained[name] - first[name]).abs().max() for name in first) > 1e-3
    for name in first:
        expected = first[name].double().lerp(trained[name].double(), 1 - 0.9999**100)
        assert torch.allclose(average[name].double(), expected, atol=1e-6), "the average has not followed"


@pytest.mark.fails_on_stock("AssertionError", "^the average is rounded", leaves=["moving-average"])
def test_the_average_keeps_small_updates(clips):
    """With a decay of 1, it is the first weights to the last bit of float32."""
    first = load_file(clips.model / "diffusion_transformer_384p" / "diffusion_pytorch_model.safetensors")
    clips.run("--iters_per_epoch", 1, "--ema_update", "--ema_decay", 1)
    average = clips.averaged(1)
    assert all(torch.equal(average[name].float(), first[name]) for name in first), "the average is rounded"
