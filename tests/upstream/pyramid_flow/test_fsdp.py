"""The real entry script under torch's FSDP on two ranks, with the flags of upstream's launch scripts."""

import pytest
import torch
from safetensors.torch import load_file

from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow.forked import FEATURES
from tests.upstream.pyramid_flow.test_resume import SIX, assert_a_stop_changes_nothing
from tests.upstream.pyramid_flow.workspace import STEPS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
PYRAMID, FULL = "train_pyramid_flow.sh", "train_pyramid_flow_without_ar.sh"
ZERO3 = ["--fsdp_shard_strategy", "zero3", "--gradient_checkpointing"]
ONE_BY_ONE = ["--iters_per_epoch", 1, "--epochs", 2]


def launches(*quick):
    """Each script as it stands, and with full sharding."""
    cases = {f"{name}{'-zero3' * bool(more)}": (name, more) for name in (PYRAMID, FULL) for more in ([], ZERO3)}
    marks = {name: () if name in quick else pytest.mark.thorough for name in cases}
    return pytest.mark.parametrize(
        ("launch", "more"), [pytest.param(*case, id=name, marks=marks[name]) for name, case in cases.items()]
    )


def run(clips, launch, *flags, drop=("--load_text_encoder",), **options):
    """The stock tree refuses --load_vae for videos."""
    flags = [*clips.launch_flags(launch, without=["--load_vae", *drop]), *flags]
    return clips.run(*flags, without=["use_temporal_pyramid"], ranks=2, null=None, **options)


def initial_weights(clips):
    return load_file(clips.model / "diffusion_transformer_384p" / "diffusion_pytorch_model.safetensors")


@launches(PYRAMID, FULL)
@pytest.mark.parametrize("model_name", ["pyramid_flux", *thorough("pyramid_mmdit")])
def test_features_train_like_the_encoder(trees, workspace_for, tmp_path, launch, more, model_name):
    clips = workspace_for(trees.patched, model_name).copy_to(tmp_path / "clips")
    reference = trees.with_just(["flash-attention"] * (model_name == "pyramid_mmdit" and launch == FULL))
    more = [*more, *["--batch_size", 12] * (launch == FULL)]  # so that each rank drops a caption
    run(clips, launch, *more, drop=(), tree=reference)
    expected = clips.weights()
    ranks = run(clips, launch, *more, gradients=True)

    assert (clips.output / f"checkpoint-{STEPS}" / "pytorch_model_fsdp.bin").exists()
    assert differing(clips.weights(), expected) == []
    assert differing(expected, initial_weights(clips)) != []
    null = {key: value[0] for key, value in clips.encode("").items()}
    for rank in ranks:
        dropped = [[part[row] for part in text] for text, rows in rank.texts for row in rows.nonzero()[:, 0]]
        assert dropped
        assert [differing(dict(zip(FEATURES, row)), null) for row in dropped] == [[]] * len(dropped)


@launches(PYRAMID)
def test_three_and_three_steps_equal_six(patched_clips, launch, more):
    clips = patched_clips
    clips.mix_lengths()
    flags = [*clips.launch_flags(launch, without=["--load_text_encoder"]), *more]
    assert_a_stop_changes_nothing(clips, base=flags, without=["use_temporal_pyramid"], ranks=2)


@pytest.mark.thorough
def test_a_stop_changes_nothing_for_images(patched_clips):
    patched_clips.annotate(patched_clips.image_rows(24))
    flags = [*patched_clips.launch_flags(FULL), "--task", "t2i"]
    assert_a_stop_changes_nothing(patched_clips, base=flags, without=["use_temporal_pyramid"], ranks=2)


@pytest.mark.thorough
def test_a_stock_checkpoint_resumes_with_its_average(patched_clips, trees):
    clips, flags = patched_clips, ["--ema_update", "--ema_decay", 0.5, "--lr", 1e-2, "--warmup_epochs", 0]
    flags += ["--warmup_steps", 0]
    run(clips, PYRAMID, *flags, *SIX, drop=(), tree=trees.stock)
    expected = clips.weights(6)
    average = {name: each.float() for name, each in clips.averaged(6).items()}
    (clips.output / "checkpoint-6").rename(clips.output / "whole")
    run(clips, PYRAMID, *flags, *SIX, drop=(), fresh=False)
    assert differing(clips.weights(6), expected) == differing(clips.averaged(6), average) == []
    assert differing(average, {name: each.bfloat16().float() for name, each in initial_weights(clips).items()}) != []


@launches(PYRAMID)
def test_the_ranks_clip_by_the_norm_of_all_shards(patched_clips, launch, more):
    """That norm is the one of a run without FSDP, as far as bfloat16 goes."""
    whole = run(patched_clips, launch, *more, *ONE_BY_ONE, drop=["--load_text_encoder", "--use_fsdp"], gradients=True)
    whole = whole[0].steps[0]
    for limit in (whole.norm / 10, 0):
        ranks = run(patched_clips, launch, *more, *ONE_BY_ONE, "--clip_grad", limit, gradients=True)
        assert ranks[0].steps[0].norm == pytest.approx(whole.norm, rel=0.01)
        for first, second in zip(*(rank.steps for rank in ranks)):
            before, after = torch.cat([first.gradients, second.gradients]), torch.cat([first.clipped, second.clipped])
            assert len(first.gradients) < len(before) == len(whole.gradients)
            assert first.norm == second.norm == pytest.approx(before.norm().item(), rel=1e-4)
            torch.testing.assert_close(after, before * (limit / first.norm if limit else 1), rtol=1e-4, atol=0)


@launches(PYRAMID)
@pytest.mark.parametrize("fp16", [False, *thorough(True)], ids=["bf16", "fp16"])
def test_a_spike_on_one_rank_is_skipped_on_both(patched_clips, launch, more, fp16):
    """No shard moves, and the next step is the same wherever the spike was."""
    clips, afterwards = patched_clips, []
    flags = [*more, *ONE_BY_ONE, "--gradient_accumulation_steps", 2, *["--model_dtype", "fp16"] * fp16]
    for spike in ((0, 0), (1, 1)):
        ranks = run(clips, launch, *flags, spikes=[spike], fp16=fp16)
        assert ranks[0].logged == ranks[1].logged
        assert [entry["train_loss"] > 2 for entry in ranks[0].logged] == [True, False]
        assert max(ranks[1 - spike[0]].losses) < 2
        assert differing(clips.weights(1), initial_weights(clips)) == []
        afterwards.append(clips.weights(2))
    assert differing(*afterwards) == []
    assert differing(afterwards[0], initial_weights(clips)) != []
