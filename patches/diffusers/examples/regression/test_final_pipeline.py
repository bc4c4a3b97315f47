from regression_setup import ScriptTest, captioned, grey_images


SPY = """
from diffusers import FluxControlNetPipeline
draw = FluxControlNetPipeline.__call__
small = {"height": 64, "width": 64, "num_inference_steps": 1}
FluxControlNetPipeline.__call__ = lambda self, **kwargs: draw(self, **{**kwargs, **small})
"""


class TestFinalPipeline(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/controlnet/train_controlnet_flux.py"

    # Without the fix, it fails with `diffusion_pytorch_model.fp32`.
    def test_the_last_validation_runs_in_float32(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --num_double_layers 1 --num_single_layers 1
            --max_train_steps 1 --num_validation_images 1 --validation_prompt toy
            --validation_image {tmp_path}/data/0.png
            """
        self.train(tmp_path, flags, before=SPY)

        assert any((tmp_path / "out").rglob("*.safetensors"))
