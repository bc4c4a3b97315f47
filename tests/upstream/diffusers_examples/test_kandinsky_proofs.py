"""The proofs for Kandinsky 2.2, beyond those that it shares with the other examples."""

import shutil

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import others_forked
from tests.upstream.diffusers_examples.asserts import assert_each_import_is_used, assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("lora_decoder")
@fails("unexpected keyword argument 'hidden_size'")
def test_the_lora_is_trained_and_loads(cell, tree, script):
    """It loads at its strength, two ranks share its gradients, and in float16 each picture is drawn with it."""
    assert_no(cell("rank"), "stuck", "wrong_adapter", "lost")
    assert_no(cell("ranks"), "unshared")
    assert_no(cell("fp16", reference=None), "stuck", "wrong_pictures")
    assert_each_import_is_used(tree / script)


@pytest.mark.scripts("lora_prior")
@fails("`prompt` has to be of type")
def test_a_run_without_a_prompt_ends(cell):
    """It ends on one rank and on two, and its output is the trained LoRA."""
    assert_no(cell("rank"), "lost")
    assert_no(cell("ranks"), "unshared")


@pytest.mark.scripts("lora_decoder")
@fails("assert False")
def test_the_blocks_are_computed_again(forked, script):
    """The UNet checkpoints its blocks with the flag, and not without."""
    plain = scenarios_of(script)["plain"]
    assert forked(others_forked.is_checkpointing, plain, "--gradient_checkpointing")
    assert not forked(others_forked.is_checkpointing, plain)


@pytest.mark.scripts("image_prior")
@fails("Expected to have finished reduction")
def test_two_ranks_train_one_prior(cell):
    """Both ranks get the same gradients, from their own images."""
    assert_no(cell("ranks"), "unshared", "doubled", "mispaired")


@pytest.mark.scripts("image_decoder")
@fails("but only .* were passed", "ValueError")
def test_the_named_prior_is_loaded(forked, auditor, tree, script, tmp_path):
    """Beside a decoder without a model card, each validation has the prior that the flag names."""
    flags = auditor.subject(tree / script).model_flags
    decoder = shutil.copytree(flags["--pretrained_decoder_model_name_or_path"], tmp_path / "decoder")
    (decoder / "README.md").write_text("")
    job = scenarios_of(script)["valid"]
    priors = forked(others_forked.priors_in_validation, job, "--pretrained_decoder_model_name_or_path", decoder)
    assert priors == {str(flags["--pretrained_prior_model_name_or_path"])}
