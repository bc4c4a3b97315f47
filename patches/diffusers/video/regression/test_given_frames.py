from regression_setup import COSMOS, WITHOUT_TRACKERS, CosmosTest, calls_of, write_clips


class TestGivenFrames(CosmosTest):
    # Without the fix, it fails with `slice indices must be integers`.
    def test_two_frames_are_always_given(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data")
        flags = '--mixed_precision bf16 --conditional_frames_probs {"2":1}'
        (steps,) = calls_of([COSMOS], self, tmp_path, flags, before=WITHOUT_TRACKERS)

        assert [step["condition_mask"][0, 0, :, 0, 0].tolist() for step in steps] == [[1, 1, 0]] * 2
