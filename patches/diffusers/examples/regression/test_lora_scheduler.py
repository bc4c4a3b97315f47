from regression_setup import ScriptTest, captioned, grey_images

from diffusers import DDIMScheduler


class TestLoraScheduler(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image_lora.py"

    # Without the fix, it fails with `no scheduler is saved`.
    def test_the_prediction_type_is_saved(self, tmp_path):
        self.train(tmp_path, f"{captioned(grey_images(tmp_path))} --max_train_steps 1 --prediction_type v_prediction")

        assert (tmp_path / "out/scheduler").is_dir(), "no scheduler is saved"
        assert DDIMScheduler.from_pretrained(tmp_path / "out/scheduler").config.prediction_type == "v_prediction"
