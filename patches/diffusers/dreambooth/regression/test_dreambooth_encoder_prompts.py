from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, at_each_step


CHECK = """
first, second = step["prompt_embeds"]
assert torch.allclose(first, second), "the images have different prompts"
"""


class TestEncoderPrompts(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_a_trained_text_encoder_with_a_batch_of_two(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 2 --max_train_steps 2
            --train_text_encoder
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / LORA_WEIGHTS).is_file()
