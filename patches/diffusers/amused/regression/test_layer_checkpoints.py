from regression_setup import AmusedTest


class TestLayerCheckpoints(AmusedTest):
    # Without the fix, it fails with `unexpected keyword argument 'encoder_hidden_states'`.
    def test_gradient_checkpointing(self, tmp_path):
        self.train(tmp_path, "--gradient_checkpointing --max_train_steps 1")

        assert (tmp_path / "out/config.json").exists()
