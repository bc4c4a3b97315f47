from regression_setup import ScriptTest, at_timestep, calls_of, captioned, grey_images


class TestNoisePrecision(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image_lora.py"

    # Without the fix, it fails with `the input has no noise`.
    def test_the_first_timestep_in_bfloat16(self, tmp_path):
        flags = f"{captioned(grey_images(tmp_path))} --max_train_steps 1 --mixed_precision bf16"
        ((noising,),) = calls_of(["diffusers.DDPMScheduler.add_noise"], self, tmp_path, flags, at_timestep(0))

        assert not noising["result"].equal(noising["original_samples"]), "the input has no noise"
