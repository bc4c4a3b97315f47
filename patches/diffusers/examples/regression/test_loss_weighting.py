import torch
from regression_setup import BACKWARD, FLUX, ScriptTest, calls_of, captioned, grey_images


class TestLossWeighting(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/controlnet/train_controlnet_flux.py"

    # Without the fix, it fails with `AssertionError: the loss is not weighted`.
    def test_sigma_sqrt_weighs_the_loss(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --num_double_layers 1 --num_single_layers 1 --seed 0
            --max_train_steps 1 --weighting_scheme
            """
        steps, plain = calls_of([FLUX, BACKWARD], self, tmp_path, f"{flags} none")
        (weighted,) = calls_of([BACKWARD], self, tmp_path, f"{flags} sigma_sqrt")

        sigma = steps[0]["timestep"]
        assert torch.isclose(weighted[0]["loss"], plain[0]["loss"] / sigma**2, rtol=1e-3), "the loss is not weighted"
