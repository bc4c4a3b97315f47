"""The proof about what else lies in the output folder."""

import pytest

from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("to_image_lora")
@fails("list index out of range|invalid literal for int")
def test_an_untidy_folder_is_resumed(cell):
    """The run goes on from the last whole checkpoint, and its limit deletes nothing that is no checkpoint."""
    assert_no(cell("untidy"), "other_weights")
