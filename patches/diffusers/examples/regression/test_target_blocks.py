from regression_setup import ScriptTest, captioned, grey_images

from diffusers import FluxTransformer2DModel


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
        self.train(tmp_path, f"{flags} --learning_rate 0.01 --lr_warmup_steps 0")

        base = FluxTransformer2DModel.from_pretrained(self.model, subfolder="transformer").state_dict()
        trained = FluxTransformer2DModel.from_pretrained(tmp_path / "out", subfolder="transformer").state_dict()
        parts = {name.split(".")[0] for name in base if not base[name].equal(trained[name])}
        assert parts == {"x_embedder", "transformer_blocks", "single_transformer_blocks"}, "other parts learn"
        assert trained["x_embedder.weight"].chunk(2, dim=1)[1].any(), "the control image has no effect"
