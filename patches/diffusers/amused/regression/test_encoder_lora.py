from regression_setup import AmusedTest


class TestEncoderLora(AmusedTest):
    # Without the fix, it fails with `not found in the base model`.
    def test_the_default_layers(self, tmp_path):
        self.train(tmp_path, "--train_text_encoder --text_encoder_use_lora --max_train_steps 1")

        assert (tmp_path / "out/config.json").exists()
