"""The proofs for a whole DreamBooth job. Each asks `audit`'s watcher about one kind of fault."""

import json
import random
import shutil

import pytest
from PIL import Image

from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.upstream.diffusers_examples import details_forked, dreambooth_forked
from tests.upstream.diffusers_examples.asserts import UNSCALE, assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)
RESUMING = ["resume-position", "resume-adapter"]
PRIOR = ["prompt-rows", "repeat-once", "clip-skip", "split-weights"]
PRODIGY = ("--optimizer=prodigy", "--learning_rate=1", "--text_encoder_lr=1")


@pytest.fixture
def cell(auditor, tree, script):
    def run(scenario, **changes):
        return auditor.cell(auditor.subject(tree / script), SCENARIOS[scenario]._replace(**changes))

    return run


@pytest.mark.scripts("lumina2")
@fails(UNSCALE)
def test_float16_from_the_launcher(cell):
    """The weights are in float32, and are those that the script's own flag gives."""
    assert_no(cell("launch16"), "stuck", "other_weights")


@pytest.mark.scripts("ideogram4")
@fails(f"{UNSCALE}|not those of a run that does not validate|in float16", behind=["validation-runs"])
def test_validation_leaves_float32_weights_alone(cell):
    """Under float16, each step gives the float32 weights of a run that does not validate, bit for bit."""
    assert_no(cell("fp16"), "stuck", "other_weights", "wrong_pictures")


@pytest.mark.scripts("sd15_advanced")
@fails("no step moves the weights of the optimizer's group 1", behind=["embedding-path"])
def test_tokens_are_trained_in_half_precision(cell):
    """Under float16, the tokens move, in float32."""
    assert_no(cell("fp16+ti", run=SCENARIOS["fp16+ti"].reference, reference=None), "stuck")


@pytest.mark.scripts("lumina2")
@fails("not those of a run that never stopped", behind=RESUMING)
def test_a_checkpoint_is_found_by_its_path(cell):
    """The run goes on from the checkpoint that was named, though --output_dir has one of that name."""
    assert_no(cell("path"), "other_weights")


@pytest.mark.scripts("lumina2")
@fails("not those of a run that never stopped", behind=["resume-adapter"])
def test_a_resumed_run_is_the_unbroken_one(cell):
    """Resumed in the middle of an epoch, each step gives the unbroken run's weights, bit for bit."""
    assert_no(cell("resume"), "other_weights")


@pytest.mark.scripts("sd15_advanced")
@fails("not those of a run that never stopped", behind=["resume-position"], leaves=["resume-position"])
def test_a_resumed_lora_goes_on_learning(cell):
    """Resumed after an epoch, each step gives the unbroken run's weights, bit for bit."""
    assert_no(cell("resume", stop=2, run=SCENARIOS["resume"].run._replace(resumes_at=2)), "other_weights")


@pytest.mark.scripts("dreambooth_flux")
@fails(
    "Wrong model supplied|Couldn't load the model|no attribute 'peft_config'",
    behind=["encoder-device", "encoder-prompts"],
)
def test_a_trained_encoder_is_resumed(cell):
    """With a trained text encoder, each step gives the unbroken run's weights, bit for bit."""
    assert_no(cell("res+enc"), "other_weights")


@pytest.mark.scripts("flux_advanced")
@fails("not those of a run that never stopped", behind=[*RESUMING, "embedding-path"])
def test_learned_tokens_are_resumed(cell, script):
    """From a checkpoint that is not the last, the tokens and the LoRA become those of the unbroken run."""
    job = SCENARIOS["res+ti"]
    switches = (*job.run.switches, *["--enable_t5_ti"] * ("flux" in script))
    runs = {name: getattr(job, name)._replace(switches=switches) for name in ("run", "reference")}
    assert_no(cell("res+ti"), "other_weights")
    if len(switches) > 1:
        assert_no(cell("res+ti", **runs), "other_weights")


@pytest.mark.scripts("flux_advanced")
@fails("not those of a run that never stopped|was to stop after 2", behind=[*RESUMING, "clip-trained"])
def test_a_stopped_encoder_stays_stopped(cell):
    """The text encoder has no learning rate after its share of the epochs, in a resumed run too."""
    assert_no(cell("res+enc"), "other_weights", "wrong_rate")


def moving_groups(auditor, script, folder, *more, ranks=1):
    """The optimizer's groups that move in each of four epochs, which have one step of two batches."""
    scenario = SCENARIOS["plain"]._replace(batch=1, images=2 * ranks, switches=("--train_text_encoder_ti",))
    with auditor.prepared(auditor.subject(script), scenario, 4) as (_, flags, _):
        flags += ["--gradient_accumulation_steps=2", "--lr_scheduler=constant", *more]
        arguments = (dreambooth_forked.moving_groups, str(script), flags, folder.parent)
        return auditor.server.run(*arguments, folder=folder, ranks=ranks if ranks > 1 else 0)[0]


