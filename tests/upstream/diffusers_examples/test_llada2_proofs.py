"""The proofs for LLaDA2."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import others_forked
from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("llada2")
@fails("2 of 4 batches")
def test_each_batch_has_its_own_masks(forked, script):
    """Two batches of one update have other seeds, and a run that does not accumulate has those that it had."""
    job = scenarios_of(script)["seed"]
    seeds = forked(others_forked.mask_seeds, job._replace(accumulation=2))
    assert len(set(seeds)) == 4, f"{len(set(seeds))} of {len(seeds)} batches have masks of their own"
    assert forked(others_forked.mask_seeds, job) == [0, 1, 2, 3]


@pytest.mark.scripts("llada2")
@fails("of the rate, not")
def test_two_ranks_make_all_steps_at_their_rates(cell):
    """A linear run of 6 has 0, 0.5, 1, 0.75, 0.5 and 0.25 of the peak rate."""
    assert_no(cell("r+rate"), "wrong_rate", "unshared")
