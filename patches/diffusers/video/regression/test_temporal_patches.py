from regression_setup import COGVIDEOX, CogVideoXTest, calls_of, write_clips


class TestTemporalPatches(CogVideoXTest):
    # Without the fix, it fails with `is invalid for input of size`.
    def test_three_latent_frames_become_two_patches(self, tmp_path):
        self.save_model(tmp_path, patch_size_t=2)
        write_clips(tmp_path / "data")
        (steps,) = calls_of([COGVIDEOX], self, tmp_path, "")

        assert steps[0]["hidden_states"].shape[1] == 4
        assert len(steps[0]["image_rotary_emb"][0]) == 2 * 2 * 2
