import torch
from regression_setup import INSTANCE_DATA, ScriptTest, calls_of


class TestEncoderDevice(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    # Without the fix, it fails with `AssertionError: T5 was left`.
    def test_the_frozen_text_encoder_is_moved_and_cast(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --train_text_encoder
            --mixed_precision bf16
            """
        (encodings,) = calls_of(["transformers.T5EncoderModel.forward"], self, tmp_path, flags)

        assert encodings[-1]["result"][0].dtype == torch.bfloat16, "T5 was left as it was loaded"
