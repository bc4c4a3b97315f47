from regression_setup import ENCODE, DistillationTest, calls_of, write_shard


class TestShardFlags(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/consistency_distillation/train_lcm_distill_sd_wds.py"

    # Without the fix, it fails with `AssertionError: the crop is not the middle square`.
    def test_center_crop(self, tmp_path):
        [encoded] = calls_of([ENCODE], self, tmp_path, f"{write_shard(tmp_path)} --center_crop --max_train_steps 3")

        assert all(call["input"].mean().abs() < 0.02 for call in encoded), "the crop is not the middle square"
