from regression_setup import UNET, DistillationTest, calls_of, captioned, grey_images


class TestMirroredCrops(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/consistency_distillation/train_lcm_distill_lora_sdxl.py"

    # Without the fix, it fails with `AssertionError: a crop starts outside its picture`.
    def test_a_flipped_square(self, tmp_path):
        flags = f"{captioned(grey_images(tmp_path))} --random_flip --lora_rank 4 --max_train_steps 1"
        [calls] = calls_of([UNET], self, tmp_path, flags, before="import random\nrandom.random = lambda: 0.25")

        assert calls[0]["added_cond_kwargs"]["time_ids"][0, 3] == 0, "a crop starts outside its picture"
