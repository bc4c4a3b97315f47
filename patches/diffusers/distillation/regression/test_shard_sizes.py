import runpy

from regression_setup import DistillationTest, write_shard


class TestShardSizes(DistillationTest):
    script = "examples/consistency_distillation/train_lcm_distill_sdxl_wds.py"

    # Without the fix, it fails with `AssertionError: the width comes first`.
    def test_the_height_comes_first(self, tmp_path):
        write_shard(tmp_path)
        dataset = runpy.run_path(self.script)["SDXLText2ImageDataset"](f"{tmp_path}/0.tar", 1, 1, 1, 1, resolution=64)
        _, _, size, _ = next(iter(dataset.train_dataset))

        assert [int(side) for side in size] == [2048, 1024], "the width comes first"