@pytest.mark.scripts("flux_advanced")
@fails("the tokens move in epochs", behind=["embedding-path"])
def test_prodigy_moves_nothing_that_was_stopped(auditor, tree, script, tmp_path):
    """With Prodigy, the tokens move in the first half of the epochs alone, and the LoRA in all."""
    moved = moving_groups(auditor, tree / script, tmp_path, *PRODIGY, "--train_text_encoder_ti_frac=0.5")
    assert moved[2:] == [[0], [0]], f"the tokens move in epochs 3 and 4: {moved}"
    assert all(len(groups) > 1 for groups in moved[:2])


@pytest.mark.scripts("flux_advanced")
@fails("the transformer moves after", behind=["embedding-path"])
def test_a_stopped_transformer_stays_stopped(auditor, tree, script, tmp_path):
    """With Prodigy and with AdamW, the transformer moves in its one epoch, and the tokens in all."""
    shares = ("--train_transformer_frac=0.25", "--train_text_encoder_ti_frac=1")
    for optimizer in (PRODIGY, ()):
        moved = moving_groups(auditor, tree / script, tmp_path, *optimizer, *shares)
        assert moved == [[0, 1], [1], [1], [1]], f"the transformer moves after its epoch: {moved}"


@pytest.mark.scripts("lora_flux")
@fails("times --max_grad_norm", behind=["encoder-prompts"])
def test_the_trained_gradient_is_clipped_alone(cell):
    """At each step, the trained weights' gradient is as long as a small --max_grad_norm."""
    assert_no(cell("res+enc", run=SCENARIOS["res+enc"].reference, reference=None), "wrong_norm")


@pytest.mark.scripts("lumina2")
@fails("of the rate, not", behind=["wrapped-models", "latent-cache", "caption-cache"])
def test_the_schedule_ends_with_the_run(cell):
    """On two ranks with accumulation, whose batches do not divide, each step has the rate of a linear schedule."""
    assert_no(cell("res+r", run=SCENARIOS["res+r"].reference, reference=None), "wrong_rate")


@pytest.mark.scripts("flux_advanced")
@fails("without the learned tokens", behind=["embedding-path"])
def test_validation_looks_up_the_learned_tokens(cell):
    """Each picture, the last one too, looks up the vectors that are being trained."""
    assert_no(cell("val+ti", reference=None), "wrong_pictures", "lost")


@pytest.mark.scripts("dreambooth_flux")
# Kontext has a bare `assert`, which refuses every --validation_image.
@fails(r"crash.*(keep_fp32_wrapper|validation_image_path)|crash at line \d+: AssertionError\b")
def test_validation_draws_its_pictures(cell, forked, auditor, script):
    """There is a picture from the trained weights after each epoch, and the weights are those of a run without."""
    assert_no(cell("val+src" if "kontext" in script else "valid"), "wrong_pictures", "other_weights")
    if "img2img" in script:  # with the remote text encoder
        configuration = json.loads((auditor.model_folder(script) / "transformer/config.json").read_bytes())
        flags, width = ["--remote_text_encoder", "--hub_token=none"], configuration["joint_attention_dim"]
        seen = forked(details_forked.first_remote_validation, SCENARIOS["valid"], *flags, arguments=[width])
        assert seen["embedding"] == "Tensor"
    if "lora" not in script:  # in half precision, with a trained encoder
        job = SCENARIOS["fp16"]
        runs = [each._replace(switches=(*each.switches, "--train_text_encoder")) for each in (job.run, job.reference)]
        assert_no(cell("fp16", run=runs[0], reference=runs[1], prior=True), "wrong_pictures", "other_weights")


@pytest.mark.scripts("dreambooth_sd3")
@fails("not those of a run that does not validate", behind=["encoder-prompts"])
def test_validation_drops_nothing_out(cell):
    """With trained text encoders, each step gives the weights of a run that does not validate, bit for bit."""
    assert_no(cell("val+enc"), "wrong_pictures", "other_weights")


@pytest.mark.scripts("z_image")
@fails("does not give the last picture|KeyError", behind=["validation-runs"])
def test_the_final_prompt_is_drawn(cell, script):
    """The one picture is the last that --validation_prompt gives with the same words."""
    run, reference = SCENARIOS["final"].run, SCENARIOS["final"].reference
    if "z_image" in script:  # at the pin `report`, the library's transformer cannot validate float32 weights
        run = run._replace(switches=(*run.switches, "--mixed_precision=bf16"))
        reference = run._replace(switches=(*reference.switches, "--mixed_precision=bf16"))
    assert_no(cell("final", run=run, reference=reference), "wrong_pictures", "other_weights")


@pytest.mark.scripts("lora_sdxl")
@fails("2 rows are told another image's size")
def test_class_rows_have_their_own_size(cell):
    """A class image that is 24 high and 16 wide, centred at 16, is (24, 16, 4, 0)."""
    assert_no(cell("folder", run=SCENARIOS["folder"].reference, reference=None), "wrong_sizes")


