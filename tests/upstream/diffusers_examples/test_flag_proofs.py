"""The proofs about flags that crash alone, or do nothing."""

from importlib.util import find_spec

import pytest
from PIL import Image

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.forked import train
from diffmend_plugins.audit.scenarios import ENCODER
from diffmend_plugins.audit.single_flags import unread_flags
from diffmend_plugins.tracer.run_log import FP16_FILES, Run
from tests.upstream.diffusers_examples.asserts import assert_no, fails
from tests.upstream.diffusers_examples.runs_forked import (
    dtypes_at_steps,
    first_pixels,
    logged_to_two_trackers,
    revisions_of_parts,
    tracked_settings,
    variants_of_pipelines,
)

pytestmark = pytest.mark.target("diffusers", one_pin=True)


def given_unread_flag(auditor, script, trees):
    """The job with the first flag of the stock script that nothing reads. Those that name a model have other fixes."""
    stock = auditor.subject(trees.stock / script)
    unread = unread_flags(stock.script, stock.options)
    flags = [flag for flag in unread if not flag.endswith(("name", "path", "variant"))]
    flags = flags or ["--resolution"]  # which Kandinsky's prior reads for its model card alone
    is_switch = stock.options[flags[0]] is False
    run = Run((flags[0] if is_switch else f"{flags[0]}=7",), must_act=flags[0])
    return flags, scenarios_of(script)["flags"]._replace(run=run, reference=Run(), each_flag=False)


@pytest.mark.scripts("sana")
@fails("the script does not say so")
def test_an_idle_flag_is_said_to_be_ignored(auditor, tree, script, trees):
    """A run that gets such a flag names it, and the script has no other that it passes over."""
    flags, job = given_unread_flag(auditor, script, trees)
    subject = auditor.subject(tree / script)
    assert_no(auditor.cell(subject, job), "ignored_flags")
    assert set(flags).isdisjoint(unread_flags(subject.script, subject.options))


@pytest.mark.scripts("controlnet_sdxl")
@fails("^ok\\b(?!,)", behind=["frozen-unet"])
def test_another_tokenizer_is_refused(cell, script):
    """The run stops at start-up, and says where the tokenizer belongs."""
    flag = "--pretrained_tokenizer_4_name_or_path" if "qwen" in script else "--tokenizer_name"
    text = cell("hub", run=Run((f"{flag}=mine",), may_refuse=flag))["text"]
    assert text.endswith("into the base model's folder."), text


@pytest.mark.scripts("sdxl_advanced")
@fails("the model card are not uploaded")
def test_the_model_card_is_uploaded(cell):
    """The upload holds README.md and the weights."""
    assert_no(cell("hub"), "not_uploaded")


@pytest.mark.skipif(not find_spec("prodigyopt"), reason="needs prodigyopt")
@pytest.mark.scripts("sd15_advanced")
@fails("Setting different lr values")
def test_prodigy_trains_new_tokens(cell):
    """The LoRA and the tokens both move."""
    assert_no(cell("prodigy+ti"), "stuck", "without_gradient")


@pytest.mark.scripts("to_image_lora")
@fails("cannot access local variable 'images'|referenced before assignment|not subscriptable|no attribute 'save'")
def test_a_run_without_validation_is_uploaded(cell):
    """The upload holds README.md and the weights."""
    assert_no(cell("hub"), "not_uploaded")


@pytest.mark.scripts("flux_advanced")
@fails("You must initialize the accelerate state")
def test_a_needless_flag_is_warned_of(cell):
    """With any of four such flags, each step gives the weights of a run without them."""
    needless = Run(("--enable_t5_ti", "--class_prompt=toy", "--class_data_dir=toys"), "a run without them")
    assert_no(cell("seed", run=needless), "other_weights")
    concept = ("--train_text_encoder_ti", "--initializer_concept=toy")
    counted = Run((*concept, "--num_new_tokens_per_abstraction=2"), "a run without that number")
    assert_no(cell("seed", run=counted, reference=Run(concept)), "other_weights")


@pytest.mark.scripts("dreambooth_lora")
@fails("'list' object has no attribute 'to'")
def test_the_attention_mask_is_used(cell):
    """A batch of two trains, and gets other weights than without the mask."""
    flag = "--text_encoder_use_attention_mask"
    assert_no(cell("seed", run=Run((flag,), must_act=flag), batch=2), "ignored_flags", "stuck")


@pytest.mark.scripts("dreambooth_lora")
@fails("the token is in logs", behind=["epoch-schedule"])
def test_the_hub_token_is_in_no_file(forked, script, tmp_path):
    """TensorBoard's files hold the run's other settings, and no file of the output holds the token."""
    output = tmp_path / "out"
    flags = ["--hub_token=made-up-token", "--report_to=tensorboard", "--output_dir", output]
    forked(train, scenarios_of(script)["plain"]._replace(batch=1), *flags)
    files = {file.relative_to(output): file.read_bytes() for file in output.rglob("*") if file.is_file()}
    assert any(b"learning_rate" in data for name, data in files.items() if name.parts[0] == "logs")
    for name, data in files.items():
        assert b"made-up-token" not in data, f"the token is in {name}"


@pytest.mark.parametrize("script", ["examples/dreambooth/train_dreambooth_lora_sana.py"])
def test_the_settings_are_ones_that_tensorboard_takes(forked, script):
    """It refuses a list, which the tensorboardX of these tests would let through."""
    settings = forked(tracked_settings, scenarios_of(script)["plain"]._replace(batch=1))
    assert "complex_human_instruction" in settings
    assert [name for name, value in settings.items() if isinstance(value, list)] == []


