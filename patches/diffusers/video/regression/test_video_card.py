from regression_setup import CogVideoXTest, write_clips


WITHOUT_THE_HUB = """
import huggingface_hub, types
huggingface_hub.create_repo = lambda repo_id, **_: types.SimpleNamespace(repo_id=repo_id)
huggingface_hub.upload_folder = lambda **_: None
"""


class TestVideoCard(CogVideoXTest):
    # Without the fix, it fails with `unexpected keyword argument 'fps'`.
    def test_the_card_links_its_video(self, tmp_path):
        self.save_model(tmp_path, sample_frames=9)
        write_clips(tmp_path / "data")
        self.train(tmp_path, "--push_to_hub --validation_prompt toy", before=WITHOUT_THE_HUB)

        assert (tmp_path / "out/final_video_0.mp4").is_file()
        assert "url: final_video_0.mp4" in (tmp_path / "out/README.md").read_text("utf-8")
