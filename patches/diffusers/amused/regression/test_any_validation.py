from regression_setup import AmusedTest


class TestAnyValidation(AmusedTest):
    # Without the fix, it fails with `pass only one of`.
    def test_a_run_without_prompts(self, tmp_path):
        self.train(tmp_path, "--validation_steps 1 --max_train_steps 1")

        assert (tmp_path / "out/config.json").exists()
