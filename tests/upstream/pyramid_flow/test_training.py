"""The real entry script, on the features that the real extractor made."""

import shlex
from functools import lru_cache

import pytest
import torch

from tests.upstream.failures import failure_of
from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow.workspace import EXTRACTOR, STEPS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
REPORTED = pytest.mark.fails_on_stock(
    "AttributeError",
    "has no attribute 'null_text_embeds'",
    at="get_text_embeddings",
    behind=["assemble-text"],
    leaves=["check-null"],
)
RUNS = pytest.mark.parametrize(
    ("model_name", "ranks"), [("pyramid_flux", 1), ("pyramid_mmdit", 1), *thorough(("pyramid_flux", 2))]
)


@pytest.fixture(scope="session")
def stock_run(workspace_for):
    """The reference: the stock tree, with the text encoder loaded."""
    return lru_cache(maxsize=None)(
        lambda stock, name, ranks: workspace_for(stock, name).train("--load_text_encoder", ranks=ranks)
    )


def stopped(workspace, *flags):
    """Why the script stopped by itself, before any step."""
    return failure_of(lambda: workspace.train(*flags), "SystemExit", before="Start training epoch").message


@REPORTED
@RUNS
def test_features_train_like_the_encoder(tree, trees, workspace_for, stock_run, model_name, ranks):
    """With captions dropped, the weights equal those of the stock run with the encoder, bit for bit."""
    weights, picked = workspace_for(tree, model_name).train(ranks=ranks)
    expected, expected_picks = stock_run(trees.stock, model_name, ranks)
    assert picked == expected_picks
    assert [len(steps) for steps in picked] == [STEPS] * ranks
    assert any(any(step) for steps in picked for step in steps)
    assert differing(weights, expected) == []


@pytest.mark.parametrize("model_name", ["pyramid_flux", "pyramid_mmdit"])
def test_encoder_run_is_unchanged(tree, trees, workspace_for, stock_run, model_name):
    """With the encoder loaded, the weights equal those of a stock run, bit for bit."""
    weights, _ = workspace_for(tree, model_name).train("--load_text_encoder")
    assert differing(weights, stock_run(trees.stock, model_name, 1)[0]) == []


@pytest.mark.fails_on_stock(*REPORTED.args, **REPORTED.kwargs, left_out=("FileNotFoundError", "null_text_fea.pt"))
def test_missing_null_stops_at_start_up(tree, flux):
    """It stops before the first step, and the command that it prints makes the file."""
    flux.null.unlink(missing_ok=True)
    command = shlex.split(stopped(flux).splitlines()[-1])
    assert command[:4] == ["torchrun", "--nproc_per_node", "1", EXTRACTOR]
    flux.script(*command[3:])
    assert differing(torch.load(flux.null), flux.encode("")) == []


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --cfg_rate", at="get_args")
def test_rate_of_zero_needs_no_null(tree, flux):
    """--cfg_rate 0 trains without the file and drops no caption."""
    flux.null.unlink(missing_ok=True)
    _, (picked,) = flux.train("--cfg_rate", 0)
    assert picked == [[False] * 4] * STEPS


@pytest.fixture
def patched(trees, workspace_for, tmp_path):
    return workspace_for(trees.patched, "pyramid_flux").copy_to(tmp_path / "flux")


@pytest.mark.parametrize("wrong", ["prompt_embed", "prompt_attention_mask", "pooled_prompt_embed"])
def test_the_weights_tell_a_wrong_null(trees, patched, stock_run, wrong):
    """The comparison above has teeth: one part of a real caption in the null embedding changes the weights."""
    other = patched.folder / "other.pt"
    torch.save({**torch.load(patched.null), wrong: torch.load(patched.features(0))[wrong]}, other)
    weights, _ = patched.train("--null_text_fea", other)
    assert differing(weights, stock_run(trees.stock, "pyramid_flux", 1)[0]) != []


def test_a_rate_of_one_drops_every_caption_alike(patched):
    torch.save({key: value[0] for key, value in torch.load(patched.null).items()}, patched.null)
    weights, (picked,) = patched.train("--cfg_rate", 1)
    assert picked == [[True] * 4] * STEPS
    assert differing(weights, patched.train("--cfg_rate", 1, "--load_text_encoder")[0]) == []


def test_a_wrong_rate_stops_at_start_up(patched):
    assert "--cfg_rate must be between 0 and 1, not 10.0" in stopped(patched, "--cfg_rate", 10)


@pytest.mark.parametrize(
    ("key", "shape"),
    [("prompt_embed", (1, 128, 4096)), ("prompt_attention_mask", (1, 1)), ("pooled_prompt_embed", (1, 1))],
)
def test_a_misfit_stops_at_start_up(patched, key, shape):
    """With the default patches, and at a rate so low that no step would meet it."""
    torch.save({**torch.load(patched.null), key: torch.ones(shape)}, patched.null)
    assert f"{key} has shape {shape}, but this run needs" in stopped(patched, "--cfg_rate", 1e-9)
