"""The proofs that training follows its pipeline, and that neither a cache nor a validation changes it."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples.asserts import assert_no, fails
from tests.upstream.diffusers_examples.details_forked import instructions_of_validation

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("sana")
@fails("disagree on the embedding of the caption")
def test_sana_gets_its_instruction(cell, forked, script):
    """By default, and with an instruction of one's own, the caption's embedding is that of the pipeline."""
    assert_no(cell("infer"), "unlike_inference")
    assert_no(cell("infer", switches=("--complex_human_instruction=Draw this:",)), "unlike_inference")
    two_lines = "--complex_human_instruction=Draw\nthis:"
    given = forked(instructions_of_validation, scenarios_of(script)["valid"], two_lines)
    assert given == [["Draw", "this:"]] * 2, "validation, after the epoch and at the end, gets another instruction"


@pytest.mark.scripts("lora_sd3")
@fails("disagree on .*the default of --max_sequence_length")
def test_the_default_length_is_the_pipelines(cell):
    """The script's default is the pipeline's, and for one length both give the same embedding."""
    assert_no(cell("infer"), "unlike_inference")


@pytest.mark.scripts("dreambooth_flux")
@fails("disagree on the embedding of the caption", behind=["encoder-prompts", "encoder-device"])
def test_a_trained_encoder_keeps_the_length(cell):
    """With --train_text_encoder and one prompt, T5 gets --max_sequence_length tokens, also for the class prompt."""
    assert_no(cell("infer", switches=("--train_text_encoder",)), "unlike_inference")
    assert_no(cell("enc", prior=True), "mispaired")


@pytest.mark.scripts("to_image_sdxl")
@fails("not those of the first run")
def test_a_cache_changes_no_weight(cell):
    """The run that finds the cache has the weights of the run that filled it, bit for bit."""
    assert_no(cell("cached"), "other_weights")


@pytest.mark.scripts("dreambooth_lora")
@fails("not those of a run that does not validate", behind=["validation-runs", "final-validation"])
def test_validation_has_no_lora_dropout(cell):
    """With --lora_dropout, a run that validates has the weights of one that does not, bit for bit."""
    assert_no(cell("val+lora"), "other_weights")


@pytest.mark.scripts("to_image_lora")
@fails("the loss does not ask for epsilon")
def test_a_lora_keeps_its_prediction_type(cell):
    """With the scheduler that lies in the output, the pipeline assumes what the loss asked for."""
    assert_no(cell("infer+v"), "wrong_target")
