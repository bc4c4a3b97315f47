"""The proofs about the pictures and rows that reach the model."""

import re

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.tracer.data import VALIDATION_GREY
from tests.upstream.diffusers_examples.asserts import assert_no, fails
from tests.upstream.diffusers_examples.details_forked import grey_from_an_address

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("dreambooth_lora", "train_controlnet")
@fails(
    "does not get these as they look: 16-bit image",
    behind=["split-weights", "repeat-once", "prompt-rows", "short-batch", "clip-skip", "join-prompts"],
)
def test_each_format_is_trained_on_as_it_looks(cell, script):
    """Images, class images and sources reach the model with their greys, upright, and white where transparent."""
    assert_no(cell("formats"), "wrong_looks")
    if "kontext" in script:  # which takes class images or sources, but not both
        assert_no(cell("formats+src"), "wrong_looks")


@pytest.mark.scripts("pix2pix")
@fails("16-bit validation image", behind=["final-pipeline", "validation-runs", "source-images"])
def test_validation_gets_its_picture_as_it_looks(cell, forked, script):
    """A 16-bit picture that validation starts from reaches the model with its greys."""
    assert_no(cell("formats+val"), "wrong_looks")
    if "pix2pix_sdxl" in script:  # which opens an address in another way than a file
        assert forked(grey_from_an_address, scenarios_of(script)["formats+val"]) == VALIDATION_GREY


@pytest.mark.scripts("pix2pix")
@fails("the picture is squashed")
def test_a_tall_picture_is_not_squashed(cell):
    """The model gets a square of it, and the same square of its source."""
    assert_no(cell("crop"), "wrong_crop")


@pytest.mark.scripts("to_image_sdxl")
@fails("crash at line")
def test_a_row_without_a_caption_is_named(cell):
    """The run stops at start-up, with the row's number and its file."""
    assert re.search(r"refuses: Row 1 .*instance1.png.* has no 'text'", (text := cell("no-caption")["text"])), text


@pytest.mark.scripts("train_controlnet")
@fails("no attribute 'convert'")
def test_a_column_of_file_names_is_named(cell):
    """The run stops at start-up, and says how to name the column."""
    assert (text := cell("file-names")["text"]).endswith("Name it 'source_file_name'."), text


@pytest.mark.scripts("to_image_lora")
@fails("also trained by the other rank", behind=["no-seed", "wrapped-dtype", "prior-statistics"])
def test_ranks_pick_the_same_rows(cell):
    """With --max_train_samples and no seed, each image goes to one rank in each epoch."""
    assert_no(cell("r+samples"), "unused", "doubled")
