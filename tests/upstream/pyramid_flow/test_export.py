"""What the real trainer saved, exported and then loaded by the stock tree."""

import re
import subprocess

import pytest
import torch

from diffmend_plugins.harness.forkserver import Failure
from tests.engine.project import APPLY
from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow import forked, vae_forked
from tests.upstream.pyramid_flow.workspace import ENTRY, FLAGS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.parametrize(
    ("model_name", "flags"),
    [
        ("pyramid_flux", "--use_fsdp"),
        *thorough(
            ("pyramid_mmdit", ""), ("pyramid_flux", ""), ("pyramid_mmdit", "--use_fsdp --fsdp_shard_strategy zero3")
        ),
    ],
)
def test_the_stock_tree_predicts_as_the_trained_model(trees, workspace_for, tmp_path, model_name, flags):
    """Bit for bit as the models that the trainer still holds in memory, and then it generates frames."""
    clips = workspace_for(trees.patched, model_name).copy_to(tmp_path / "clips")
    flags = [*clips.common_flags, *FLAGS.split(), "--output_dir", clips.output, *flags.split(), "--ema_update"]
    flags += ["--ema_decay", 0.5**0.01, "--warmup_lr", 1e-2, "--iters_per_epoch", 2]
    trained, _ = clips.server.run(forked.predictions_after_training, ENTRY, flags, folder=clips.tree, ranks=2)

    def predicted(model):
        is_sharded = "--use_fsdp" in flags
        return clips.server.run(forked.prediction_of, model, model_name, is_sharded, folder=trees.stock)[0]

    for name, more in (("average", ["--ema"]), ("weights", [])):
        export = ["export", "--target", "pyramid-flow", "--model_path", clips.model, "--checkpoint", clips.output]
        lines = subprocess.check_output([*APPLY, *export, "--out", tmp_path / name, *more], text=True)
        assert torch.equal(predicted(tmp_path / name)[name], trained[name])
    assert not torch.equal(predicted(clips.model)["weights"], trained["weights"])
    assert not torch.equal(trained["average"], trained["weights"])

    (frames,) = clips.server.run(forked.generated, lines, tmp_path, folder=trees.stock)
    assert frames.shape == (9, 64, 64, 3)
    assert frames.float().std() > 1

    without_gamma = re.sub(r"scheduler_gamma=[\d.]+,", "", lines)
    with pytest.raises(Failure, match="positive-definite|PositiveDefinite"):
        clips.server.run(forked.generated, without_gamma, tmp_path, folder=trees.stock)


def test_the_stock_tree_loads_the_vae_of_the_second_stage(trees, patched_clips, patched_vae, tmp_path):
    """By itself, and in the pipeline of a whole model."""

    def export(model, out):
        words = ["--model_path", model, "--checkpoint", patched_vae.output, "--out", out]
        return subprocess.check_output([*APPLY, "export", "--target", "pyramid-flow", *words], text=True)

    patched_vae.vae = patched_clips.model / "causal_video_vae"
    patched_vae.run()
    (trained,) = patched_vae.run("--pretrained_vae_weight", patched_vae.output / "checkpoint.pth", fresh=False)
    assert differing(trained.vae, trained.first)

    lines = export(patched_vae.vae, tmp_path / "alone")
    export(patched_clips.model, tmp_path / "whole")
    for job, *given in (
        (vae_forked.loaded_by, lines),
        (vae_forked.vae_of_pipeline, tmp_path / "whole", "pyramid_flux"),
    ):
        (loaded,) = patched_vae.server.run(job, *given, folder=trees.stock)
        assert differing(loaded, trained.vae) == []
