import textwrap

from regression_setup import ScriptTest, captioned, grey_images


class TestHubCard(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image_lora.py"

    # Without the fix, it fails with `UnboundLocalError`.
    def test_push_to_hub_without_validation(self, tmp_path):
        no_hub = """
        import types, huggingface_hub, diffusers.utils.hub_utils
        huggingface_hub.create_repo = lambda repo_id, **_: types.SimpleNamespace(repo_id=repo_id)
        huggingface_hub.upload_folder = lambda **_: print("It is uploaded.")
        diffusers.utils.hub_utils.load_or_create_model_card = lambda **_: huggingface_hub.ModelCard("")
        """
        flags = f"{captioned(grey_images(tmp_path))} --max_train_steps 1 --push_to_hub"
        printed = self.train(tmp_path, flags, textwrap.dedent(no_hub))

        assert "It is uploaded." in printed
        assert (tmp_path / "out/README.md").is_file()
