import textwrap

from regression_setup import VQGANTest


class TestHubUpload(VQGANTest):
    # Without the fix, it fails with `AssertionError: nothing is uploaded`.
    def test_the_output_is_uploaded(self, tmp_path):
        hub = """
        import huggingface_hub, types
        huggingface_hub.create_repo = lambda repo_id, **_: types.SimpleNamespace(repo_id=repo_id)
        huggingface_hub.upload_folder = lambda folder_path, **_: print("uploading", folder_path)
        """
        printed = self.train(tmp_path, "--push_to_hub --max_train_steps 2", textwrap.dedent(hub))

        assert f"uploading {tmp_path}/out" in printed, "nothing is uploaded"
