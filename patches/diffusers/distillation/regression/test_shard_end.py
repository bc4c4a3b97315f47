from regression_setup import DistillationTest, write_shard


class TestShardEnd(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/consistency_distillation/train_lcm_distill_sd_wds.py"

    # Without the fix, it fails with `KeyError: 'fname'`.
    def test_a_short_shard(self, tmp_path):
        self.train(tmp_path, f"{write_shard(tmp_path, rows=2)} --max_train_steps 1")

        assert any((tmp_path / "out/unet").glob("*.safetensors"))
