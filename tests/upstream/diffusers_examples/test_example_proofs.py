"""The proofs for ControlNet, text-to-image and the other families. Each asks `audit` about one kind of fault."""

import shutil
from contextlib import closing

import pytest

from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.harness.forkserver import is_gpu_real
from tests.upstream.diffusers_examples import details_forked, resume_forked
from tests.upstream.diffusers_examples.asserts import UNSCALE, assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)
RESUMED, RESUMING = (
    "not those of a run that never stopped",
    ["resume-position", "resume-weights", "adapter-checkpoint"],
)
TYPES = "Input type|have the same dtype|should be the same"


@pytest.mark.scripts("to_image_lora")
@fails(RESUMED, behind=RESUMING)
def test_a_checkpoint_is_found_by_its_path(cell):
    """The run goes on from the checkpoint that was named, though --output_dir has one of that name."""
    assert_no(cell("path"), "other_weights")


@pytest.mark.scripts("pix2pix")
@fails(
    f"{RESUMED}|control_type",
    behind=["resume-weights", "accumulate-once", "shared-loader", "even-turns"],
    leaves=["adapter-checkpoint"],
)
def test_a_resumed_run_is_the_unbroken_one(cell):
    """Resumed in the middle of an epoch, each step gives the unbroken run's weights, bit for bit."""
    assert_no(cell("resume"), "other_weights")


@pytest.mark.scripts("control_flux")
@fails(RESUMED, behind=["resume-position"])
def test_a_resumed_transformer_has_its_weights(cell):
    """Each step gives the unbroken run's weights, bit for bit."""
    assert_no(cell("resume"), "other_weights")


@pytest.mark.scripts("adapter_sdxl")
@fails("no attribute 'control_type'")
def test_an_adapter_is_resumed(cell):
    """Each step gives the unbroken run's weights, bit for bit."""
    assert_no(cell("resume"), "other_weights")


@pytest.mark.scripts("to_image_lora")
@fails(UNSCALE)
def test_a_lora_stays_in_float32(cell):
    """With float16 from the launcher, the weights are in float32, and are those that the script's own flag gives."""
    assert_no(cell("launch16"), "stuck", "other_weights")


@pytest.mark.scripts("inversion")
@fails(f"not those of a run with the flag|{UNSCALE}", behind=["table-dtype", "inversion-vae"])
def test_the_launcher_sets_the_precision(cell):
    """Float16 from the launcher gives the weights of float16 from the flag."""
    assert_no(cell("launch16"), "stuck", "other_weights")


@pytest.mark.scripts("inversion_sdxl")
@fails(UNSCALE, leaves=["launcher-precision"])
def test_both_tables_are_in_float32(cell, forked, script):
    """Both move in float32, under float16 with validation and a VAE that overflows, and under bfloat16."""
    assert_no(cell("fp16"), "stuck", "other_weights", "wrong_pictures")
    assert_no(cell("readme"), "stuck")
    trained = forked(details_forked.trained_in_second_encoder, scenarios_of(script)["plain"])
    assert trained == ["text_model.embeddings.token_embedding.weight"]


@pytest.mark.scripts("inversion_sdxl")
@fails("no optimizer of torch made a step", behind=["table-dtype"])
def test_tokens_are_trained_beside_a_vae_that_overflows(cell):
    """Under float16, each step moves the tokens, as it does in a run that does not validate."""
    assert_no(cell("fp16"), "stuck", "other_weights", "wrong_pictures")


@pytest.mark.scripts("adapter_sdxl")
@fails(TYPES)
def test_half_precision_runs(cell):
    """Under float16 the weights move, validation draws from them, and the model gets the pipeline's embeddings."""
    assert_no(cell("fp16"), "stuck", "other_weights", "wrong_pictures")
    assert_no(cell("infer", switches=("--mixed_precision=fp16",)), "unlike_inference")


@pytest.mark.scripts("controlnet_sd3")
@fails(TYPES)
def test_the_vae_gets_its_dtype(cell, script):
    """With a VAE of another precision than the rest, the weights move, and the latents are the pipeline's."""
    name = "upcast" if "sd3" in script else "vae16"
    assert_no(cell(name), "stuck")
    assert cell("infer", switches=scenarios_of(script)[name].run.switches)["text"] == "ok"
    if name == "vae16":
        assert "overflows in float16" in cell(name, switches=("--vae_precision=fp16",))["text"]


