from regression_setup import VQGANTest


class TestEvenTurns(VQGANTest):
    # Without the fix, it fails with `AssertionError: a checkpoint is left out`.
    def test_an_epoch_of_three_steps(self, tmp_path):
        self.train(tmp_path, "--checkpointing_steps 2 --max_train_steps 4")

        assert (tmp_path / "out/checkpoint-4").is_dir(), "a checkpoint is left out"
