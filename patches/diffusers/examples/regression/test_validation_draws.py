from regression_setup import ScriptTest, assert_resumes, captioned, grey_images


class TestValidationDraws(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `AssertionError: the resumed run has other weights`.
    def test_a_resumed_run_draws_the_same_dropout(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 8 --checkpointing_steps 4 --conditioning_dropout_prob 0.25
            """
        assert_resumes(self, tmp_path, flags, "checkpoint-4", "out/unet/diffusion_pytorch_model.safetensors")
