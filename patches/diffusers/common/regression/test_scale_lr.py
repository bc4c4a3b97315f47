import textwrap

from regression_setup import DistillationTest, write_shard


class TestScaleLr(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/consistency_distillation/train_lcm_distill_sd_wds.py"

    # Without the fix, it fails with `AssertionError: the rate is not scaled`.
    def test_the_rate_is_scaled(self, tmp_path):
        note = """
        from torch.optim.optimizer import register_optimizer_step_pre_hook as before_step
        before_step(lambda optimizer, *_: print("rate", optimizer.param_groups[0]["lr"]))
        """
        flags = f"{write_shard(tmp_path)} --scale_lr --learning_rate 0.25 --train_batch_size 2 --max_train_steps 1"

        assert "rate 0.5" in self.train(tmp_path, flags, textwrap.dedent(note)), "the rate is not scaled"