@pytest.mark.scripts("lumina2")
@fails("UnidentifiedImageError|IsADirectoryError", behind=PRIOR)
def test_stray_files_change_no_weight(cell, forked, script, tmp_path):
    """The weights are those of clean folders, and a warning says that the captions are not read."""
    assert_no(cell("folder"), "other_weights", "ignored_captions")
    if script.endswith("train_dreambooth.py"):  # and a stray file does not count as a class image
        folder = tmp_path / "class"
        folder.mkdir()
        (folder / "notes.txt").write_text("mine")
        scenario = SCENARIOS["plain"]._replace(batch=1, images=1, prior=True)
        forked(details_forked.saved_weights, scenario, "--class_data_dir", folder, "--num_class_images=2")
        assert len(list(folder.glob("*.jpg"))) == 2


@pytest.mark.scripts("lumina2")
@fails("not those of a run on its captions", behind=["stray-files"])
def test_captions_of_a_plain_folder_are_not_ignored(cell):
    """The run stops at start-up, and names the flag."""
    assert_no(cell("column"), "other_weights")


@pytest.mark.scripts("klein")
@fails("disagree on the embedding of the caption")
def test_klein_reads_the_layers_of_its_pipeline(cell):
    """For one image and prompt, the transformer gets from the stock pipeline what it got in training."""
    assert_no(cell("infer"), "unlike_inference")


@pytest.mark.scripts("sd15_advanced")
@fails("disagree on the embedding of the caption")
def test_prompts_are_tokenized_as_at_inference(cell):
    """With frozen and with trained encoders, the denoiser gets from the stock pipeline what it got in training."""
    for switches in ((), ("--train_text_encoder",)):
        assert_no(cell("infer", run=SCENARIOS["infer"].run._replace(switches=switches)), "unlike_inference")


@pytest.fixture
def batches(auditor, tree, script, tmp_path):
    """The pixels and the captions of each batch, for these images."""

    def run(files, *more, epochs=1):
        folder = tmp_path / "images"
        folder.mkdir(exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content) if isinstance(content, bytes) else content.save(folder / name)
        subject = auditor.subject(tree / script)
        with auditor.prepared(subject, SCENARIOS["plain"]._replace(batch=1, images=2), epochs) as (data, flags, _):
            if data.sources:  # which take a data set
                flags += ["--dataset_name", folder, "--cache_dir", tmp_path / "cache"]
                rows = (f'{{"file_name": "{name}", "source_file_name": "{name}", "text": "a"}}\n' for name in files)
                (folder / "metadata.jsonl").write_text("".join(rows))
            else:
                flags += ["--instance_data_dir", folder]
            arguments = (str(subject.script), [*flags, *more], tmp_path.parent)
            return auditor.server.run(dreambooth_forked.batches, *arguments, folder=tmp_path)[0]

    return run


@pytest.mark.scripts("lumina2")
@fails("sks stuffed animal", behind=["stray-files", "image-files"])
def test_text_captions_meet_their_images(batches):
    """Each image has the text of its file, whatever its letter case, line ends and byte-order mark."""
    images = {name: Image.new("L", (16, 16), grey) for name, grey in {"a.png": 0, "b.JPG": 255, "c.png": 51}.items()}
    seen = batches({**images, "a.txt": b"a black\r\nsquare\r\n", "b.TXT": "\ufeffein wei\xdfes".encode()})
    found = {round((pixels[0] + 1) * 127.5): caption for pixels, caption in seen}
    assert found == {0: "a black square", 255: "ein wei\xdfes", 51: "sks stuffed animal"}, found


@pytest.mark.scripts("lumina2")
@fails("only 1 of 2")
def test_each_epoch_draws_its_flips(batches):
    """In 12 epochs, an image is seen both ways round."""
    image = Image.frombytes("L", (16, 16), bytes(random.Random(0).choices(range(256), k=256)))
    images = {"a.png": image, "blank.png": Image.new("L", (16, 16))}  # the advanced scripts never flip a lone image
    seen = {tuple(pixels) for pixels, _ in batches(images, "--random_flip", epochs=12) if len(set(pixels)) > 1}
    assert len(seen) == 2, f"only {len(seen)} of 2 ways round"


@pytest.mark.scripts("lumina2")
@fails("unrecognized arguments: --alpha_background", "SystemExit")
def test_transparent_pixels_get_the_background(batches, forked, script, tmp_path):
    """A transparent image is trained on as the colour that is asked for, and not as white or as the red beneath."""
    ((pixels, _),) = batches({"a.png": Image.new("RGBA", (16, 16), (255, 0, 0, 0))}, "--alpha_background=black")
    assert set(pixels) == {-1}
    if script.endswith("train_dreambooth.py"):  # and so is a class image
        shutil.copytree(tmp_path / "images", tmp_path / "class")
        folders = ["--instance_data_dir", tmp_path / "images", "--class_data_dir", tmp_path / "class"]
        scenario = SCENARIOS["plain"]._replace(batch=1, prior=True)
        more = ["--num_class_images=1", "--alpha_background=black"]
        assert forked(details_forked.pixel_values, scenario, *folders, *more) == {-1}
