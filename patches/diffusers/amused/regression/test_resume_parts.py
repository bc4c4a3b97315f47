from regression_setup import AmusedTest


class TestResumeParts(AmusedTest):
    # Without the fix, it fails with `unexpected save model`.
    def test_a_trained_text_encoder(self, tmp_path):
        self.train(tmp_path, "--train_text_encoder --max_train_steps 2")
        self.train(tmp_path, "--train_text_encoder --max_train_steps 4 --resume_from_checkpoint latest")

        assert (tmp_path / "out/checkpoint-4/text_encoder").is_dir()
