from regression_setup import INSTANCE_DATA, ScriptTest, calls_of


class TestSequenceLength(ScriptTest):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"

    # Without the fix, it fails with `T5 gets another length`.
    def test_the_default_length(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_train_steps 1"
        ((step,),) = calls_of(["diffusers.SD3Transformer2DModel.forward"], self, tmp_path, flags)

        assert step["encoder_hidden_states"].shape[1] == 77 + 256, "T5 gets another length"
