"""One proof for each fault of the Qwen-Image script."""

import os
import subprocess
import sys
from collections import Counter

import pytest
from PIL import Image
from safetensors.torch import load_file

from diffmend_plugins.harness.forkserver import ENVIRONMENT, Failure
from tests.upstream.diffusers_examples import qwen_forked
from tests.upstream.diffusers_examples.asserts import WEIGHTS_ELSEWHERE
from tests.upstream.diffusers_examples.qwen import LORA, SCRIPT
from tests.upstream.failures import failure_of
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("diffusers", slow=True)
mended_upstream = pytest.mark.target("diffusers", slow="report")
fails = pytest.mark.fails_on_stock
UNEQUAL = "Sizes of tensors must match except in dimension 0. Expected size 9 but got size 12"
NO_MASK = "expected Tensor as element 0 in argument 0, but got NoneType"
REPORTED_FLAGS = (
    "--mixed_precision bf16 --train_batch_size 1 --gradient_accumulation_steps 1 --use_8bit_adam --cache_latents"
)
REPORTED_FLAGS += " --gradient_checkpointing --learning_rate 2e-4 --lr_scheduler constant --checkpointing_steps 2"


def refusal(run):
    """The message of the ValueError with which a run stops before its first step. Any other failure is raised."""
    return failure_of(run, "ValueError", before="Running training").message


@mended_upstream
@fails("RuntimeError", UNEQUAL, at="main")
def test_prompts_of_unequal_length(tree, qwen, data):
    """Each image is trained on its own prompt, padded on the right and masked."""
    qwen.assert_sound(tree, data(2, 2))


@fails("TypeError", NO_MASK, at="main")
def test_prompts_of_equal_length(tree, qwen, data):
    """Each image is trained on its own prompt."""
    qwen.assert_sound(tree, data(2, 2, instance_prompt="AAA", class_prompt="BBB"))


@fails("RuntimeError", "Expected size 8 but got size 4", behind=["join-prompts"])
def test_joining_alone_is_not_enough(tree, qwen, data):
    """At batch size 2 the rows are instance, instance, class, class, each with its own prompt."""
    ((step, *_),) = qwen.assert_sound(tree, data(2, 2), batch=2, epochs=1)
    assert [image[:-1] for image, _ in step] == ["instance", "instance", "class", "class"]


@fails("RuntimeError", UNEQUAL)
def test_the_reports_command(tree, trees, qwen, data, tmp_path):
    """Under accelerate launch it trains and saves a LoRA that loads, and a resumed run goes on from the checkpoint."""
    flags = qwen.flags(data(2, 2), tmp_path / "out", *REPORTED_FLAGS.split())
    command = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes=1"]
    command += ["--module", "diffmend_plugins.harness.device", tree / SCRIPT, *flags]
    path = os.pathsep.join([str(trees.stock / "src"), *sys.path])
    environment = {**os.environ, **ENVIRONMENT, "PYTHONPATH": path, "HF_HOME": str(tmp_path)}
    done = subprocess.run([*map(str, command), "--max_train_steps=2"], env=environment, capture_output=True, text=True)
    if done.returncode:
        kind, _, message = next(
            line for line in done.stderr.splitlines() if line.partition(":")[0].endswith("Error")
        ).partition(": ")
        raise Failure(kind, message, log=done.stderr)
    assert qwen.call(qwen_forked.lora_changes_the_output, qwen.model, tmp_path / "out") == [True]

    first = load_file(tmp_path / "out" / LORA)
    resume = [*flags, "--resume_from_checkpoint", "latest", "--max_train_steps"]
    qwen.call(qwen_forked.train, str(tree / SCRIPT), [*resume, 2])
    assert differing(load_file(tmp_path / "out" / LORA), first) == []
    qwen.call(qwen_forked.train, str(tree / SCRIPT), [*resume, 4])
    assert (tmp_path / "out/checkpoint-4").is_dir()
    assert differing(load_file(tmp_path / "out" / LORA), first) != []


@fails("RuntimeError", r"The size of tensor a \(4\) must match the size of tensor b \(2\)")
def test_batches_after_the_first(tree, qwen, data):
    """At batch size 2, every step has as many prompts as images."""
    qwen.assert_sound(tree, data(4), batch=2)


@mended_upstream
@fails("AssertionError", "the gradient is off by", behind=["join-prompts", "repeat-once"])
def test_each_row_has_its_own_weight(tree, qwen, data):
    """The gradient equals that of the rows taken alone, within 1e-5."""
    flags = ["--weighting_scheme", "sigma_sqrt", "--prior_loss_weight", 0.3, "--train_batch_size", 1]
    (errors,), _ = qwen.job(qwen_forked.gradient_errors, tree, data(3, 3), *flags)
    assert len(errors) == 3
    assert max(errors) < 1e-5, f"the gradient is off by {max(errors):.0%}"


@mended_upstream
@fails("AssertionError", r"\d+ of 12 rows mispaired")
def test_each_image_meets_its_caption(tree, qwen, data):
    """Without the latent cache, no row is mispaired."""
    qwen.assert_sound(tree, data(4, captions="uneven"), batch=4, epochs=3)


@mended_upstream
@fails("AssertionError", r"^2 of 4 images never used: instance\d, instance\d$")
def test_ranks_share_out_the_cached_images(tree, qwen, data):
    """In each epoch, two ranks train on each of four images once."""
    ranks = qwen.assert_sound(tree, data(4), "--cache_latents", ranks=2)
    assert_each_once_an_epoch(ranks, images=4)


