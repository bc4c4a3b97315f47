from functools import partial

import pytest

from diffmend_plugins.caption_dropout import caption_dropout_mask_for_samples
from tests.upstream.pyramid_flow import forked

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.fails_on_stock(
    "AssertionError", "other draws changed the dropped rows", behind=["load-null", "extract-null", "assemble-text"]
)
def test_other_draws_do_not_change_the_dropped_rows(tree, workspace_for):
    """The plugin's rows are dropped: with other draws, with the encoder, and on two ranks as with two micro-steps."""
    workspace = workspace_for(tree, "pyramid_flux")

    def dropped(*flags, draws=0, ranks=1):
        job = partial(forked.train_with_other_draws, draws=draws)
        _, picked = workspace.train("--cfg_rate", 0.5, "--iters_per_epoch", 2, *flags, ranks=ranks, job=job)
        return [row for step in zip(*picked) for rows in step for row in rows]

    assert dropped() == dropped(draws=3), "other draws changed the dropped rows"
    expected = caption_dropout_mask_for_samples(0.5, range(16), base_seed=42).tolist()
    assert dropped("--load_text_encoder", "--gradient_accumulation_steps", 2) == expected
    assert dropped(ranks=2) == expected
