"""The proofs for VQGAN, beyond those that it shares with the other examples."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import others_forked
from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("vqgan")
@fails("also trained by the other rank")
def test_two_ranks_share_the_images(cell):
    """Each rank trains on its own half, and both get the same gradients."""
    assert_no(cell("ranks", seeded=True), "doubled", "unused", "unshared")


@pytest.mark.scripts("vqgan")
@fails("in a row", behind=["shared-loader"])
def test_the_turns_alternate(forked, script):
    """With three updates in an epoch, the two optimizers still take turns."""
    job = scenarios_of(script)["seed"]._replace(images=3)
    turns = forked(others_forked.turns, job)
    assert turns == [0, 1] * 3, f"one steps twice in a row: {turns}"


@pytest.mark.scripts("vqgan")
@fails("of the rate, not", behind=["shared-loader", "even-turns"])
def test_each_schedule_ends_with_the_run(cell):
    """The autoencoder's rate falls over its own steps, on one rank and, in a run of epochs, on two."""
    assert_no(cell("seed"), "wrong_rate")
    assert_no(cell("res+r", alone=True), "wrong_rate")


@pytest.mark.scripts("vqgan")
@fails("not 'NoneType'")
def test_a_first_run_starts_with_latest(cell):
    """It trains from its first step."""
    assert_no(cell("fresh"), "stuck")


@pytest.mark.scripts("vqgan")
@fails("'NoneType' object is not iterable")
def test_a_run_without_validation_images_ends(cell):
    """It goes on, and with images it validates as before."""
    assert_no(cell("val+none"), "stuck")
    assert_no(cell("valid"), "other_weights", "lost")


@pytest.mark.scripts("vqgan")
@fails("are not uploaded")
def test_the_model_is_uploaded(cell):
    """The upload holds the weights."""
    assert_no(cell("hub"), "not_uploaded")


@pytest.mark.scripts("vqgan")
@fails(r"assert [1-9]\d* == 0")
def test_the_perceptual_network_is_frozen(forked, cell, script):
    """None of its weights gets a gradient, and the autoencoder still learns."""
    assert forked(others_forked.gradients_of_the_perceiver, scenarios_of(script)["seed"]) == 0
    assert_no(cell("seed"), "stuck", "without_gradient")
