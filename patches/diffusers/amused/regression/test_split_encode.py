from regression_setup import AmusedTest


class TestSplitEncode(AmusedTest):
    # Without the fix, it fails with `is invalid for input of size`.
    def test_a_split_batch(self, tmp_path):
        self.train(tmp_path, "--split_vae_encode 1 --max_train_steps 1")

        assert (tmp_path / "out/config.json").exists()