@pytest.mark.scripts("adapter_sdxl")
@fails("of the rate, not", behind=["epoch-schedule", "prior-statistics"])
def test_the_schedule_counts_updates(cell):
    """On two ranks with accumulation, a linear run of 6 has 0, 0.5, 1, 0.75, 0.5 and 0.25 of the peak rate."""
    assert_no(cell("res+r", alone=True), "wrong_rate")


@pytest.mark.scripts("controlnet_flux")
@fails("unsupported operand type.*NoneType")
def test_a_run_of_epochs_has_a_schedule(cell):
    """Without --max_train_steps, each step has the rate of a linear schedule."""
    assert_no(cell("res+r", alone=True, ranks=1), "wrong_rate")


@pytest.mark.scripts("inversion")
@fails("UnidentifiedImageError|IsADirectoryError")
def test_stray_files_change_no_weight(cell):
    """The weights are those of a clean folder."""
    assert_no(cell("folder"), "other_weights")


@pytest.mark.scripts("controlnet_sd3")
@fails("disagree on the control image, the pooled embedding for the control model", leaves=["vae-dtype"])
def test_the_controlnet_gets_what_its_pipeline_gives(cell):
    """For one image and prompt, the saved ControlNet gets from the stock pipeline what it got in training."""
    assert_no(cell("infer"), "unlike_inference", "wrong_target")


@pytest.mark.scripts("pix2pix_sdxl")
@fails("disagree on the source image")
def test_the_source_is_the_mode(cell):
    """For one image and prompt, the UNet gets from the stock pipeline what it got in training."""
    assert_no(cell("infer"), "unlike_inference")


@pytest.mark.scripts("controlnet_flux")
@fails("disagree on (the control image, )?the image's latent", behind=["lora-keys"])
def test_the_named_vae_encodes(cell, forked, auditor, script, tmp_path):
    """Both latents are those of the VAE that the flag names."""
    assert_no(cell("vae"), "unlike_inference")
    vae = shutil.copytree(auditor.model_folder(script) / "vae", tmp_path / "mine")
    job, flag = scenarios_of(script)["valid"], f"--pretrained_vae_model_name_or_path={vae}"
    pipeline = "FluxControlNetPipeline" if "flux" in script else "StableDiffusionPipeline"
    assert forked(details_forked.first_validation, job, flag, arguments=[pipeline])["vae"] == str(vae)


@pytest.mark.scripts("adapter_sdxl", "to_image_sdxl")
@fails("the loss does not ask for (sample|v_prediction)")
def test_the_target_is_the_schedulers(cell, script):
    """From the output that the loss asks for, the pipeline's scheduler gets the image's latent."""
    assert_no(cell("v-base" if "adapter" in script else "sample"), "wrong_target", "unlike_inference")


@pytest.mark.scripts("to_image")
@fails("does not assume v_prediction")
def test_the_scheduler_has_the_trained_type(cell):
    """Validation and the saved pipeline both take the output for a velocity."""
    assert_no(cell("val+v", reference=None), "wrong_pictures")
    assert_no(cell("infer+v"), "wrong_target", "unlike_inference")


@pytest.mark.scripts("adapter_sdxl")
@fails("drawn once for the whole run", behind=["epoch-schedule"])
def test_captions_are_dropped_anew(cell):
    """In 10 epochs, half of the rows have the empty text, and no image keeps to one side."""
    assert_no(cell("dropout"), "wrong_dropout", "mispaired")


@pytest.mark.scripts("control_lora_flux")
@fails("drawn once for a whole batch")
def test_captions_are_dropped_row_by_row(cell):
    """In 10 epochs, half of the rows have the empty text, whatever the others of their batch have."""
    assert_no(cell("dropout"), "wrong_dropout", "mispaired")


@pytest.mark.scripts("pix2pix_sdxl")
@fails("rows mispaired")
def test_both_parts_of_a_prompt_are_dropped(cell):
    """Each row has its caption or the empty text, in the sequence and in the pooled embedding alike."""
    assert_no(cell("dropout"), "wrong_dropout", "mispaired")


