"""The fix of black images on the released SDXL VAE, and the fixes that depend on tokenising on T5's own tokenizer.

The denoisers and the text encoders are still tiny, with random weights.
"""

import shutil

import pytest
from safetensors.torch import load_file

from diffmend_plugins import vae_selftest
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.upstream import released_models
from tests.upstream.diffusers_examples import real_forked, sdxl_forked, test_job_proofs
from tests.upstream.diffusers_examples.test_sdxl_proofs import COMMON, FLAGS, IN_MAIN, assert_float32_decodes

pytestmark = pytest.mark.target("diffusers", one_pin=True)
FLUX = "examples/advanced_diffusion_training/train_dreambooth_lora_flux_advanced.py"


def test_the_self_test_finds_both_overflows(tmp_path, capsys):
    assert vae_selftest.main([str(released_models.sdxl_vae()), "--out", str(tmp_path / "out.png")]) == 1
    *_, encoder, decoder, remedy = capsys.readouterr().out.splitlines()
    assert encoder.startswith("In float16 the encoder overflows")
    assert decoder.startswith("In float16 the decoder overflows")
    assert remedy.startswith("Load this VAE in float32 or bfloat16,")


@pytest.mark.parametrize("path", ["examples/dreambooth/train_dreambooth_lora_sdxl.py", IN_MAIN])
def test_black_images_become_the_float32_decode(server_for, trees, tmp_path, path):
    """There is one script for each of the two patches."""
    server, model = server_for(trees.stock), tmp_path / "model"
    server.run(sdxl_forked.prepare, tmp_path, folder=tmp_path)
    shutil.rmtree(model / "vae")
    (model / "vae").symlink_to(released_models.sdxl_vae())

    def images_of(tree, output):
        flags = [*COMMON.split(), *FLAGS[path].split(), "--output_dir", output]
        return server.run(real_forked.validate, str(tree / path), flags, model, folder=tmp_path)[0]

    with pytest.raises(AssertionError, match=r"^[1-9]\d* of \d+ validation images are black"):
        assert_float32_decodes(images_of(trees.stock, "stock"))
    assert_float32_decodes(images_of(trees.patched, "patched"))


@pytest.fixture
def flux(auditor, trees, tmp_path):
    """Makes the advanced Flux script's subject, patched but for some fixes, on a model with the real tokenizer."""
    model = shutil.copytree(auditor.subject(trees.stock / FLUX).model, tmp_path / "model")
    auditor.server.run(real_forked.put_in_tokenizer, model, released_models.t5_tokenizer(), folder=tmp_path)

    def make(without=None):
        others = [each.patch.name for each in trees.plan.outcomes if each.patch.name != without]
        subject = auditor.subject((trees.with_just(others) if without else trees.patched) / FLUX)
        flags = {**subject.model_flags, "--pretrained_model_name_or_path": model}
        return subject._replace(model=model, model_flags=flags)

    return make


def cell_of(auditor, subject):
    return lambda scenario, **changes: auditor.cell(subject, SCENARIOS[scenario]._replace(**changes))


def test_prompts_are_tokenized_as_at_inference(auditor, flux):
    proof = test_job_proofs.test_prompts_are_tokenized_as_at_inference
    with pytest.raises(AssertionError, match="disagree on the embedding of the caption"):
        proof(cell_of(auditor, flux(without="special-tokens")))
    proof(cell_of(auditor, flux()))


def test_t5s_tokens_are_resumed(auditor, flux):
    proof = test_job_proofs.test_learned_tokens_are_resumed
    with pytest.raises(AssertionError, match="not those of a run that never stopped"):
        proof(cell_of(auditor, flux(without="resume-tokens")), FLUX)
    proof(cell_of(auditor, flux()), FLUX)


def test_the_last_validation_looks_up_t5s_learned_tokens(auditor, flux, tmp_path):
    """The released table has 28 rows more than the tokenizer has words, so new tokens shrink it."""

    def is_each_looked_up(subject):
        scenario = SCENARIOS["plain"]._replace(switches=("--train_text_encoder_ti", "--enable_t5_ti"))
        with auditor.prepared(subject, scenario, epochs=1) as (_, flags, output):
            flags += ["--validation_prompt", "a TOK", "--num_validation_images", 1]
            arguments = (real_forked.last_input_of_t5, str(subject.script), flags, auditor.scratch)
            (vectors,) = auditor.server.run(*arguments, folder=tmp_path)
            (saved,) = output.glob("*_emb.safetensors")
            return [bool((vectors == token).all(-1).any()) for token in load_file(saved)["t5"]]

    assert is_each_looked_up(flux(without="validation-tokens")) == [False, False]
    assert is_each_looked_up(flux()) == [True, True]
