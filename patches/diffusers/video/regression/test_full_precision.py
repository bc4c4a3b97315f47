import torch
from regression_setup import COSMOS, WITHOUT_TRACKERS, CosmosTest, calls_of, write_clips


class TestFullPrecision(CosmosTest):
    # Without the fix, it fails with `same dtype`.
    def test_a_run_without_mixed_precision(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data")
        (steps,) = calls_of([COSMOS], self, tmp_path, "--mixed_precision no", before=WITHOUT_TRACKERS)

        assert steps[0]["result"][0].dtype == torch.float32