def assert_each_once_an_epoch(ranks, images):
    per_epoch = images // len(ranks)
    for start in range(0, len(ranks[0]), per_epoch):
        seen = Counter(step[0][0] for steps in ranks for step in steps[start : start + per_epoch])
        assert len(seen) == images, f"an epoch had only {len(seen)} of {images} images"


@fails("TypeError", "'NoneType' object is not subscriptable", at="main")
def test_captions_of_equal_length(tree, qwen, data):
    """Each image is trained on its own caption."""
    qwen.assert_sound(tree, data(2, captions="even"), "--cache_latents", batch=2)


@fails("AssertionError", "never used: class., class., class.$", behind=["join-prompts", "repeat-once"])
@pytest.mark.parametrize("flags", [[], ["--cache_latents"]], ids=["live", "cached"])
def test_every_class_image_is_used(tree, qwen, data, flags):
    """Five class images beside two instance images are all trained on, in one epoch."""
    qwen.assert_sound(tree, data(2, 5), *flags, epochs=1)


@fails("ZeroDivisionError", "division by zero", at="main", behind=["repeat-once"])
def test_fewer_images_than_a_batch(tree, qwen, data):
    """Two images train at batch size 3."""
    qwen.assert_sound(tree, data(2), batch=3)


@fails("AssertionError", "never used: instance2$", behind=["repeat-once"])
def test_a_rare_shape_is_used(tree, qwen, data):
    """The one wide image among square ones is trained on at batch size 2."""
    images = data(3)
    Image.open(images.path("instance2")).resize((32, 16)).save(images.path("instance2"))
    flags = ["--use_aspect_ratio_buckets", "--aspect_ratio_buckets", "16,16;16,32"]
    qwen.assert_sound(tree, images, *(flags if flags[0] in (tree / SCRIPT).read_text() else []), batch=2)


@fails("ZeroDivisionError", "division by zero", at="main")
def test_fewer_batches_than_ranks(tree, qwen, data):
    """One batch for two ranks either trains, or stops at start-up with that reason."""
    try:
        qwen.assert_sound(tree, data(1), ranks=2)
    except Failure as failure:
        if (failure.kind, "too few for 2 processes" in failure.message) != ("ValueError", True):
            raise


@fails("AssertionError", "an epoch had only|never used")
def test_ranks_share_out_the_images_without_a_seed(tree, qwen, data):
    """In each epoch, two ranks train on each of six images once."""
    assert_each_once_an_epoch(qwen.assert_sound(tree, data(6), ranks=2, seed=None, epochs=3), images=6)


@fails("KeyError", "'prompt_embeds'", at="log_validation")
def test_final_validation_prompt_alone(tree, qwen, data):
    """One image is made, at the end, from that prompt's embedding."""
    flags = ["--final_validation_prompt", "Z", "--num_validation_images", 1, "--train_batch_size", 1]
    assert qwen.job(qwen_forked.validations, tree, data(1), *flags)[0] == [[True]]


@fails("RuntimeError", WEIGHTS_ELSEWHERE)
def test_the_vae_encodes_while_it_is_on_the_device(tree, qwen, data):
    """With --offload, the weights are those of a run without it."""
    images = data(2)
    offloaded, plain = (qwen.weights(tree, images, "--train_batch_size", 1, *more) for more in (["--offload"], []))
    assert differing(offloaded, plain) == []
    assert all(weight.any() for weight in plain.values())


@fails("UnidentifiedImageError", "metadata.jsonl")
def test_stray_files_are_skipped(tree, qwen, data):
    """With a metadata.jsonl, a folder and other files among the images, every image is trained on."""
    images = data(2, 2)
    (images.instance_folder / "metadata.jsonl").write_text("{}\n")
    for name in (".DS_Store", "._class0.png", "class0.txt"):
        (images.class_folder / name).write_text("not an image")
    (images.class_folder / ".ipynb_checkpoints").mkdir()
    qwen.assert_sound(tree, images)


@fails("UnidentifiedImageError", "metadata.jsonl")
def test_captions_from_the_instance_folder(tree, qwen, data):
    """With --instance_data_dir and --caption_column, each image is trained on its caption from metadata.jsonl."""
    images = data(3, captions="uneven")
    flags = [
        flag if flag != "--dataset_name" else "--instance_data_dir"
        for flag in qwen.flags(images, images.folder / "out")
    ]
    (trace,) = qwen.call(qwen_forked.trace, str(tree / SCRIPT), [*flags, "--train_batch_size", 1], qwen.model, images)
    assert dict(row[:2] for step in trace.steps for row in step) == images.expected


@fails("ZeroDivisionError", "by zero", behind=["join-prompts"])
def test_an_empty_folder(tree, qwen, data):
    """It stops at start-up, and names the folder."""
    images = data(0, 2, instance_prompt="AAA", class_prompt="BBB")
    assert f"There is no image in {images.instance_folder}" in refusal(lambda: qwen.trace(tree, images))


@fails("UnidentifiedImageError", ".DS_Store", behind=["join-prompts", "repeat-once"])
def test_a_stray_file_is_not_counted_as_a_class_image(tree, qwen, data):
    """The class image that is missing beside it is generated."""
    images = data(2, 2)
    images.path("class1").rename(images.class_folder / ".DS_Store").write_text("not an image")
    qwen.job(qwen_forked.generate_small, tree, images, "--train_batch_size", 1)
    assert sorted(path.suffix for path in images.class_folder.iterdir()) == ["", ".jpg", ".png"]
