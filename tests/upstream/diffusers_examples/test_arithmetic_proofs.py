"""The proofs about the noise, the target and the weight of a step."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.scenarios import BF16
from tests.upstream.diffusers_examples.asserts import assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("dreambooth_lora_sdxl")
@fails("the loss has the weight")
def test_velocity_has_the_weight_of_min_snr(cell):
    """At the first, a middle and the last timestep, the weight is that of a reference in float64."""
    assert_no(cell("ends+snr+v"), "wrong_arithmetic")


@pytest.mark.scripts("to_image_lora")
@fails("at timestep 999, the loss is not finite")
def test_no_signal_has_a_weight(cell):
    """At an SNR of 0 the weight is 1, as at any SNR below gamma."""
    assert_no(cell("ends+snr"), "wrong_arithmetic")


@pytest.mark.scripts("to_image_lora")
@fails(
    "at timestep 0, the .* is -?0, not|at timestep 9, the noise's share of the input",  # distillation's first
    behind=["embedding-dtype", "vae-dtype", "table-dtype", "inversion-vae"],
)
def test_the_first_timestep_has_its_noise(cell, script):
    """In bfloat16, input and velocity have their shares of noise and latent, within 2%."""
    assert_no(
        cell("ends+v" if "ends+v" in scenarios_of(script) and "cogvideo" not in script else "ends+bf16"),
        "wrong_arithmetic",
    )
    if script.endswith("train_text_to_image.py"):  # which adds a perturbed noise in a line of its own
        assert_no(cell("ends+v", switches=(BF16, "--input_perturbation=0.001")), "wrong_arithmetic")


@pytest.mark.scripts("adapter_sdxl")
@fails("at timestep 0, the ", behind=["embedding-dtype", "frozen-unet"])
def test_the_adapters_loss_takes_off_the_noise_that_was_added(cell):
    """In bfloat16, input and target have their shares of noise and latent, within 2%."""
    assert_no(cell("ends+bf16"), "wrong_arithmetic")
