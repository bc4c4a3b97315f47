from regression_setup import COGVIDEOX, CogVideoXTest, calls_of, write_clips


class TestFirstFrame(CogVideoXTest):
    script = "examples/cogvideo/train_cogvideox_image_to_video_lora.py"

    # Without the fix, it fails with `'NoneType' object has no attribute 'shape'`.
    def test_ofs_is_that_of_the_pipeline(self, tmp_path):
        self.save_model(tmp_path, invert_scale_latents=True, in_channels=8, ofs_embed_dim=4)
        write_clips(tmp_path / "data")
        (steps,) = calls_of([COGVIDEOX], self, tmp_path, "")

        assert steps[0]["ofs"].tolist() == [2.0]
