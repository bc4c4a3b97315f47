from regression_setup import INSTANCE_DATA, ScriptTest


class TestIdleFlags(ScriptTest):
    model = "hf-internal-testing/tiny-sana-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"

    # Without the fix, it fails with `the flag is passed over in silence`.
    def test_an_ignored_flag_is_named(self, tmp_path):
        flags = f"{INSTANCE_DATA} --resolution 32 --max_train_steps 1 --adam_weight_decay_text_encoder 0.5"
        printed = self.train(tmp_path, flags, before="sys.stderr = sys.stdout")

        is_named = "--adam_weight_decay_text_encoder is ignored" in printed
        assert is_named, "the flag is passed over in silence"
