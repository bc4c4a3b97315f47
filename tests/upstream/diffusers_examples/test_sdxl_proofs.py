"""The ten SDXL scripts, on a tiny model whose VAE overflows float16."""

import json
import tempfile
from functools import lru_cache
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from diffmend.planning import Plan, Selection
from diffmend.workspace import Tree
from tests.upstream.diffusers_examples import sdxl_forked
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("diffusers", slow=True)
BLACK = pytest.mark.fails_on_stock("AssertionError", r"^[1-9]\d* of \d+ validation images are black")

COMMON = "--resolution 64 --train_batch_size 1 --max_train_steps 1 --seed 0 --lr_warmup_steps 0 --mixed_precision fp16"
MODEL, ROWS = "--pretrained_model_name_or_path model", "--dataset_name dataset --cache_dir cache"
PROMPT = "--validation_prompt a --num_validation_images 1"
DREAMBOOTH = f"{MODEL} --instance_data_dir images --instance_prompt TOK {PROMPT}"
GUIDED = f"{MODEL} {ROWS} {PROMPT} --validation_image images/0.png --validation_steps 1 --mixed_precision no"
SHARDS = "--pretrained_teacher_model wide --train_shards_path_or_url shard.tar --max_train_samples 2 --dataloader_num_workers 1 --validation_steps 1"
FLAGS = {
    "advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py": DREAMBOOTH,
    "consistency_distillation/train_lcm_distill_lora_sdxl.py": f"--pretrained_teacher_model model {ROWS} --validation_steps 1",
    "consistency_distillation/train_lcm_distill_lora_sdxl_wds.py": SHARDS,
    "consistency_distillation/train_lcm_distill_sdxl_wds.py": SHARDS,
    "controlnet/train_controlnet_sdxl.py": GUIDED,
    "dreambooth/train_dreambooth_lora_sdxl.py": DREAMBOOTH,
    "instruct_pix2pix/train_instruct_pix2pix_sdxl.py": f"{MODEL} {ROWS} {PROMPT} --val_image_url_or_path images/0.png --validation_steps 1",
    "t2i_adapter/train_t2i_adapter_sdxl.py": f"{GUIDED} --adapter_model_name_or_path model/adapter",
    "text_to_image/train_text_to_image_lora_sdxl.py": f"{MODEL} {ROWS} {PROMPT}",
    "text_to_image/train_text_to_image_sdxl.py": f"{MODEL} {ROWS} --dataset_name captioned {PROMPT}",
}
FLAGS = {f"examples/{script}": flags for script, flags in FLAGS.items()}
*_, IN_MAIN = FLAGS


@pytest.fixture(scope="session")
def runs_for(server_for, tmp_path_factory):
    @lru_cache(maxsize=None)
    def prepared(stock):
        folder = tmp_path_factory.mktemp("sdxl")
        server_for(stock).run(sdxl_forked.prepare, folder, folder=folder)
        return folder

    @lru_cache(maxsize=None)
    def run(stock, tree, script, break_unet=False):
        """The validation images, the warnings, and every weight that the script saved."""
        folder = prepared(stock)
        model = folder / ("wide" if "wide" in FLAGS[script] else "model")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            output = Path(scratch, "out")
            flags = [*COMMON.split(), *FLAGS[script].split(), "--output_dir", output]
            (result,) = server_for(stock).run(
                sdxl_forked.validate, str(tree / script), flags, model, break_unet, folder=folder
            )
            files = {path.relative_to(output): load_file(path) for path in output.rglob("*.safetensors")}
        return (
            *result,
            {(path, name): weight.clone() for path, weights in files.items() for name, weight in weights.items()},
        )

    return run


def assert_float32_decodes(images):
    black = sum(not image.any() for image, _, _ in images)
    assert images
    assert not black, f"{black} of {len(images)} validation images are black"
    for image, exact, _ in images:
        assert exact.std() > 1
        assert (image - exact).abs().max() <= 1


def prove(runs_for, trees, tree, script):
    images, _, weights = runs_for(trees.stock, tree, script)
    assert_float32_decodes(images)
    # Other fixes change the weights of some of these scripts.
    others = [each.patch.name for each in trees.plan.outcomes if each.patch.topic != "sdxl-vae"]
    stock_images, _, stock_weights = runs_for(trees.stock, trees.with_just(others), script)
    assert [dtypes for _, _, dtypes in images] == [dtypes for _, _, dtypes in stock_images]
    assert images[0][2] == {torch.float16}
    assert weights
    assert all(weight.isfinite().all() for weight in weights.values())
    assert differing(weights, stock_weights) == []


@BLACK
@pytest.mark.scripts("dreambooth_lora_sdxl", "controlnet_sdxl")
def test_log_validation(runs_for, trees, tree, script):
    """Each image is the float32 decode of its latents, within one grey level; UNet dtypes and weights do not change."""
    prove(runs_for, trees, tree, script)


@BLACK
def test_validation_in_main(runs_for, trees, tree):
    """Each image is the float32 decode of its latents, within one grey level; UNet dtypes and weights do not change."""
    prove(runs_for, trees, tree, IN_MAIN)


def assert_warns(runs_for, trees, tree, script):
    _, warnings, weights = runs_for(trees.stock, tree, script, True)
    assert sum("BROKEN IMAGE 0 is non-finite" in text for text in warnings) == 2, "no warning"
    assert weights


@pytest.mark.fails_on_stock("AssertionError", "no warning")
def test_a_broken_image_warns_and_the_run_goes_on(runs_for, trees, tree):
    """NaN latents give a warning with their cause, during training and at its end."""
    assert_warns(runs_for, trees, tree, "examples/dreambooth/train_dreambooth_lora_sdxl.py")


@pytest.mark.fails_on_stock("AssertionError", "no warning")
def test_a_broken_image_warns_in_main(runs_for, trees, tree):
    """NaN latents give a warning with their cause, during training and at its end."""
    assert_warns(runs_for, trees, tree, IN_MAIN)


def test_a_vae_without_force_upcast_is_left_in_half_precision(server_for, trees, tmp_path):
    """Ours overflows there, which shows."""
    server, script = server_for(trees.stock), "examples/dreambooth/train_dreambooth_lora_sdxl.py"
    server.run(sdxl_forked.prepare, tmp_path, folder=tmp_path)
    config = tmp_path / "model/vae/config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "force_upcast": False}))
    flags = [*COMMON.split(), *FLAGS[script].split(), "--output_dir", "out"]
    ((images, _),) = server.run(
        sdxl_forked.validate, str(trees.patched / script), flags, tmp_path / "model", folder=tmp_path
    )
    assert not images[0][0].any()


def test_the_fix_adds_at_most_twelve_lines_to_a_script(trees):
    for write in Plan(trees.target, Tree(trees.stock), Selection(only=["sdxl-vae"])).writes:
        assert 0 < write.new.count(b"\n") - write.old.count(b"\n") <= 12


def test_every_patched_script_is_run(trees_of):
    patches = [
        patch for patch in trees_of("diffusers", "v0.40.0").target.patches.values() if patch.topic == "sdxl-vae"
    ]
    assert {path for patch in patches for path in patch.files} == set(FLAGS)


def test_the_installed_pipeline_overflows_too(server_for, tmp_path):
    """For machines without upstream."""
    server = server_for(None)
    server.run(sdxl_forked.save_pipeline, tmp_path, folder=tmp_path)
    ((stock, mended),) = server.run(sdxl_forked.pipeline_under_autocast, tmp_path, folder=tmp_path)
    assert not stock[0].any()
    assert_float32_decodes([mended])
