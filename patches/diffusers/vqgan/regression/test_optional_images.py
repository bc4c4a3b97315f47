from regression_setup import VQGANTest


class TestOptionalImages(VQGANTest):
    # Without the fix, it fails with `object is not iterable`.
    def test_a_run_without_validation_images(self, tmp_path):
        self.train(tmp_path, "--validation_steps 2 --max_train_steps 2")

        assert (tmp_path / "out/vqmodel").is_dir()
