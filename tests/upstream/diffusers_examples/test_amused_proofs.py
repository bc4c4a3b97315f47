"""The proofs for aMUSEd, beyond those that it shares with the other examples."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import others_forked, runs_forked
from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("amused")
@fails("encoder_hidden_states")
def test_captions_are_dropped_at_their_rate(cell, forked, script):
    """A quarter of the rows have the empty text, from a table and from one image, whose trained encoder makes each step."""
    assert_no(cell("dropout"), "wrong_dropout", "mispaired")
    job = scenarios_of(script)["seed"]
    flags = ["--max_train_steps", 40, "--cond_dropout_prob", 0.25]
    assert 3 < forked(others_forked.empty_prompts_of_one_image, job, *flags) < 18
    assert forked(others_forked.empty_prompts_of_one_image, job, "--train_text_encoder") == 0


@pytest.mark.scripts("amused")
@fails("is invalid for input of size")
def test_a_split_batch_gives_the_same_weights(cell):
    """Each step gives the weights of a run that encodes whole batches."""
    assert_no(cell("split"), "other_weights")


@pytest.mark.scripts("amused")
@fails("pass only one of `prompt`")
def test_validation_needs_no_prompt_and_changes_no_weight(cell, forked, script):
    """Without a prompt the run goes on. With one, each tracker gets pictures, and the weights stay as they are."""
    assert_no(cell("val+none"), "stuck")
    assert_no(cell("valid"), "wrong_pictures", "other_weights")
    assert_no(cell("valid", switches=("--validation_prompts=a toy", "--report_to=wandb")), "wrong_pictures")
    settings = forked(runs_forked.tracked_settings, scenarios_of(script)["seed"], "--validation_prompts", "a toy")
    assert settings["validation_prompts"] == "['a toy']"  # TensorBoard refuses a list


@pytest.mark.scripts("amused")
@fails("one process calls the wrapper")
def test_two_ranks_validate_a_trained_encoder(auditor, tree, script, cell, tmp_path):
    """The pipeline has the encoder itself, and draws from both trained models."""
    subject, job = auditor.subject(tree / script), scenarios_of(script)["val+enc"]._replace(ranks=2, images=4)
    with auditor.prepared(subject, job) as (_, flags, _):
        arguments = (str(subject.script), flags, tmp_path.parent)
        auditor.server.run(others_forked.validate_without_wrapper, *arguments, folder=tmp_path, ranks=2)
    assert_no(cell("val+enc", ranks=2, images=4, reference=None), "wrong_pictures", "unshared")


@pytest.mark.scripts("amused")
@fails("not found in the base model", behind=["saved-parts", "lora-alpha"])
def test_the_text_encoders_lora_is_all_that_it_learns(cell):
    """Each trained weight is in the output, and loads at its strength."""
    assert_no(cell("lora+enc"), "stuck", "lost", "wrong_adapter")


@pytest.mark.scripts("amused")
@fails("unexpected save model", behind=["resume-position"])
def test_each_trained_part_is_resumed(cell):
    """With a text encoder, LoRAs or an average, each step gives the unbroken run's weights."""
    for name in ("res+enc", "res+lora", "res+ema"):
        assert_no(cell(name), "other_weights")


@pytest.mark.scripts("amused")
@fails("trained tensors are not in the output")
def test_the_output_has_each_trained_part(cell):
    """The output gives a pipeline the trained text encoder, and the LoRA."""
    assert_no(cell("val+enc", switches=("--train_text_encoder",), reference=None), "lost")
    assert_no(cell("lora"), "lost")


@pytest.mark.scripts("amused")
@fails("at 0.5 times its trained strength", behind=["saved-parts"])
def test_the_lora_of_amused_has_its_strength(cell):
    """With the default alpha, it loads at twice the strength of one without."""
    assert_no(cell("lora"), "wrong_adapter")


@pytest.mark.scripts("amused")
@fails("times --max_grad_norm")
def test_both_models_are_clipped(cell):
    """The gradient of both together is as long as the flag says."""
    assert_no(cell("clip+enc"), "wrong_norm")


@pytest.mark.scripts("amused")
@fails("unexpected keyword argument 'encoder_hidden_states'")
def test_checkpointing_changes_no_weight(cell):
    """Each step gives the weights of a run that keeps its activations."""
    assert_no(cell("seed", switches=("--gradient_checkpointing",)), "other_weights")


@pytest.mark.scripts("amused")
@fails("doesn't match the broadcast shape")
def test_the_average_of_a_lora_is_resumed(cell):
    """The run saves the averaged LoRA of one that never stopped."""
    assert_no(cell("res+lora+ema"), "other_weights")
