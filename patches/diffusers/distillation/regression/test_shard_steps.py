from regression_setup import BACKWARD, DistillationTest, calls_of, write_shard


class TestShardSteps(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/consistency_distillation/train_lcm_distill_sd_wds.py"

    # Without the fix, it fails with `AssertionError: the run ends early`.
    def test_accumulation_across_epochs(self, tmp_path):
        flags = f"{write_shard(tmp_path)} --gradient_accumulation_steps 2 --max_train_steps 4"
        [batches] = calls_of([BACKWARD], self, tmp_path, flags)

        assert len(batches) == 8, "the run ends early"
