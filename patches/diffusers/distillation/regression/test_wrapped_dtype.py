from regression_setup import LORA_WEIGHTS, TWO_PROCESSES, DistillationTest, captioned, grey_images


class TestWrappedDtype(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/consistency_distillation/train_lcm_distill_lora_sdxl.py"

    # Without the fix, it fails with `object has no attribute 'dtype'`.
    def test_two_processes(self, tmp_path):
        flags = f"{captioned(grey_images(tmp_path))} --lora_rank 4 --max_train_steps 1"
        self.train(tmp_path, flags, launcher=TWO_PROCESSES)

        assert (tmp_path / LORA_WEIGHTS).exists()
