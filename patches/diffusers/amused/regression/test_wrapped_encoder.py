import textwrap

from regression_setup import TWO_PROCESSES, AmusedTest


class TestWrappedEncoder(AmusedTest):
    # Without the fix, it fails with `AssertionError: one process calls the wrapper`.
    def test_two_processes(self, tmp_path):
        without_pictures = """
        import builtins, diffusers, types, unittest.mock
        def draw(pipeline, **_):
            assert not hasattr(pipeline.text_encoder, "module"), "one process calls the wrapper"
            return types.SimpleNamespace(images=[])
        diffusers.AmusedPipeline.__call__ = draw
        builtins.wandb = unittest.mock.Mock()
        """
        flags = "--train_text_encoder --validation_prompts toy --validation_steps 1 --max_train_steps 1"
        self.train(tmp_path, flags, textwrap.dedent(without_pictures), TWO_PROCESSES)

        assert (tmp_path / "out/config.json").exists()
