"""The patched Qwen-Image script as a whole, on both pins and the releases between them."""

import json
import shutil

import pytest

from diffmend.planning import Selection
from diffmend_plugins.audit.checks import pairing
from diffmend_plugins.harness.forkserver import Failure
from tests.engine.project import diffmend
from tests.upstream.diffusers_examples import qwen_forked
from tests.upstream.diffusers_examples.qwen import SCRIPT
from tests.upstream.diffusers_examples.releases import assert_passes_ruff
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("diffusers", slow=True)
on_both_pins = pytest.mark.target("diffusers")
PROMPTS = {"shorter": "AA", "equal": "AAA", "longer": "AAAAA"}  # than the class prompt, ZZZ


def assert_sound(qwen, tree, data, case):
    captions = case["captions"] and ("even" if case["prompt"] == "equal" else "uneven")
    images = data(5, 7, instance_prompt=PROMPTS[case["prompt"]], class_prompt="ZZZ", captions=captions or "")
    flags = ["--cache_latents"] * case["cache"]
    # v0.40.0 leaves out an epoch's incomplete batch, a different one each time.
    ranks = qwen.assert_sound(
        tree, images, *flags, batch=case["batch"], ranks=case["ranks"], epochs=10 if case["batch"] > 1 else 3
    )
    for steps in ranks:
        assert all(
            image.startswith("class") == (2 * n >= len(step)) for step in steps for n, (image, _) in enumerate(step)
        )
    # Each row has a class image of its own. Only the last step may be filled up with rows that were seen.
    for step in list(zip(*ranks))[: 7 // (case["batch"] * case["ranks"])]:
        seen = [image for rows in step for image, _ in rows if image.startswith("class")]
        assert len(set(seen)) == len(seen) == case["batch"] * case["ranks"]


@pytest.mark.matrix(batch=[1, 2, 3], prompt=list(PROMPTS), cache=[False, True], captions=[False, True], ranks=[1, 2])
def test_every_image_meets_its_own_caption(trees, qwen, data, case):
    assert_sound(qwen, trees.patched, data, case)


@pytest.mark.parametrize("scheme", ["none", "sigma_sqrt", "cosmap", "logit_normal", "mode"])
def test_the_gradient_is_that_of_the_rows_alone(trees, qwen, data, scheme):
    flags = [
        "--weighting_scheme",
        scheme,
        "--prior_loss_weight",
        0.3,
        "--train_batch_size",
        2,
        "--learning_rate",
        0.01,
    ]
    (errors,), _ = qwen.job(qwen_forked.gradient_errors, trees.patched, data(4, 4), *flags)
    assert len(errors) == 2
    assert max(errors) < 1e-5


@on_both_pins
def test_a_run_without_a_fault_keeps_its_weights(trees, pin, qwen, data):
    if pin == "report":
        images, runs = (
            data(3),
            [["--train_batch_size", 1], ["--train_batch_size", 1, "--mixed_precision", "bf16"]],
        )
    else:
        images, runs = (
            data(5, 3),
            [["--train_batch_size", 2], ["--train_batch_size", 2, "--cache_latents", "--caption_dropout", 0.5]],
        )
    for flags in runs:
        stock, patched = (
            qwen.weights(tree, images, *flags, "--num_train_epochs", 2) for tree in (trees.stock, trees.patched)
        )
        assert differing(stock, patched) == []
        assert all(weight.any() for weight in patched.values())


def test_mending_only_the_crashes_would_mispair_rows(trees_of, qwen_for, data, tmp_path):
    """Why the patches require each other, and that the tracer would see it."""
    trees = trees_of("diffusers", "report")
    qwen = qwen_for(trees.stock)
    text = (trees.with_just(["join-prompts", "split-weights"]) / SCRIPT).read_text()
    (tmp_path / "script.py").write_text(text.replace("len(prompts)", "len(prompts) // 2"))
    images = data(2, 2)
    assert (
        pairing.judge(qwen.trace(tmp_path, images, batch=2, epochs=1, script="script.py")).fault
        == "2 of 4 rows mispaired"
    )


@on_both_pins
def test_no_selection_mends_a_crash_and_leaves_a_silent_fault(trees):
    silent = {
        "repeat-once",
        "split-weights",
        "caption-cache",
        "latent-cache",
        "class-images",
        "short-buckets",
        "rank-shuffle",
    }
    needed = {unit.patch.name for unit in trees.plan.units if unit.goes_in and unit.paths == [SCRIPT]}
    # These let no run get further than it did: one acts after the LoRA is saved, and the others end no crash.
    harmless = {"final-validation", "rank-shuffle", "class-barrier", "logged-token", "prodigy-switches"}
    harmless |= {"resume-path", "resume-position", "rank-schedule"}
    harmless |= {"picture-formats", "deepspeed-flags", "lora-dropout", "lora-metadata", "other-tokenizer"}
    harmless |= {"whole-checkpoints", "deepspeed-ranks"}  # which act at a checkpoint, when the run has trained already
    harmless |= {"launcher-fp16", "validation-dtype"}  # which hide nothing: bfloat16 meets the same silent faults
    for name in needed - harmless:
        chosen = Selection(only=[name]).to_apply(trees.target)
        assert silent & needed <= {each for each, paths in chosen.items() if SCRIPT in paths}, name


def test_a_renamed_copy_is_patched_and_trains(trees, qwen, data, tmp_path):
    copy = shutil.copyfile(trees.stock / SCRIPT, tmp_path / "mine.py")
    assert diffmend("--target", "diffusers", "--file", copy).status == 0
    assert copy.read_bytes() == (trees.patched / SCRIPT).read_bytes()
    assert "diffmend" not in copy.read_text()
    qwen.assert_sound(tmp_path, data(2, 3), script="mine.py")

    shutil.rmtree(tmp_path / ".diffmend")
    assert "Nothing was changed" in diffmend("--target", "diffusers", "--file", copy, "--strict").out
    assert diffmend("status", "--target", "diffusers", "--file", copy).status == 0


def test_a_copy_is_pointed_out_but_no_sibling_script(trees, tmp_path):
    shutil.copytree(trees.stock / "examples", tmp_path / "examples")
    shutil.copyfile(tmp_path / SCRIPT, tmp_path / "examples/dreambooth/mine.py")
    copies = json.loads(diffmend("--target", "diffusers", "--checkout", tmp_path, "--json").out)["copies"]
    assert copies == [{"file": "examples/dreambooth/mine.py", "as": SCRIPT}]
    sibling = tmp_path / "examples/dreambooth/train_dreambooth_flax.py"
    diffmend("--target", "diffusers", "--file", sibling).refused(2, "cannot tell which file")


def test_a_damaged_image_stops_the_run_at_start_up(trees, qwen, data):
    images = data(2, 2)
    images.path("class1").write_text("cut short")
    with pytest.raises(Failure, match=f"Cannot read the image {images.path('class1')}") as failure:
        qwen.trace(trees.patched, images)
    assert "Running training" not in failure.value.log


@on_both_pins
def test_upstreams_ruff_settings_pass(trees):
    assert_passes_ruff(trees)


@pytest.mark.parametrize(("release", "captions"), [("v0.38.0", False), ("v0.39.0", True)], indirect=["release"])
@pytest.mark.thorough
def test_a_release_between_the_pins(release, captions, qwen_for, data):
    release = release("qwen-image")
    assert release.plan.conflicts == []
    assert {"join-prompts", "split-weights"} <= {
        unit.patch.name for unit in release.plan.units if unit.state == "not-needed"
    }
    assert_passes_ruff(release)
    case = {"batch": 2, "prompt": "longer", "ranks": 2, "cache": True, "captions": captions}
    assert_sound(qwen_for(release.stock), release.patched, data, case)


@pytest.mark.parametrize("release", ["v0.36.0"], indirect=True)
def test_only_a_release_that_ignores_the_mask_gets_unpadded_rows(trees_of, release):
    def states(trees):
        return {unit.state for unit in trees.plan.units if unit.patch.name == "unpadded-rows"}

    old = release("qwen-image")
    assert (old.plan.conflicts, states(old)) == ([], {"pending"})
    assert states(trees_of("diffusers", "report")) == states(trees_of("diffusers", "v0.40.0")) == {"not-needed"}
