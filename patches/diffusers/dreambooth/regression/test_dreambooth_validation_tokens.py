from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


SPY = """
from diffusers import StableDiffusionXLPipeline
generate = StableDiffusionXLPipeline.__call__
def checked(self, **options):
    assert "<s0>" in self.tokenizer.get_vocab(), "the pipeline lacks the new tokens"
    return generate(self, **{**options, "num_inference_steps": 1})
StableDiffusionXLPipeline.__call__ = checked
"""


class TestValidationTokens(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    # Without the fix, but with what it requires, it fails with `AssertionError: the pipeline lacks the new tokens`.
    def test_every_picture_knows_the_new_tokens(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_train_steps 1 --train_text_encoder_ti --validation_prompt TOK
            --num_validation_images 1
            """
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / LORA_WEIGHTS).is_file()
