from regression_setup import DistillationTest, calls_of, write_shard


class TestScaleLr(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/consistency_distillation/train_lcm_distill_sd_wds.py"

    # Without the fix, it fails with `AssertionError: the rate is not scaled`.
    def test_the_rate_is_scaled(self, tmp_path):
        flags = f"{write_shard(tmp_path)} --scale_lr --learning_rate 0.5 --train_batch_size 2 --max_train_steps 1"
        [[optimizer]] = calls_of(["torch.optim.Optimizer.__init__"], self, tmp_path, flags)

        assert optimizer["defaults"]["lr"] == 1, "the rate is not scaled"
