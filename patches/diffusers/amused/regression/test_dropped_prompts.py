from regression_setup import AmusedTest


class TestDroppedPrompts(AmusedTest):
    # Without the fix, it fails with `local variable 'encoder_hidden_states'`.
    def test_dropout(self, tmp_path):
        self.train(tmp_path, "--cond_dropout_prob 0.5 --max_train_steps 2")

        assert (tmp_path / "out/config.json").exists()
