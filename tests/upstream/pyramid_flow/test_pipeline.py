import pytest
import torch

from diffmend_plugins.tiny.pyramid_flow import POOLED_WIDTH, TEXT_WIDTH
from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow import forked
from tests.upstream.pyramid_flow.samples import features, text_of
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
ROW_1 = [False, True, False, False]
# With this seed, the generator's second draw is exactly 0.
ZERO_SEED = 18179793


def dropout(server, tree, rows, null):
    return server.run(forked.bare_dropout, text_of(rows), ROW_1, null, folder=tree)[0]


def refusal(server, tree, rows, null, kind):
    """The message of the expected error. Any other error is raised."""
    return failure_of(
        lambda: dropout(server, tree, rows, null), kind, otherwise="the null embedding was accepted"
    ).message


@pytest.mark.fails_on_stock(
    "AttributeError",
    "^'PyramidDiTForVideoGeneration' object has no attribute 'null_text_embeds'$",
    at="get_text_embeddings",
)
def test_bare_instance(tree, server):
    """It says how to get a null embedding; given one, in either shape, row 1 holds it and no other row changes."""
    rows, null = [features(seed) for seed in range(4)], features(9)
    assert "--null_only" in refusal(server, tree, rows, None, "RuntimeError")
    for given in (null, {key: value[None] for key, value in null.items()}):
        result, _ = dropout(server, tree, rows, given)
        assert differing(result, text_of([rows[0], null, *rows[2:]])) == []


@pytest.mark.fails_on_stock("AssertionError", "the null embedding was accepted")
def test_misfit_is_refused(tree, server):
    """A null embedding of one token is refused with both shapes, and not broadcast."""
    message = refusal(server, tree, [features(seed) for seed in range(4)], features(9, length=1), "AssertionError")
    assert "(1, 4096)" in message
    assert "(128, 4096)" in message


@pytest.mark.fails_on_stock("AssertionError", "the loader's batch was overwritten")
def test_loader_keeps_its_captions(tree, server):
    """The loader's own tensors are as they were."""
    rows = [features(seed) for seed in range(4)]
    _, afterwards = dropout(server, tree, rows, features(9))
    assert differing(afterwards, text_of(rows)) == [], "the loader's batch was overwritten"


@pytest.mark.fails_on_stock("AssertionError", "a caption was dropped at a rate of 0")
def test_rate_of_zero_drops_nothing(tree, server, flux):
    """On a draw of exactly 0, every row keeps its caption."""
    assert 0 in torch.rand(4, generator=torch.Generator().manual_seed(ZERO_SEED))
    *rows, null = (features(seed, TEXT_WIDTH, POOLED_WIDTH) for seed in range(5))
    batch = {"video": torch.zeros(4, 16, 2, 48, 80), "text": text_of(rows), "identifier": ["video"] * 4}
    (given,) = server.run(forked.model_input, flux.model, flux.model_name, batch, ZERO_SEED, 0.0, null, folder=tree)
    assert differing(given, text_of(rows)) == [], "a caption was dropped at a rate of 0"