@pytest.mark.scripts("sana")
@fails("the script takes False for True")
def test_a_switch_of_prodigy_can_be_turned_off(cell):
    """Each of the three is false after =False."""
    names = ("decouple", "use_bias_correction", "safeguard_warmup")
    assert_no(cell("hub", run=Run(tuple(f"--prodigy_{name}=False" for name in names))), "ignored_flags")


@pytest.mark.scripts("dreambooth_flux")
@fails("resized in another way")
def test_class_images_are_resized_as_asked(forked, script, tmp_path):
    """One picture reaches the VAE alike as an instance image and as a class image."""
    folder = tmp_path / "noise"
    folder.mkdir()
    Image.effect_noise((100, 100), 64).save(folder / "0.png")
    both = ("--instance_data_dir", folder, "--class_data_dir", folder, "--num_class_images=1")
    instance, of_class = forked(first_pixels, scenarios_of(script)["prior1"], *both)
    assert instance.equal(of_class), "the class image is resized in another way"


@pytest.mark.scripts("lora_sd3")
@fails("torch.float32")
def test_a_checkpoint_leaves_the_model_in_its_precision(forked, script):
    """The frozen weights are in float16 before and after a checkpoint."""
    flags = ("--mixed_precision=fp16", "--upcast_before_saving", "--checkpointing_steps=1", "--max_train_steps=2")
    assert forked(dtypes_at_steps, scenarios_of(script)["plain"], *flags) == ["torch.float16"] * 2


@pytest.mark.scripts("t2i_adapter_sdxl")
@fails("assert \\d+ == 0")
def test_each_tracker_gets_the_pictures(forked, script):
    """The second of two trackers gets as many as the first, and the model card gets them too."""
    (first, second), uploaded = forked(logged_to_two_trackers, scenarios_of(script)["valid"], "--push_to_hub")
    assert first > 0
    assert first == second
    assert "images_0.png" in uploaded or "distill" in script  # which makes no model card


@pytest.mark.scripts("train_text_to_image")
@fails("unexpected keyword argument 'message'")
def test_a_named_revision_is_trained(cell):
    """With either flag, a local model gets the weights of a run without it."""
    for flag in ("--revision=main", "--non_ema_revision=main"):
        assert_no(cell("seed", run=Run((flag,), like="a run without the flag")), "other_weights", "stuck")


def from_a_variant(cell, *switches):
    """The model has the files of its variant alone."""
    run = Run(("--variant=fp16", *switches), "a run on the default files", base=FP16_FILES)
    return cell("seed", run=run, reference=Run(switches))


@pytest.mark.scripts("textual_inversion_sdxl")
@fails("no file named .*fp16-files", behind=["validation-runs", "final-pipeline"])
def test_a_variant_is_loaded_whole(cell, script):
    """The run validates and ends, with the weights that the same model gives under its default names."""
    validation = scenarios_of(script)["flags"].run.switches
    assert_no(from_a_variant(cell, *validation), "other_weights", "stuck")


@pytest.mark.scripts("dreambooth_flux")
@fails("no file named", behind=["encoder-device", "encoder-prompts"])
def test_a_variant_is_saved_with_its_trained_encoder(cell):
    """The saved pipeline has the weights that the same model gives under its default names."""
    assert_no(from_a_variant(cell, ENCODER), "other_weights", "stuck")


@pytest.mark.scripts("textual_inversion")
@fails("None")
def test_the_saved_pipeline_is_that_of_the_variant(forked, script):
    """The last load, which brings a real model's safety checker, asks for the variant at the named revision."""
    flags = ("--save_as_full_pipeline", "--variant=fp16", "--revision=main")
    assert forked(variants_of_pipelines, scenarios_of(script)["plain"], *flags) == [("fp16", "main")]


@pytest.mark.scripts("textual_inversion_sdxl")
@fails("from the default branch: .*scheduler", behind=["model-revision"])
def test_each_part_is_that_of_the_revision(forked, script):
    """The scheduler and every tokenizer are asked for at the named revision."""
    asked = forked(revisions_of_parts, scenarios_of(script)["plain"], "--revision=other")
    unnamed = sorted(part for part, revision in asked if revision != "other")
    assert not unnamed, f"from the default branch: {unnamed}"
    assert ("scheduler", "other") in asked


@pytest.mark.scripts("lora_sdxl")
@fails("from the default branch: .*scheduler")
def test_the_edm_scheduler_is_that_of_the_revision(forked, script):
    """With --do_edm_style_training, another class of scheduler is loaded, at the named revision too."""
    asked = forked(revisions_of_parts, scenarios_of(script)["plain"], "--revision=other", "--do_edm_style_training")
    assert ("scheduler", None) not in asked, "from the default branch: the scheduler"
    assert ("scheduler", "other") in asked


@pytest.mark.scripts("textual_inversion_sdxl")
@fails("None")
def test_the_saved_pipeline_is_that_of_the_revision(forked, script):
    """The last load, which brings the scheduler that is saved, asks for the named revision."""
    flags = ("--save_as_full_pipeline", "--revision=other", "--train_batch_size=1")
    loads = forked(variants_of_pipelines, scenarios_of(script)["plain"], *flags)
    assert [revision for _, revision in loads] == ["other"]


@pytest.mark.scripts("cogvideox_lora", "pix2pix_sdxl")
@fails("Caught \\w+ in DataLoader worker process 0")
def test_workers_change_no_weight(cell):
    """With --dataloader_num_workers, each step gives the weights of a run without it."""
    assert_no(cell("seed", run=Run(("--dataloader_num_workers=1",), "a run without workers")), "other_weights")
