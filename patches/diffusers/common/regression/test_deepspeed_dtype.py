from regression_setup import ScriptTest, captioned, grey_images, train_with_deepspeed
from safetensors.torch import load_file


class TestDeepspeedDtype(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/controlnet/train_controlnet_sdxl.py"

    # Without the fix, it fails with `dtype`.
    def test_bfloat16_under_deepspeed(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"{data} --conditioning_image_column source --max_train_steps 1 --mixed_precision bf16"
        train_with_deepspeed(self, tmp_path, flags)

        weights = load_file(tmp_path / "out/diffusion_pytorch_model.safetensors")
        assert all(weight.isfinite().all() for weight in weights.values())
