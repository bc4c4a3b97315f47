from regression_setup import VQGANTest


class TestFreshLatest(VQGANTest):
    # Without the fix, it fails with `not 'NoneType'`.
    def test_latest_without_a_checkpoint(self, tmp_path):
        self.train(tmp_path, "--resume_from_checkpoint latest --max_train_steps 2")

        assert (tmp_path / "out/vqmodel").is_dir()
