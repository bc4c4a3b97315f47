from regression_setup import ENCODE_CLIP, CogVideoXTest, calls_of, write_clips


class TestClipSpeed(CogVideoXTest):
    # Without the fix, it fails with `AssertionError: the clip does not keep its speed`.
    def test_every_third_frame_of_24_gives_8(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data", lengths=[81], fps=24)
        (encodes,) = calls_of([ENCODE_CLIP], self, tmp_path, "--fps 8")

        last_frame = (encodes[0]["input"][:, :, -1].mean().item() + 1) * 127.5 / 3
        assert round(last_frame / 8) == 3, "the clip does not keep its speed"
