from regression_setup import INSTANCE_DATA, ScriptTest, at_each_step


CHECK = """
frozen = step["text_encoder_two"]
assert (frozen.device.type, frozen.dtype) == (accelerator.device.type, torch.bfloat16), "T5 was left as it was loaded"
"""


class TestEncoderDevice(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    # Without the fix, it fails with `AssertionError: T5 was left`.
    def test_the_frozen_text_encoder_is_moved_and_cast(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --train_text_encoder
            --mixed_precision bf16
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / "out" / "transformer").is_dir()
