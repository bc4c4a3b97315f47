from regression_setup import ScriptTest, assert_resumes, captioned, grey_images


class TestResumeWeights(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_flux.py"

    # Without the fix, it fails with `AssertionError: the resumed run has other weights`.
    def test_a_resumed_run_has_the_weights(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"{data} --conditioning_image_column source --seed 0 --max_train_steps 5 --checkpointing_steps 4"
        assert_resumes(self, tmp_path, flags, "checkpoint-4", "out/diffusion_pytorch_model.safetensors")
