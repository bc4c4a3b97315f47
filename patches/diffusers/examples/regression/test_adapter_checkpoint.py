from regression_setup import ScriptTest, assert_resumes, captioned, grey_images


class TestAdapterCheckpoint(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/t2i_adapter/train_t2i_adapter_sdxl.py"

    # Without the fix, it fails with `no attribute 'control_type'`.
    def test_a_checkpoint_is_resumed(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source
            --adapter_model_name_or_path hf-internal-testing/tiny-adapter --seed 0 --max_train_steps 5
            --checkpointing_steps 4
            """
        assert_resumes(self, tmp_path, flags, "checkpoint-4", "out/diffusion_pytorch_model.safetensors")
