from regression_setup import COGVIDEOX, TWO_PROCESSES, CogVideoXTest, calls_of, write_clips


class TestClipLengths(CogVideoXTest):
    # Without the fix, it fails with `ChildFailedError`.
    def test_two_processes_train_on_two_lengths(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data", lengths=[9, 5])
        (steps,) = calls_of([COGVIDEOX], self, tmp_path, "--seed 0", launcher=TWO_PROCESSES)

        assert sorted(step["hidden_states"].shape[1] for step in steps) == [2, 3]
