import sys

import torch

from diffusers import StableDiffusionPipeline


sys.path.append("examples/advanced_diffusion_training")
from train_dreambooth_lora_sd15_advanced import encode_prompt  # noqa: E402


# Without the fix, it fails with `AssertionError: the start token is missing`.
def test_a_prompt_is_encoded_as_by_the_pipeline():
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    pipeline = StableDiffusionPipeline.from_pretrained(model, safety_checker=None)

    trained = encode_prompt([pipeline.text_encoder], [pipeline.tokenizer], "a toy")

    assert torch.equal(trained, pipeline.encode_prompt("a toy", "cpu", 1, False)[0]), "the start token is missing"
