"""Starting the scripts: without a launcher, for help, and with flags that cannot work."""

import pytest

from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow import watching
from tests.upstream.pyramid_flow.vae_workspace import VAE_ENTRY
from tests.upstream.pyramid_flow.workspace import ENTRY, EXTRACTOR, LATENT_EXTRACTOR
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.fails_on_stock("AttributeError", "no attribute 'rank'", at="main")
def test_without_torchrun_it_runs_as_one_rank(clips):
    """The weights are those of one rank under the launcher."""
    clips.run("--load_text_encoder", ranks=0)
    weights = clips.weights()
    clips.run("--load_text_encoder", ranks=1)
    assert differing(weights, clips.weights()) == []


@pytest.mark.fails_on_stock(
    "ValueError", "Default process group has not been initialized", at="main", behind=["one-rank"]
)
@pytest.mark.parametrize("script", [EXTRACTOR, LATENT_EXTRACTOR])
def test_the_extractors_run_without_torchrun(clips, script):
    """The files are those of one rank under the launcher."""
    assert differing(clips.extracted(script, ranks=0), clips.extracted(script, ranks=1)) == []


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --help", at="get_args")
@pytest.mark.parametrize("script", [ENTRY, EXTRACTOR, LATENT_EXTRACTOR, VAE_ENTRY])
def test_help(tree, server, script):
    """It lists the flags and exits with 0."""
    (output,) = server.run(watching.output_of, script, ["--help"], folder=tree)
    assert "\n  --model_path MODEL_PATH" in output


@pytest.mark.fails_on_stock(
    "TypeError", "list indices must be integers", at="get_text_embeddings", leaves=["load-null", "check-null"]
)
def test_t2i_without_the_encoder_is_refused(clips):
    """It stops before the model is loaded, with the reason and the flag."""
    clips.annotate(clips.image_rows(8))
    failure = failure_of(lambda: clips.run("--task", "t2i", "--load_vae"), "SystemExit")
    assert "--task t2i needs --load_text_encoder" in failure.message
    assert "Load the pyramid_flux" not in failure.log


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--task t2i --load_text_encoder", "and --load_vae"),
        ("--use_fsdp", "Start with torchrun"),
        ("--clip_grad -1", "would reverse the gradients"),
    ],
)
@pytest.mark.with_patches("unworkable-flags")
def test_other_unworkable_flags_are_refused(patched_clips, flags, reason):
    assert reason in failure_of(lambda: patched_clips.run(*flags.split(), ranks=0), "SystemExit").message