@pytest.mark.scripts("controlnet_sd3")
@fails("not those of a run without a cache")
def test_a_cache_of_another_model_is_not_used(cell):
    """The weights are those of a run that has no cache."""
    assert_no(cell("stale"), "other_weights")


@pytest.mark.scripts("to_image_lora")
@fails("times --max_grad_norm", leaves=["launcher-fp16"])
def test_the_gradient_is_clipped(cell):
    """At each step, the gradient is as long as a small --max_grad_norm."""
    assert_no(cell("clip"), "wrong_norm")


@pytest.mark.scripts("to_image_sdxl")
@fails("and the model is told", leaves=["column-names"])
def test_the_encoded_crop_is_told(cell, auditor, trees, tree, script, tmp_path):
    """At each step, the model is told the row at which the encoded crop starts."""
    assert_no(cell("crop"), "wrong_crop")
    if "text_to_image" not in script:
        return
    # The cache that the same command left before the fix holds no coordinates, and must not be used.
    with auditor.prepared(auditor.subject(tree / script), scenarios_of(script)["crop"], epochs=1) as (_, flags, _):

        def weights(folder, cache):
            given = (str(folder / script), [*flags, "--cache_dir", tmp_path / cache], tmp_path.parent)
            return auditor.server.run(details_forked.saved_weights, *given, folder=tmp_path)[0]

        others = [each.patch.name for each in trees.plan.outcomes if each.patch.name != "told-crops"]
        weights(trees.with_just(others), "used")
        assert weights(tree, "used") == weights(tree, "fresh")


@pytest.mark.scripts("pix2pix", "inversion_sdxl")
@fails("squashes the picture")
def test_the_middle_square_is_trained_on(cell):
    """The VAE gets the middle square of a tall image and of its source, and SDXL is told where that starts."""
    assert_no(cell("centre"), "wrong_crop")


@pytest.mark.scripts("controlnet_flux")
@fails("rows misweighted", behind=["epoch-schedule"])
def test_the_loss_is_weighted(cell):
    """Under sigma_sqrt, each row weighs one over its sigma squared."""
    assert_no(cell("weight"), "misweighted")


@pytest.mark.scripts("controlnet_flux")
@fails("no file named diffusion_pytorch_model.fp32", leaves=["own-vae"])
def test_the_last_validation_draws(cell):
    """In float32, the last picture is drawn from the saved ControlNet."""
    assert_no(cell("valid", reference=None), "wrong_pictures", "lost")


@pytest.mark.scripts("controlnet_sd3")
@fails("not those of a run that does not validate")
def test_validation_changes_no_weight(cell, forked, script):
    """Each step gives the weights of a run that does not validate, bit for bit."""
    assert_no(cell("valid" if "pix2pix" not in script else "val+drop"), "other_weights")
    if "pix2pix" not in script:
        job = scenarios_of(script)["valid"]
        pipeline = "CogView4ControlPipeline" if "cogview4" in script else "StableDiffusion3ControlNetPipeline"
        assert forked(details_forked.first_validation, job, arguments=[pipeline])["has_own_generator"]


@pytest.mark.scripts("inversion")
@fails("no picture is drawn after step 2|more pictures than were", behind=["last-attention", "accumulate-once"])
def test_validation_comes_when_it_is_due(cell, script):
    """With accumulation, there is one picture after each epoch."""
    assert_no(cell("epochs" if "inversion" in script else "valid", reference=None), "wrong_pictures")


@pytest.mark.scripts("pix2pix")
@fails("base model's conv_in.bias", leaves=["wide-input", "no-seed", "short-batch", "vae-dtype"])
def test_the_widened_input_starts_as_the_base(cell):
    """At the first step, every weight is the base model's, with zeros for the new channels."""
    assert_no(cell("clip"), "changed_at_start")


@pytest.mark.scripts("pix2pix")
@fails(r"size of tensor a \(4\) must match the size of tensor b \(8\)")
def test_its_own_output_is_a_base(cell):
    """A second run starts from every weight of the first one's output."""
    assert_no(cell("again"), "changed_at_start", "stuck")


