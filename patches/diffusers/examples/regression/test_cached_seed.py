from regression_setup import ScriptTest, captioned, grey_images


class TestCachedSeed(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `the second run has other weights`.
    def test_the_same_command_twice(self, tmp_path):
        flags = f"{captioned(grey_images(tmp_path))} --seed 0 --max_train_steps 2 --lr_warmup_steps 0"
        file = tmp_path / "out/unet/diffusion_pytorch_model.safetensors"
        self.train(tmp_path, flags)
        first = file.read_bytes()
        self.train(tmp_path, flags)

        is_same = file.read_bytes() == first
        assert is_same, "the second run has other weights"
