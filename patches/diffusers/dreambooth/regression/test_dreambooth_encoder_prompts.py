import torch
from regression_setup import FLUX, INSTANCE_DATA, ScriptTest, calls_of


class TestEncoderPrompts(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_a_trained_text_encoder_with_a_batch_of_two(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 2 --max_train_steps 2
            --train_text_encoder
            """
        (steps,) = calls_of([FLUX], self, tmp_path, flags)

        first, second = steps[-1]["encoder_hidden_states"]
        assert torch.allclose(first, second), "the images have different prompts"
