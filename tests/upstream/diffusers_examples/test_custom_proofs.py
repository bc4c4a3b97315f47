"""The proofs for Custom Diffusion."""

import pytest

from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("diffusion")
@fails("get another gradient on each rank")
def test_two_ranks_share_their_gradients(cell):
    """Keys, values and the new token get the same gradient on both ranks."""
    assert_no(cell("ranks"), "unshared", "doubled")


@pytest.mark.scripts("diffusion")
@fails("a step takes 1 of the 2 batches")
def test_an_update_has_its_batches(cell):
    """Each update takes two batches, at the rate that the schedule has for it."""
    assert_no(cell("resume", alone=True), "wrong_batches", "wrong_rate")


@pytest.mark.scripts("diffusion")
@fails("'NoneType' object is not iterable", behind=["encoder-cast"])
def test_a_run_without_a_token_is_saved(cell):
    """The output holds each trained key and value."""
    assert_no(cell("no-token"), "stuck", "lost")


@pytest.mark.scripts("diffusion")
@fails("a part of the trained weights is in bfloat16", leaves=["no-modifier"])
def test_the_token_stays_in_float32(cell):
    """Under bfloat16, every trained weight is in float32, and moves."""
    assert_no(cell("bf16", alone=True), "stuck")


@pytest.mark.scripts("diffusion")
@fails("same dtype|should be the same")
def test_half_precision_trains_and_validates(cell):
    """In float16 all of cross-attention moves, and validation changes no weight."""
    assert_no(cell("attention16"), "stuck")
    assert_no(cell("fp16"), "stuck", "other_weights")


@pytest.mark.scripts("diffusion")
@fails("a picture is drawn without the trained weights")
def test_the_last_validation_has_the_trained_keys(cell):
    """Each picture is drawn with the weights of its step."""
    assert_no(cell("valid", reference=None), "wrong_pictures")
