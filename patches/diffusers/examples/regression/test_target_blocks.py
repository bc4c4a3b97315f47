from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
named = step["flux_transformer"].named_parameters()
parts = {name.split(".")[0] for name, each in named if each.grad is not None}
assert parts == {"x_embedder", "transformer_blocks", "single_transformer_blocks"}, "other parts learn"
"""


class TestTargetBlocks(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_flux.py"

    # Without the fix, it fails with `requirs_grad_`.
    def test_the_blocks_and_the_input_learn(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --seed 0 --max_train_steps 2
            --only_target_transformer_blocks
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
