import pytest
from regression_setup import WITHOUT_TRACKERS, CosmosTest, write_clips


class TestUnusableClips(CosmosTest):
    # Without the fix, it fails with `DID NOT RAISE`.
    def test_a_short_clip_of_two_stops_the_run(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data", lengths=[9, 5])

        with pytest.raises(Exception, match="1.mp4 has 5 frames"):
            self.train(tmp_path, "--mixed_precision bf16", before=WITHOUT_TRACKERS)
