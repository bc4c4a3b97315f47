from regression_setup import INSTANCE_DATA, ScriptTest


SPY = """
from diffusers import StableDiffusion3Pipeline
generate = StableDiffusion3Pipeline.__call__
def checked(self, **options):
    assert not self.text_encoder_3.training, "T5 validates with dropout"
    return generate(self, **options, num_inference_steps=1)
StableDiffusion3Pipeline.__call__ = checked
"""


class TestValidationDropout(ScriptTest):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_sd3.py"

    # Without the fix, but with what it requires, it fails with `AssertionError: T5 validates with dropout`.
    def test_no_text_encoder_validates_in_training_mode(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 1 --train_text_encoder
            --validation_prompt toy --num_validation_images 1
            """
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / "out" / "model_index.json").is_file()