@pytest.mark.scripts("pix2pix")
@fails("manual_seed expected a long")
def test_no_seed_is_needed(cell):
    """Without a seed, each image meets its prompt and its source."""
    assert_no(cell("ranks", ranks=1), "mispaired", "wrong_sources", "unused")


@pytest.mark.scripts("inversion_sdxl")
@fails("cannot be multiplied|index 1 is out of bounds")
def test_a_short_batch_is_trained_on(cell):
    """All five images are trained on in batches of two, each with its weight."""
    assert_no(cell("plain"), "mispaired", "misweighted", "unused")


@pytest.mark.scripts("to_image_sdxl")
@fails(r"Column name \['text'\] not in the dataset")
def test_any_columns_are_taken(cell):
    """With a caption column of another name, the weights move, and the UNet gets that caption's embeddings."""
    assert_no(cell("column"), "stuck")
    assert_no(cell("infer", caption_column="words"), "unlike_inference")


@pytest.mark.scripts("control_lora_flux")
@fails("its pipeline leaves a part of the output out")
def test_trained_norms_are_loaded(cell, forked, script):
    """The pipeline that loads the output has the trained norms, and predicts as the trained model does."""
    assert_no(cell("norms"), "lost")
    saved = forked(details_forked.saved_weights, scenarios_of(script)["norms"], "--checkpointing_steps=1")
    final = {name for name in saved if not name.startswith("checkpoint-")}
    assert {name.partition("/")[2] for name in saved if name.startswith("checkpoint-1/")} == final


@pytest.mark.scripts("control_flux")
@fails("requirs_grad_")
def test_only_the_blocks_and_the_input_learn(cell):
    """The input layer and both kinds of block get gradients, and nothing else does."""
    assert_no(cell("blocks"), "wrong_gradients", "stuck", "lost")


@pytest.mark.scripts("adapter_sdxl")
@fails("hold gradients that no optimizer uses")
def test_the_unet_holds_no_gradient(cell):
    """The adapter learns, and no weight of the UNet has a gradient."""
    assert_no(cell("clip"), "wrong_gradients", "stuck")


@pytest.mark.scripts("control_lora_flux")
@fails("also trained by the other rank")
def test_ranks_share_the_images(cell):
    """Without a seed, two ranks train on each image once in an epoch."""
    assert_no(cell("ranks"), "doubled", "unused")


@pytest.mark.scripts("adapter_sdxl")
@fails("of 8 images are trained on")
def test_ranks_with_their_own_caches_share_the_images(auditor, tree, script, tmp_path):
    """Without a seed, and with a --cache_dir each, two ranks train on each image once in an epoch."""
    subject = auditor.subject(tree / script)
    with auditor.prepared(subject, scenarios_of(script)["ranks"]._replace(images=8), 1) as (_, flags, _):
        flags += ["--cache_dir", tmp_path / "cache<rank>", "--max_train_steps", 4]
        flags += ["--max_train_samples", 8] if "sd3" in script else []  # which alone shuffles its rows
        first, second = auditor.server.run(
            resume_forked.trained_rows, str(subject.script), flags, tmp_path.parent, folder=tmp_path, ranks=2
        )
    images = {row for (row,) in first.batches + second.batches}
    assert len(images) == 8, f"{len(images)} of 8 images are trained on"


@pytest.mark.scripts("cogview4")
@fails("expanded size of the tensor")
def test_the_text_is_the_pipelines(cell):
    """The model gets the pipeline's embedding of a short caption, also where --max_sequence_length cuts it."""
    assert_no(cell("infer"), "unlike_inference", "wrong_target")
    assert_no(cell("infer", switches=("--max_sequence_length=2",)), "unlike_inference")


@pytest.mark.skipif(is_gpu_real(), reason="needs a machine without CUDA")
@pytest.mark.scripts("cogview4")
@fails("CUDA|NVIDIA")
def test_the_text_is_encoded_without_cuda(tree, script, tmp_path):
    """On a plain CPU, each image meets its caption and its source."""
    with closing(Auditor([script], [tree / "src"], tmp_path)) as plain:
        found = plain.cell(plain.subject(tree / script), scenarios_of(script)["plain"])
    assert_no(found, "mispaired", "wrong_sources", "unused")
