"""The real entry script with --use_sequence_parallel and with --sync_video_input."""

import pytest
import torch

from tests.upstream.failures import failure_of
from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow import forked
from tests.upstream.pyramid_flow.workspace import ENTRY, FLAGS

pytestmark = pytest.mark.target("pyramid-flow")
PARALLEL = ["--use_sequence_parallel", "--sp_group_size", 2]
POSITIONS = ["--max_frames", 4, "--video_sync_group", 2]


def lengthen(clips, *lengths):
    generator = torch.Generator().manual_seed(0)
    for row in range(len(clips.rows())):
        latent = torch.randn(1, 16, lengths[row % len(lengths)], 48, 80, generator=generator)
        torch.save(0.5 * latent, clips.latent(row))


def assert_the_same_gradients(clips, *flags, group=2, ranks=2, **options):
    """In float32, so that only the order of sums differs. The tiny model gets a head for each rank."""
    clips.make_model(heads=group)
    flags = ["--load_text_encoder", "--lr", 0, "--iters_per_epoch", 2, *POSITIONS, *flags]
    options.update(ranks=ranks, float32=True, gradients=True)
    split = clips.run(*flags, *PARALLEL, "--sp_group_size", group, **options)
    for rank, expected in zip(split, clips.run(*flags, **options)):
        assert rank.losses == pytest.approx(expected.losses, rel=1e-5)
        assert len(rank.steps) == 2
        for step, other in zip(rank.steps, expected.steps):
            assert (step.gradients - other.gradients).norm() < 1e-5 * other.gradients.norm()


@pytest.mark.fails_on_stock(
    "RuntimeError",
    "returned an incorrect number of gradients",
    at="train_one_epoch_with_fsdp",
    behind=["flash-attention"],
)
@pytest.mark.parametrize(
    ("model_name", "flash"),
    [("pyramid_flux", False), *thorough(("pyramid_mmdit", False), ("pyramid_flux", True), ("pyramid_mmdit", True))],
)
def test_the_gradients_are_those_of_a_run_without_it(clips, model_name, flash):
    """On two ranks with different temporal positions or lengths, to 1e-5 in float32."""
    clips.model_name = model_name
    lengthen(clips, *(4, 4, 4, 4, 2, 3) if flash else (4, 1, 3))
    flags = ["--use_flash_attn"] if flash else []
    assert_the_same_gradients(clips, *flags, without=["use_temporal_pyramid"] * flash, side=16)


INDIVISIBLE = pytest.mark.fails_on_stock("AssertionError", "length should be divided", at="forward")


@INDIVISIBLE
def test_flux_takes_any_length(clips):
    """With three tokens in the first stage, the gradients on two ranks are those of a run without it."""
    lengthen(clips, 3)
    assert_the_same_gradients(clips, without=["use_temporal_pyramid"])


@INDIVISIBLE
def test_mmdit_takes_any_length(clips):
    """With three tokens in the first stage, the gradients on two ranks are those of a run without it."""
    clips.model_name = "pyramid_mmdit"
    lengthen(clips, 3)
    assert_the_same_gradients(clips, without=["use_temporal_pyramid"])


def test_a_model_that_does_not_pad_is_refused(patched_clips, trees):
    """As where the pipeline alone was patched, and its owner had mended the crash."""
    tree = trees.with_just(["own-positions", "all-to-all"])
    failure = failure_of(lambda: patched_clips.run(*PARALLEL, ranks=2, tree=tree), "AssertionError")
    assert "the model must pad their sequences" in failure.message


@pytest.mark.fails_on_stock("AssertionError", r"^rank 1 trained positions \[2, 2, 2, 3\], not \[1, 1, 1, 4\]")
def test_each_rank_trains_its_own_positions(clips):
    """Each rank's rows have the frames that they have without it."""
    lengthen(clips, 4)
    flags = [*clips.common_flags, *FLAGS.split(), *POSITIONS, "--output_dir", clips.output, "--load_text_encoder"]
    expected, split = (
        clips.server.run(forked.first_history, ENTRY, [*flags, *more], folder=clips.tree, ranks=2)
        for more in ([], PARALLEL)
    )
    assert split[0] == expected[0] != expected[1]
    assert split[1] == expected[1], f"rank 1 trained positions {split[1]}, not {expected[1]}"


@pytest.mark.parametrize(
    "flags",
    [
        "--use_fsdp --sync_video_input --gradient_accumulation_steps 2 --gradient_checkpointing",
        *thorough("--use_fsdp --fsdp_shard_strategy zero3 --batch_size 8", "--model_name pyramid_mmdit"),
    ],
)
def test_with_other_flags_and_clips_of_several_lengths(patched_clips, flags):
    """A corner of 8 has one token in the first stage, which two ranks cannot split as it is."""
    patched_clips.model_name = "pyramid_mmdit" if "mmdit" in flags else "pyramid_flux"
    lengthen(patched_clips, 4, 1, 3)
    assert_the_same_gradients(patched_clips, *flags.split())


@pytest.mark.thorough
@pytest.mark.parametrize("group", [2, 4])
def test_on_four_ranks(patched_clips, group):
    lengthen(patched_clips, 4, 3)
    assert_the_same_gradients(patched_clips, "--use_fsdp", "--video_sync_group", 4, group=group, ranks=4)


def test_a_group_that_cannot_share_the_heads_is_refused(patched_clips):
    failure = failure_of(lambda: patched_clips.run(*PARALLEL, ranks=2), "AssertionError")
    assert failure.message == "--sp_group_size must divide the 1 heads and the 128 text tokens"


@pytest.mark.fails_on_stock("AssertionError", r"^the ranks had different clips in \d+ of 24 steps")
def test_a_group_shares_its_clips(clips):
    """With clips of two lengths, both ranks of a group have the same ones in each step."""
    clips.mix_lengths()
    flags = ["--sync_video_input", "--video_sync_group", 2, "--iters_per_epoch", 24]
    first, second = clips.run(*flags, ranks=2)
    apart = sum(mine != theirs for mine, theirs in zip(first.clips, second.clips))
    assert not apart, f"the ranks had different clips in {apart} of 24 steps"
    assert len({clip for batch in first.clips for clip in batch}) == len(clips.rows())
