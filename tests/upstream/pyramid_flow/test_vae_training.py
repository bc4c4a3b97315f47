"""The losses of the VAE's trainer, and its discriminator."""

import json
from functools import partial

import pytest
import torch

from diffmend.watch import Logs
from tests.upstream.pyramid_flow import vae_forked
from tests.upstream.pyramid_flow.vae_workspace import DISCRIMINATOR
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.fails_on_stock("TypeError", "'NoneType' object is not callable", at="forward")
def test_without_a_discriminator_its_start_is_never_reached(vae):
    """The weights are those of a run that ends before --disc_start."""
    (reached,), (before,) = vae.run("--disc_start 0"), vae.run()
    assert differing(reached.vae, before.vae) == []
    assert differing(reached.vae, reached.first)


@pytest.mark.fails_on_stock("ZeroDivisionError", "division by zero", at="global_avg")
def test_the_log_waits_for_the_discriminator(vae):
    """An epoch without it logs the VAE's rate alone."""
    vae.run(f"{DISCRIMINATOR} --disc_start 1 --iters_per_epoch 1")
    logged = json.loads((vae.output / "log.txt").read_text())
    assert (logged["train_lr"], "train_disc_lr" in logged) == (1e-3, False)


@pytest.mark.fails_on_stock("RuntimeError", "Expected to have finished reduction", behind=["discriminator-log"])
def test_the_discriminator_starts_at_its_step(vae):
    """Until then, the VAE has the gradients of a run in which the discriminator weighs nothing."""
    flags = f"{DISCRIMINATOR} --epochs 2"
    (late,) = vae.run(f"{flags} --disc_start 3")
    assert [update.of for update in late.updates] == [*["vae"] * 4, "discriminator"]
    assert [loss["disc_factor"] for loss in late.losses] == [0, 0, 0, 1]
    (weightless,) = vae.run(f"{flags} --disc_start 0 --disc_weight 0")
    expected = [update.gradient for update in weightless.updates if update.of == "vae"]
    same = [torch.equal(update.gradient, each) for update, each in zip(late.updates, expected)]
    assert same == [True, True, True, False]


@pytest.mark.fails_on_stock("AssertionError", "^the ranks have different discriminators")
def test_all_ranks_train_one_discriminator(vae, trees):
    """Its gradient is the mean of those that the ranks of the stock tree each keep."""
    flags = f"{DISCRIMINATOR} --disc_start 0 --iters_per_epoch 1 --clip_grad 1e9"
    first, second = vae.run(flags, ranks=2)
    assert differing(first.discriminator, second.discriminator) == [], "the ranks have different discriminators"
    vae.tree = trees.stock
    own = [seen.updates[1].gradient for seen in vae.run(flags, ranks=2)]
    assert not torch.equal(*own)
    assert torch.equal(first.updates[1].gradient, own[0] / 2 + own[1] / 2)


@pytest.mark.fails_on_stock("UnboundLocalError", "nll_loss", at="forward")
def test_the_pixel_loss_alone(vae):
    """The loss is the pixels' times its weight."""
    (seen,) = vae.run("--perceptual_weight 0 --pixelloss_weight 10")
    assert [loss["nll_loss"] for loss in seen.losses] == pytest.approx([10 * loss["rec_loss"] for loss in seen.losses])


@pytest.mark.parametrize(
    ("flags", "ranks"),
    [
        (f"{DISCRIMINATOR} --disc_start 0", 1),
        pytest.param("--use_image_video_mixed_training --freeze_encoder", 2, marks=pytest.mark.thorough),
        pytest.param("--use_context_parallel --max_frames 17 --num_workers 1", 2, marks=pytest.mark.thorough),
    ],
)
def test_a_sound_run_keeps_its_weights(patched_vae, trees, flags, ranks):
    patched = patched_vae.run(flags, ranks=ranks)[0]
    patched_vae.tree = trees.stock
    stock = patched_vae.run(flags, ranks=ranks)[0]
    assert differing(patched.vae, stock.vae) == differing(patched.discriminator, stock.discriminator) == []


@pytest.mark.thorough
def test_watch_finds_the_drift_on_the_stock_tree_alone(patched_vae, trees, tmp_path):
    for tree, expected in ((trees.stock, ["drifting-ranks"]), (trees.patched, [])):
        logs, patched_vae.tree = Logs(tmp_path / str(len(expected))), tree
        logs.folder.mkdir()
        job = partial(vae_forked.train_under_watch, logs.folder)
        patched_vae.run(f"{DISCRIMINATOR} --disc_start 0 --iters_per_epoch 4", ranks=2, job=job)
        logs.read()
        assert [finding.check for finding in logs.findings] == expected
