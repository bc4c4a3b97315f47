"""The proofs for unconditional generation, beyond those that it shares with the other examples."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import others_forked
from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("unconditional")
@fails("assert None is True")
def test_the_repository_is_private(forked, script):
    """The Hub is asked for a private repository with the flag, and for the account's default without."""
    job = scenarios_of(script)["hub"]
    assert forked(others_forked.privacy, job, "--hub_private_repo") is True
    assert forked(others_forked.privacy, job) is None


@pytest.mark.scripts("unconditional")
@fails("does not get these as they look: CMYK")
def test_precise_pictures_look_as_they_do(cell):
    """With --preserve_input_precision, each format is trained on as it looks."""
    assert_no(cell("formats+16"), "wrong_looks")
