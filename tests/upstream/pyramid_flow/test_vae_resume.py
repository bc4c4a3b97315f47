"""Resuming the VAE's training, and its second stage."""

import shutil

import pytest
import torch
from safetensors.torch import load_file

from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow.vae_workspace import USUAL
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
LOADABLE = ["numpy-checkpoints"]


def steps_of(checkpoint):
    states = torch.load(checkpoint, weights_only=False)["optimizer"]["state"].values()
    return {int(state["step"]) for state in states}


@pytest.mark.fails_on_stock("UnpicklingError", "Weights only load failed", at="auto_load_model")
def test_a_checkpoint_resumes(vae, trees, tree):
    """From one of the stock tree, the weights and the optimizer go on."""
    vae.tree = trees.stock
    (first,) = vae.run()
    vae.tree = tree
    (resumed,) = vae.run("--epochs 2", fresh=False)
    assert differing(resumed.first, first.vae) == []
    assert steps_of(vae.output / "checkpoint.pth") == {4}


def assert_both_stages_train(vae, first_flags, second_flags):
    clips, images = vae.start(first_flags, ranks=2)
    assert (clips.frames, images.frames) == ([17, 17], [1, 1])
    saved = {file: file.stat().st_mtime_ns for file in vae.output.rglob("*")}

    second, other = vae.start(second_flags, ranks=2)
    assert second.frames == [33, 33], "the second stage trained nothing"
    assert differing(second.first, clips.vae) == differing(second.vae, other.vae) == []
    assert differing(second.vae, second.first)
    assert steps_of(vae.output / "stage2" / "checkpoint.pth") == {2}
    assert {file: file.stat().st_mtime_ns for file in saved} == saved


@pytest.mark.fails_on_stock("AssertionError", "^the second stage trained nothing", behind=LOADABLE)
def test_both_stages_train(vae):
    """On two ranks, the second starts from the first one's weights with a new optimizer, and keeps its checkpoints."""
    flags = [*vae.paths, *USUAL.split()]
    second = ["--use_context_parallel", "--max_frames", 33, "--pretrained_vae_weight", vae.output / "checkpoint.pth"]
    assert_both_stages_train(vae, [*flags, "--use_image_video_mixed_training", "--max_frames", 17], [*flags, *second])


def test_both_stages_of_upstreams_launch_script_train(patched_vae):
    """This is no proof, since `verify` runs none of the user's shell scripts."""
    assert_both_stages_train(patched_vae, *patched_vae.stages())


@pytest.mark.fails_on_stock("AssertionError", "^the second stage trained nothing", behind=LOADABLE)
def test_a_second_stage_resumes_itself(vae):
    """That holds once its first weights have moved, too. A run from the second stage's weights is a third."""
    vae.run()
    start = shutil.copy(vae.output / "checkpoint.pth", vae.folder / "start.pth")
    (second,) = vae.run("--pretrained_vae_weight", start, fresh=False)
    assert second.rows, "the second stage trained nothing"
    for epochs, path in ((2, start), (3, vae.folder / "moved.pth")):
        start.rename(path)
        vae.run(f"--epochs {epochs} --pretrained_vae_weight", path, fresh=False)
        assert steps_of(vae.output / "stage2" / "checkpoint.pth") == {2 * epochs}
    latest = vae.output / "stage2" / "checkpoint.pth"
    vae.run("--epochs 4 --pretrained_vae_weight", path, "--resume", latest, fresh=False)
    assert (steps_of(vae.output / "checkpoint.pth"), steps_of(latest)) == ({2}, {8})
    vae.run("--pretrained_vae_weight", latest, fresh=False)
    assert steps_of(vae.output / "stage3" / "checkpoint.pth") == {2}


@pytest.mark.fails_on_stock("AssertionError", "^it ended with status 0")
def test_weights_that_are_not_loaded_are_refused(vae):
    """The error names the file and the way out."""
    plain = vae.folder / "plain.bin"
    torch.save(load_file(vae.vae / "diffusion_pytorch_model.safetensors"), plain)
    message = failure_of(lambda: vae.run("--pretrained_vae_weight", plain), "ValueError").message
    assert message.startswith(f"{plain} has no weight named vae.*. Name a checkpoint")


@pytest.mark.fails_on_stock("AssertionError", "^the data was replayed", behind=LOADABLE)
@pytest.mark.parametrize(
    ("flags", "ranks"),
    [
        ("--iters_per_epoch 3", 1),
        pytest.param("--iters_per_epoch 2", 1, marks=pytest.mark.thorough),
        pytest.param("--iters_per_epoch 2 --num_workers 1", 1, marks=pytest.mark.thorough),
        pytest.param(
            "--iters_per_epoch 3 --use_image_video_mixed_training --max_frames 9", 2, marks=pytest.mark.thorough
        ),
    ],
)
def test_a_resumed_run_goes_on_in_its_data(vae, flags, ranks):
    """Each rank has the rows and the weights of a run that never stopped. Without its state, it has new noise."""
    flags = f"--epochs 2 --save_ckpt_freq 1 --batch_size 4 --max_frames 1 --seed 3 {flags}"
    flags += " --batch_size 1" if ranks > 1 else ""
    whole = vae.run(flags, ranks=ranks)
    resumed = vae.run(flags, "--resume", vae.output / "checkpoint-0.pth", ranks=ranks, fresh=False)
    half = len(whole[0].rows) // 2
    assert [seen.rows for seen in resumed] == [seen.rows[half:] for seen in whole], "the data was replayed"
    assert [differing(ours.vae, theirs.vae) for ours, theirs in zip(resumed, whole)] == [[]] * ranks

    shutil.rmtree(vae.output / "rank_states")
    resumed = vae.run(flags, "--resume", vae.output / "checkpoint-0.pth", ranks=ranks, fresh=False)
    assert [seen.rows for seen in resumed] == [seen.rows[half:] for seen in whole]
    assert "goes on with new random numbers" in resumed[0].output
    earlier = {state for seen in whole for state in seen.noise[:half]}
    assert earlier.isdisjoint(state for seen in resumed for state in seen.noise)


@pytest.mark.fails_on_stock("AssertionError", r"^it counts \[3, 4\]", behind=LOADABLE)
def test_a_resumed_run_goes_on_counting(vae):
    """After steps 0 and 1 come 2 and 3."""
    vae.run()
    (resumed,) = vae.run("--epochs 2", fresh=False)
    assert resumed.steps == [2, 3], f"it counts {resumed.steps}"
