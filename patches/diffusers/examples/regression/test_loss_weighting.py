from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
error = (step["noise_pred"] - step["noise"] + step["pixel_latents"]).square()
assert torch.isclose(loss, (error / step["sigmas"] ** 2).mean()), "the loss is not weighted"
"""


class TestLossWeighting(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/controlnet/train_controlnet_flux.py"

    # Without the fix, it fails with `AssertionError: the loss is not weighted`.
    def test_sigma_sqrt_weighs_the_loss(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --num_double_layers 1 --num_single_layers 1 --seed 0
            --max_train_steps 2 --weighting_scheme sigma_sqrt
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
