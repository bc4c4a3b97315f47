"""The proofs under the real DeepSpeed, with ZeRO 2 on the CPU."""

from importlib.util import find_spec

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples.asserts import assert_no, fails
from tests.upstream.diffusers_examples.releases import other_libraries

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.fixture
def auditor(auditor_for, trees):
    if not (other_libraries("deepspeed") or find_spec("deepspeed")):
        pytest.skip("needs deepspeed")
    return auditor_for(trees.stock, *other_libraries("deepspeed"))


@pytest.mark.scripts("qwen_image")
@fails("has `None` as batch size")
def test_buckets_start_under_deepspeed(cell):
    """It trains, each step at its rate."""
    assert_no(cell("deepspeed+clip", switches=("--max_grad_norm=1",)), "stuck", "wrong_rate")


@pytest.mark.scripts("dreambooth_lora")
@fails("times --max_grad_norm|batches that it is to accumulate", behind=["deepspeed-batch", "no-modifier"])
def test_the_flags_reach_deepspeed(cell, script):
    """Each step takes two batches although the config says one, and its gradient is as long as --max_grad_norm."""
    clipping = ("--lr_scheduler=constant",) if "inversion" in script or "unconditional" in script else ()
    found = cell(
        "deepspeed+bf16" if "unconditional" in script else "deepspeed+clip",
        switches=clipping,
        images=4,
        accumulation=2,
    )
    assert_no(found, "wrong_norm", "wrong_batches")


@pytest.mark.scripts("dreambooth_lora")
@fails(
    "nexpected save model|pop from empty list|text_encoder_one|NoneType", behind=["deepspeed-batch", "deepspeed-flags"]
)
def test_a_run_under_deepspeed_is_resumed(cell):
    """Each step gives the unbroken run's weights, bit for bit, and the pipeline loads the output."""
    assert_no(cell("deepspeed"), "other_weights", "lost")


@pytest.mark.scripts("train_controlnet")
@fails("not every rank saves|FileNotFoundError", behind=["deepspeed-batch", "deepspeed-hooks"])
def test_two_ranks_under_deepspeed_are_resumed(cell):
    """Both ranks save and resume, bit for bit, under a limit on the checkpoints."""
    assert_no(cell("deepspeed+r"), "other_weights", "lost")


@pytest.mark.scripts("dreambooth_lora")
@fails("with multiple models when using DeepSpeed")
def test_two_models_are_refused(cell, script):
    """The run stops at start-up, and names the way out."""
    with_two = ("deepspeed+token", "deepspeed+two", "deepspeed+enc")
    names = [name for name in with_two if name in scenarios_of(script)]
    text = cell("deepspeed" if "inversion" in script else names[0])["text"]
    assert "Launch without it" in text, text


@pytest.mark.scripts("controlnet_sdxl")
@fails(
    "same dtype|should be the same|unsupported ScalarType",
    behind=["deepspeed-batch", "embedding-dtype", "validation-dtype", "validation-runs", "source-images"],
)
def test_half_precision_under_deepspeed(cell, script):
    """In bfloat16, the weights move, and validation draws from them after each epoch."""
    assert_no(cell("deepspeed+bf16" if "unconditional" in script else "deepspeed+val"), "stuck", "wrong_pictures")


@pytest.mark.scripts("predict25_lora")
@fails("same dtype")
def test_cosmos_trains_and_saves_under_deepspeed(cell):
    """On two ranks in bfloat16, the run passes a checkpoint, and its weights move."""
    assert_no(cell("deepspeed+bf16"), "stuck", "wrong_batches")


@pytest.mark.scripts("distill_sd_wds")
@fails("requires you to pass at least one of training or evaluation dataloaders")
def test_shards_start_under_deepspeed(cell):
    """The weights move, at the rates that were asked for."""
    assert_no(cell("deepspeed+clip", switches=("--max_grad_norm=1",)), "stuck", "wrong_rate")
